"""Writing specifications, running both tools on them, and servers on loopback."""

import contextlib
import io
import json
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

import yaml

from elsewhen import InputError, load_spec
from elsewhen.cli.main import main

GATES = ("--allow-command", "--allow-network")


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def results(self):
        return json.loads(self.out)["results"] if self.out.startswith("{") else []

    @property
    def statuses(self):
        return [result["status"] for result in self.results]


def run(*words, tool=main):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            code = tool([str(word) for word in words])
        except SystemExit as stop:
            code = stop.code
    assert "Traceback" not in err.getvalue(), err.getvalue()
    return Ran(code, out.getvalue(), err.getvalue())


def document(*checks):
    return {"version": 1, "task": "task", "checks": [{"id": f"c{n}", **check} for n, check in enumerate(checks)]}


def write_document(folder, content):
    path = folder / "spec.yaml"
    path.write_text(yaml.dump(content, Dumper=yaml.CSafeDumper))
    return path


def write_spec(folder, *checks):
    return write_document(folder, document(*checks))


def is_valid(spec):
    try:
        load_spec(spec)
    except InputError:
        return False
    return True


def result_of(folder, check, *flags, data=None, tool=main):
    """Run one check, on a file named `data` if there is one, and return its part of the report."""
    if data is not None:
        (folder / "data").write_bytes(data.encode() if isinstance(data, str) else data)
    ran = run("verify", write_spec(folder, check), "--json", *flags, tool=tool)
    assert ran.results, ran.err
    return ran.results[0]


def status_of(*arguments, **keywords):
    return result_of(*arguments, **keywords)["status"]


def file(**keys):
    return {"type": "file", "path": "data", **keys}


def field(operator, value, **keys):
    return {"type": "json", "path": "data", "field": "v", "operator": operator, "value": value, **keys}


def column(operator, value, **source):
    source = {"type": "csv", "path": "data", "column": "v", **source}
    return {"type": "metric", "source": source, "operator": operator, "value": value}


def fresh_field(max_age_seconds):
    source = {"type": "json", "path": "data", "field": "v", "timestamp_field": "t", "max_age_seconds": max_age_seconds}
    return {"type": "metric", "source": source, "operator": "eq", "value": 1}


def python(code, **keys):
    return {"type": "command", "argv": [sys.executable, "-SE", "-c", code], **keys}


class Handler(BaseHTTPRequestHandler):
    """Answers as the query says: `status`, `body`, `times` to repeat it, `to` for a redirect, or a `trick`."""

    def do_GET(self):
        self.server.requests.append((self.path, self.headers.get("Authorization")))
        asked = {key: values[0] for key, values in parse_qs(urlsplit(self.path).query).items()}
        with contextlib.suppress(OSError):
            if "trick" in asked:
                return getattr(self, asked["trick"])()
            body = asked.get("body", "").encode() * int(asked.get("times", 1))
            self.send_response(int(asked.get("status", 302 if "to" in asked else 200)))
            if "to" in asked:
                self.send_header("Location", self.path if asked["to"] == "self" else asked["to"])
            self.send_header("Content-Length", len(body))
            self.end_headers()
            self.wfile.write(body)
        return None

    def drip_body(self):
        self._for_ever(b"HTTP/1.0 200 OK\r\n\r\n", b"x", 0.02)

    def drip_headers(self):
        self._for_ever(b"HTTP/1.0 200 OK\r\nX-Slow: ", b"x", 0.02)

    def flood(self):
        self._for_ever(b"HTTP/1.0 200 OK\r\n\r\n", b"x" * 65536, 0)

    def cut_short(self):
        self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: 100\r\n\r\nok")

    def echo_instead_of_http(self):
        self.wfile.write(f"{self.path}\r\n".encode())

    def _for_ever(self, start, chunk, pause):
        self.wfile.write(start)
        while not self.server.stopping.wait(pause):
            self.wfile.write(chunk)

    def log_message(self, *message):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.requests = []
        self.stopping = threading.Event()
        self.port = self.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}/"


@contextlib.contextmanager
def serving():
    with Server() as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.005,))
        thread.start()
        try:
            yield server
        finally:
            server.stopping.set()
            server.shutdown()
            thread.join()


@contextlib.contextmanager
def refusing_port():
    """A port that the test holds but does not listen on, so that nobody else can be there."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]
