"""The real server: starting it, lending its backends, and taking it back to a state."""

from __future__ import annotations

import _socket
import os
import signal
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

import attrs

from elsewhen.adapters.servers.binaries import postgres_folder
from elsewhen.adapters.servers.cache import Entry
from elsewhen.adapters.servers.clock import compile_library
from elsewhen.adapters.servers.daemons import PATIENCE_SECONDS, Daemon, ServerError
from elsewhen.adapters.servers.postgres import wire
from elsewhen.adapters.servers.postgres.backends import Backend, GatedBackend, Refused
from elsewhen.adapters.servers.postgres.images import DataFolder, Image, packed, unpacked
from elsewhen.adapters.servers.postgres.polling import PolledBackend
from elsewhen.adapters.servers.postgres.tables import Tables
from elsewhen.adapters.servers.postgres.wire import Message
from elsewhen.inner_seam import OwnSocket, peer_of

USER = DATABASE = "postgres"
PORT = 432
"""Outside a world the URL must lead nowhere, so it has a port that no real server would be given."""
SOCKET = f".s.PGSQL.{PORT}"

_INITDB = ("-U", USER, "-A", "trust", "-E", "UTF8", "--no-sync", "--wal-segsize=1")
_OLDEST_GATED = 14
_MOST_SPARES = 16
_MOST_REFILLS = 500  # each leaves dead rows in the catalogues
_SETTINGS = {
    "listen_addresses": "",
    "max_connections": 100 + _MOST_SPARES + 1,
    "max_prepared_transactions": 20,
    "shared_buffers": "16MB",
    "dynamic_shared_memory_type": "mmap",
    "restart_after_crash": "off",
    "timezone": "UTC",
    "lc_messages": "C",
    "log_min_messages": "fatal",
    "log_min_error_statement": "panic",
    # No world outlives the server.
    "fsync": "off",
    "full_page_writes": "off",
    "max_wal_size": "1GB",
    "min_wal_size": "2MB",
    # Nothing may run but the backend whose turn it is.
    "autovacuum": "off",
    "max_worker_processes": 0,
    "max_parallel_workers": 0,
    "max_parallel_workers_per_gather": 0,
    "max_parallel_maintenance_workers": 0,
    "max_logical_replication_workers": 0,
    "synchronize_seqscans": "off",
    "jit": "off",
}
# These outrank whatever a schema sets for the role or the database.
_ADMIN = wire.startup(
    user=USER,
    database=DATABASE,
    client_encoding="UTF8",
    search_path="pg_catalog",
    session_replication_role="replica",
    default_transaction_isolation="read committed",
    default_transaction_read_only="off",
    extra_float_digits="3",
    DateStyle="ISO",
    statement_timeout="0",
    idle_session_timeout="0",
)


@attrs.frozen(eq=False)
class State:
    image: Image
    tables: Tables | None
    """None if only a restart leads back to it."""


