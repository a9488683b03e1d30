"""Real servers on a free port of the loopback interface. Each yields a client of itself."""

import socket
import threading
from contextlib import contextmanager
from wsgiref.simple_server import make_server

import httpx
import uvicorn


@contextmanager
def under_uvicorn(app, **options):
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, http="h11", **options))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            with _client(listener) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def under_wsgiref(app):
    with make_server("127.0.0.1", 0, app) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            with _client(server.socket) as client:
                yield client
        finally:
            server.shutdown()
            thread.join()


def _client(listener):
    return httpx.Client(base_url=f"http://127.0.0.1:{listener.getsockname()[1]}", trust_env=False, timeout=30)
