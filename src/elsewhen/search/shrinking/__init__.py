"""Reducing a failing list of draws."""
