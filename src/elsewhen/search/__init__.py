"""Finding failing lists of draws, shrinking them, and saying what was ruled out."""
