"""Private servers, started on first use and gone when this OS process is.

Subclass `Daemon`, set it going in `launch`, and ask for one in each world:

    class Postgres(Daemon):
        title = "PostgreSQL"
        stop_signal = signal.SIGQUIT

        def launch(self) -> None:
            self.run([folder / "initdb", self.folder / "data"])
            self.clock = Clock(self.folder)
            self.start([folder / "postgres", ...], self.clock.environment, is_ready=self._answers)

    server = borrow(seam, Postgres)   # this world's alone, until it closes
    with server.working(seam):        # real sockets and real time
        link = server.connect(server.folder / ".s.PGSQL.5432")

A world gets the server that the last one gave back, so resetting it is the borrower's job. Another is started only
while all are lent, as for two servers in one world, or in a forked process.
"""

from __future__ import annotations

import _socket
import atexit
import json
import os
import signal
import stat
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from elsewhen.inner_seam import OwnSocket, Seam, unwatched
from elsewhen_spi import InputError

Server = TypeVar("Server", bound="Daemon")
Command = Sequence[str | os.PathLike[str]]

PATIENCE_SECONDS = 45.0
"""How long a server may take to start or to answer. It is less than the watchdog's, whose message says less."""
_LONGEST_BASE = 48  # the path of a Unix socket has room for about 100 bytes
_LOG_WIDTH = 160
_INHERITED = ("PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")


class ServerError(Exception):
    """The real server did not do its part. Raise it inside `Daemon.working`, as for an unexpected end of input."""


class Daemon:
    """One server, its children and its folder. If we are root, its programs run as `nobody`."""

    title: ClassVar[str]
    """Its name in messages."""
    stop_signal: ClassVar[int] = signal.SIGTERM
    """What makes it stop at once. SIGKILL follows, for it and its children, frozen or not."""

    folder: Path
    """Private, empty at first, and the working directory of its programs. Keep its path out of the journal."""
    pid: int

    def __init__(self) -> None:
        self.is_stopped = False
        self._keeper: subprocess.Popen[bytes] | None = None
        self._borrower: Seam | None = None
        self._connections: list[_socket.socket] = []

    def launch(self) -> None:
        """Prepare the folder and call `start`. It runs once, outside the world."""
        raise NotImplementedError

    def run(self, command: Command, environment: Mapping[str, str] | None = None) -> None:
        """Run a program to its end. Its environment is `environment` and a few search paths, with nothing else."""
        if status := self._spawn(command, environment, is_server=False)["status"]:
            raise ServerError(f"{os.path.basename(command[0])} ended with status {status}")

    def start(self, command: Command, environment: Mapping[str, str] | None, *, is_ready: Callable[[], object]) -> None:
        """Start the server, which must stay in the foreground. Wait until `is_ready()` is true and raises nothing."""
        self.pid = self._spawn(command, environment, is_server=True)["pid"]
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self._ask({})["status"] is None and time.monotonic() < deadline:
            with suppress(OSError, ServerError):
                if is_ready():
                    return
            time.sleep(0.005)
        raise ServerError("it did not start")

    def connect(self, path: Path) -> _socket.socket:
        """Return a real connection to a Unix socket of the server. Use it only inside `working` or `launch`."""
        link = OwnSocket(_socket.AF_UNIX, _socket.SOCK_STREAM)
        try:
            link.settimeout(PATIENCE_SECONDS)
            link.connect(os.fspath(path))
        except BaseException:
            link.close()
            raise
        self._connections = [*(each for each in self._connections if each.fileno() >= 0), link]
        if self._borrower is not None:
            self._borrower.claims.add_socket(link.fileno())
        return link

    def log(self) -> str:
        """Return all that its programs have printed."""
        return (self.folder.parent / "log").read_text(errors="replace")

    def working(self, seam: Seam) -> AbstractContextManager[None]:
        """Talk to the server unseen by the world, and in real time. Do not wait or pass a point inside.

        An `OSError` or `ServerError` stops the server for good, and ends the search as UNKNOWN with its results so far.
        """
        return _Working(self, seam)

    def stop(self) -> None:
        """End the server and remove its folder. Call it on one that is unfit for the next world, which gets another."""
        self.is_stopped = True
        keeper = self._let_go()
        if keeper is not None:
            with unwatched(), suppress(subprocess.TimeoutExpired):
                keeper.wait(PATIENCE_SECONDS)

    def _begin(self) -> None:
        script = os.path.join(os.path.dirname(__file__), "keeper.py")
        command = [sys.executable, "-I", "-S", script, _base(), str(int(self.stop_signal))]
        # In a session of its own, it is spared a signal that is sent to the test's whole process group.
        self._keeper = subprocess.Popen(
            command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd="/", start_new_session=True
        )
        _running.append(self)
        self.folder = Path(self._ask(None))
        self.launch()

    def _lend(self, seam: Seam | None) -> None:
        """Our connections to it are no escapes of the borrower's."""
        self._borrower = seam
        for link in self._connections:
            if seam is not None and link.fileno() >= 0:
                seam.claims.add_socket(link.fileno())

    def _let_go(self) -> subprocess.Popen[bytes] | None:
        keeper, self._keeper = self._keeper, None
        if keeper is not None:
            _running.remove(self)
            with unwatched():
                assert keeper.stdin is not None and keeper.stdout is not None
                keeper.stdin.close()
                keeper.stdout.close()
        return keeper

    def _spawn(self, command: Command, environment: Mapping[str, str] | None, *, is_server: bool) -> Any:
        inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        whole = {**inherited, "LC_ALL": "C", "TZ": "UTC", **(environment or {})}
        answer = self._ask({"command": [*map(str, command)], "environment": whole, "is_server": is_server})
        if "error" in answer:
            user = " as the user nobody" if os.geteuid() == 0 else ""
            raise ServerError(f"{os.path.basename(command[0])} could not be run{user}: {answer['error']}")
        return answer

    def _ask(self, request: object) -> Any:
        keeper = self._keeper
        if keeper is not None and keeper.stdin is not None and keeper.stdout is not None:
            if request is not None:
                keeper.stdin.write(json.dumps(request).encode() + b"\n")
            if line := keeper.stdout.readline():
                return json.loads(line)
        raise ServerError("the process that looks after it has ended")

    def _account_of(self, error: Exception) -> str:
        parts = [str(error) if isinstance(error, ServerError) else f"{type(error).__name__}: {error}"]
        with suppress(OSError, ServerError):
            if (status := self._ask({})["status"]) is not None:
                parts.append(f"it was killed by signal {-status}" if status < 0 else f"it ended with status {status}")
        with suppress(OSError, AttributeError):
            if lines := self.log().strip().splitlines():
                parts.append(f"its log ends: {' / '.join(line[:_LOG_WIDTH] for line in lines[-3:])}")
        return "; ".join(parts)


