"""A search, a failure or a run as one web page that works offline."""
