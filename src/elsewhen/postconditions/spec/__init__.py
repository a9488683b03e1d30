"""A specification: read from its file, observed, and reported on."""
