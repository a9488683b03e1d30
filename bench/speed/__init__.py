"""The rows of `python -m bench`, and the instrument that measures them."""