class Cluster(Daemon):
    """Use it only inside `working`."""

    title = "PostgreSQL"
    stop_signal = signal.SIGQUIT

    def __init__(self) -> None:
        super().__init__()
        self.problem: str | None = None
        """Why it runs on real time, if it does."""
        self.is_pristine = False
        """Whether it has just been started from its state's files, so that even its transaction ids repeat."""
        self.must_restart = False
        """Whether the running world may have done something that no refill undoes."""
        self.backends: list[Backend] = []
        self._spares: list[Backend] = []
        self._admin: Backend | None = None
        self._state: State | None = None
        """What it held when the last world began. None once no backend may be used again."""
        self._refills = 0
        self._is_up = False
        self._gates: _socket.socket | None = None
        self._bridges: _socket.socket | None = None
        self._claim: Callable[[int], object] = bool
        self._programs = postgres_folder()

    def launch(self) -> None:
        self.entrance = self.folder / "libpq"
        """The folder that libpq is given as its host."""
        self._data = DataFolder(self.folder / "data")
        self._cached = Entry("initdb", [self._programs / "initdb", self._programs / "postgres"], _INITDB)
        self._make_empty(self._cached.read())
        self.problem = compile_library(files(__package__).joinpath("gate.c").read_text(), self.folder / "gate.so")
        if self.problem is None:
            self._gates = _listen(self.folder / "gate", socket.SOCK_SEQPACKET, PATIENCE_SECONDS)
        self.entrance.mkdir()
        self._bridges = _listen(self.entrance / SOCKET, socket.SOCK_STREAM, 0)

    def declare_sockets(self, claim: Callable[[int], object]) -> None:
        """Call this with each real socket that is open, and with each that is opened from now on."""
        self._claim = claim
        links = (link for backend in self.backends if not backend.has_ended for link in backend.sockets)
        for each in filter(None, (self._gates, self._bridges, *links)):
            claim(each.fileno())

    def accept_libpq(self, descriptor: int) -> _socket.socket | None:
        """Return the far end of a socket that has just been connected, if that was to this entrance."""
        end = None
        with suppress(OSError):
            if self._bridges is None or peer_of(descriptor) != f"{self.entrance}/{SOCKET}":
                return None
            while True:  # any before the last were given up
                end = _accept(self._bridges)
        return end

    def load(self, state: State, *, pristine: bool) -> None:
        """Make ready for a world."""
        self.check_alive()
        is_near = state is self._state and not (pristine or self.must_restart) and self._refills < _MOST_REFILLS
        self._state, self.is_pristine, self.must_restart = None, False, False
        with suppress(Refused):
            if is_near and state.tables is not None and state.tables.restore(self.admin()):
                self._state, self._refills = state, self._refills + 1
                return
        with self._all_or_nothing():
            self._shut_down(signal.SIGQUIT)
            self._data.restore(state.image)
            try:
                self._start_up()
            except ServerError:
                if not (state is self.empty and self._is_from_the_cache and self._has_exited()):
                    raise
                state = self._make_empty(None)  # in case the files are stale in some way that their key misses
                self._data.restore(state.image)
                self._start_up()
        self._state, self._refills, self.is_pristine = state, 0, True

    def capture(self) -> State:
        """Return the state that it is in, once all its clients have gone."""
        self.spoil()
        try:
            self.admin().ask(0, "begin")
            tables = Tables.take(self.admin())
            self.admin().ask(0, "commit")
        except Refused:
            tables = None
        with self._all_or_nothing():
            self._shut_down(signal.SIGINT)
            return State(self._data.capture(), tables)

    def spoil(self) -> None:
        """Say that the next world needs a restart, and that no backend of before is as good as a new one."""
        self._state = None
        while self._spares:
            self.end(self._spares.pop())

    def abandon(self) -> None:
        """The same for one whose backends are in no known state."""
        self._state, self._spares = None, []

    def lend(self, opening: Message, now_us: int) -> Backend:
        """Return a backend that has been sent this startup message. If it was refused, it has ended."""
        self.must_restart |= opening.database() != DATABASE  # the statistics of one database show no other's
        for spare in reversed(self._spares):
            if spare.opening == opening and not spare.has_ended:
                self._spares.remove(spare)
                return spare
        return self._open(opening, now_us)

    def take_back(self, backend: Backend, now_us: int, *, in_transaction: bool) -> None:
        """Keep a backend that is between requests for another session."""
        with suppress(Refused):
            if self._state is not None and backend.opening.database() == DATABASE:
                if in_transaction:
                    backend.ask(now_us, "rollback")
                backend.ask(now_us, "discard all")
                if self.problem:
                    backend.ask(now_us, "select pg_stat_force_next_flush()")
                self._spares.append(backend)
                if len(self._spares) <= _MOST_SPARES:
                    return
                backend = self._spares.pop(0)
        self.end(backend, now_us)

    def end(self, backend: Backend, now_us: int = 0) -> None:
        backend.signal(signal.SIGTERM)
        backend.run(now_us, [])
        if not backend.has_ended:  # it waits for a lock in order to drop its temporary tables
            self._state = None

    def admin(self) -> Backend:
        if self._admin is None or self._admin.has_ended:
            self._admin = self._open(_ADMIN, 0)
            if self._admin.has_ended:
                raise Refused("it refuses connections")
        return self._admin

    def idle_backends(self) -> list[Backend]:
        """Return those that serve no session. They may still have to answer a signal."""
        return [each for each in (self._admin, *self._spares) if each is not None]

    def check_alive(self) -> None:
        if self._is_up and self._has_exited():
            raise ServerError("it has died")

    def stop(self) -> None:
        self._drop_backends()
        for listener in filter(None, (self._gates, self._bridges)):
            listener.close()
        super().stop()

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """After an interrupt, nobody knows whether it runs, so the next world gets another."""
        try:
            yield
        except BaseException as error:
            if not isinstance(error, OSError | ServerError):  # `working` tells of those first
                self.stop()
            raise

    def _make_empty(self, cached: bytes | None) -> State:
        image = {**(self._initdb() if cached is None else unpacked(cached))}
        version = int(image["PG_VERSION"] or 0)
        if version < _OLDEST_GATED:
            raise ServerError(f"it is version {version}, and must be {_OLDEST_GATED} or later")
        settings = _SETTINGS | ({"io_method": "sync"} if version >= 18 else {})
        lines = "".join(f"{name} = '{value}'\n" for name, value in settings.items())
        image["postgresql.conf"] = (image["postgresql.conf"] or b"") + lines.encode()
        self.empty, self._is_from_the_cache = State(image, None), cached is not None
        return self.empty

    def _initdb(self) -> Image:
        self._data.restore({})
        initdb = [f"{self._programs}/initdb", str(self._data.path), *_INITDB]
        try:
            self.run([*initdb, "--locale=C.UTF-8"])
        except ServerError:
            self.run([*initdb, "--locale=C"])
            return self._data.capture()  # not kept, since the first may have failed by chance
        self._cached.write(packed(image := self._data.capture()))
        return image

    def _open(self, opening: Message, now_us: int) -> Backend:
        link = self.connect(self.folder / SOCKET)
        backend: Backend
        if self._gates is None:
            backend = PolledBackend(link, opening, None if opening is _ADMIN else self.admin)
        else:
            backend = GatedBackend(link, opening, _accept(self._gates))
        for each in backend.sockets:
            self._claim(each.fileno())
        self.backends = [*(each for each in self.backends if not each.has_ended), backend]
        backend.greeting = backend.run(now_us, [opening])
        return backend

    def _start_up(self) -> None:
        preload = {"LD_PRELOAD": str(self.folder / "gate.so"), "ELSEWHEN_GATE": str(self.folder / "gate")}
        status = self._data.path / "postmaster.pid"
        options = ["-c", "deadlock_timeout=1ms"] if self.problem else []
        self.start(
            [self._programs / "postgres", "-D", self._data.path, "-k", self.folder, "-p", str(PORT), *options],
            {} if self.problem else preload,
            is_ready=lambda: "\nready" in status.read_text(),
        )
        self._is_up = True

    def _shut_down(self, number: int) -> None:
        if self._is_up:
            for backend in self.backends if number != signal.SIGQUIT else ():
                self.end(backend)
            self._is_up = False
            os.kill(self.pid, number)
            deadline = time.monotonic() + PATIENCE_SECONDS
            while not self._has_exited():
                if time.monotonic() > deadline:
                    raise ServerError("it did not stop")
                time.sleep(0.001)
            self._drop_backends()

    def _drop_backends(self) -> None:
        for backend in self.backends:
            backend.drop()
        self.backends, self._spares, self._admin = [], [], None

    def _has_exited(self) -> bool:
        return self._ask({})["status"] is not None


def _listen(path: Path, kind: int, timeout: float) -> _socket.socket:
    listener = _socket.socket(socket.AF_UNIX, kind)
    listener.settimeout(timeout)
    listener.bind(str(path))
    listener.listen()
    path.chmod(0o666)  # its folder is private
    return listener


def _accept(listener: Any) -> _socket.socket:
    link = OwnSocket(fileno=listener._accept()[0])
    link.settimeout(listener.gettimeout())
    return link
