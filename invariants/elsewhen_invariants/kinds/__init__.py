"""The declared kinds: invariants over truth, views and decisions."""
