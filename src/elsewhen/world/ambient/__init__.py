"""Clocks, randomness and waits that belong to the running world, and a watch on what cannot."""
