"""The machine's PostgreSQL and Redis on loopback, with nothing of a world about them, for code that runs straight."""

import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager

from bench.speed.measuring import Absent
from elsewhen.adapters.servers.binaries import NotInstalled, postgres_folder, redis_server
from elsewhen.adapters.servers.daemons import Daemon

LOOPBACK = "127.0.0.1"


class PlainServer(Daemon):
    url: str

    def __init__(self) -> None:
        super().__init__()
        with socket.create_server((LOOPBACK, 0)) as probe:
            self.port = probe.getsockname()[1]

    def is_ready(self) -> bool:
        return "ready to accept connections" in self.log().lower()


class PlainPostgres(PlainServer):
    stop_signal = signal.SIGQUIT

    def launch(self) -> None:
        programs, data = postgres_folder(), self.folder / "data"
        self.run([programs / "initdb", data, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync"])
        options = ["-h", LOOPBACK, "-p", str(self.port), "-k", ""]
        options += ["--fsync=off", "--full_page_writes=off", "--shared_buffers=16MB", "--jit=off"]  # as a world's has
        self.start([programs / "postgres", "-D", data, *options], None, is_ready=self.is_ready)
        self.url = f"postgresql://postgres@{LOOPBACK}:{self.port}/postgres"


class PlainRedis(PlainServer):
    def launch(self) -> None:
        options = ["--bind", LOOPBACK, "--port", str(self.port), "--save", ""]
        self.start([redis_server(), *options], None, is_ready=self.is_ready)
        self.url = f"redis://{LOOPBACK}:{self.port}/0"


@contextmanager
def running(server: PlainServer) -> Iterator[str]:
    try:
        server._begin()
        yield server.url
    finally:
        server.stop()


def require_programs(*, redis: bool = False) -> None:
    try:
        postgres_folder()
        if redis:
            redis_server()
    except NotInstalled as missing:
        raise Absent(str(missing)) from None
