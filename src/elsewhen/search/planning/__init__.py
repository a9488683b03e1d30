"""Choosing which worlds to run next."""
