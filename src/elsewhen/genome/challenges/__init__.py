"""Trying a genome on a subject."""
