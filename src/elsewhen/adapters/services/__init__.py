"""ASGI and WSGI services under a world."""
