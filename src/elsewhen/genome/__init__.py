"""Failure genomes: the cause of a failure said as structure, so that it can be tried on another system."""
