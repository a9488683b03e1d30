"""What a search has shown, and whether that can be trusted."""
