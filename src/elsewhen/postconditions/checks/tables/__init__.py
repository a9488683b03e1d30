"""CSV files, for the `metric` check."""