class _Working:
    __slots__ = ("_seam", "_server", "_unwatched")

    def __init__(self, server: Daemon, seam: Seam) -> None:
        self._server, self._seam, self._unwatched = server, seam, unwatched()

    def __enter__(self) -> None:
        self._unwatched.__enter__()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        self._unwatched.__exit__(kind, error, traceback)
        if error is None or not isinstance(error, OSError | ServerError):
            return False
        if not (self._server.is_stopped and self._seam.has_ended):  # or that has been told, and this is the clearing up
            with unwatched():
                cause = self._server._account_of(error)
                self._server.stop()
            self._seam.give_up(self._server.title, cause)
        return True


_running: list[Daemon] = []
_idle: dict[type[Daemon], list[Any]] = {}
_disowned: list[object] = []


def borrow(seam: Seam, sort: type[Server]) -> Server:
    """Return a running server that no other open world has. It is given back after all later `on_close` actions."""
    if os.name != "posix":
        raise InputError(f"a real {sort.title} needs Linux or another POSIX system")
    idle = _idle.setdefault(sort, [])
    server: Server | None = None
    with suppress(IndexError):
        while server is None or server.is_stopped:
            server = idle.pop()
    if server is None or server.is_stopped:
        server = _started(seam, sort)
    server._lend(seam)

    def give_back() -> None:
        server._lend(None)
        idle.append(server)

    seam.on_close(give_back)
    return server


def stop_all() -> None:
    """Stop every server of this OS process. The next world to ask for one starts it."""
    for server in list(_running):
        server.stop()


def _started(seam: Seam, sort: type[Server]) -> Server:
    server = sort()
    try:
        with server.working(seam):
            server._begin()
    except BaseException:
        server.stop()
        raise
    return server


def _base() -> str:
    """Return a folder for temporary files that has a short path, and that the server's user can reach."""
    for each in (tempfile.gettempdir(), "/tmp", "/var/tmp"):
        folder = Path(each).resolve()
        with suppress(OSError):
            reachable = os.geteuid() != 0 or all(up.stat().st_mode & stat.S_IXOTH for up in (folder, *folder.parents))
            if reachable and len(os.fsencode(folder)) <= _LONGEST_BASE and os.access(folder, os.W_OK):
                return str(folder)
    raise ServerError("there is no folder for it; set TMPDIR to a short path that every user can reach")


def _disown() -> None:
    """A forked process neither uses its parent's servers nor keeps them alive."""
    for server in list(_running):
        server.is_stopped = True
        _disowned.append(server._let_go())  # collecting it would warn that it is still running


with unwatched():  # the first import may well be in a world
    atexit.register(stop_all)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_disown)
