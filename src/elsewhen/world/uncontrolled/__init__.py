"""Noticing what a world does not control, so that its verdict can say so. All of it still runs. See ADR 16."""
