"""What a fault is, where it can strike, and how one is chosen."""
