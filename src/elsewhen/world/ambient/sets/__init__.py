"""The order of sets, which follows the world's seed. See ADR 17."""
