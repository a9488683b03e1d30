"""Benchmarks and long checks. Each runs from the root of the checkout as `python -m bench.NAME`."""
