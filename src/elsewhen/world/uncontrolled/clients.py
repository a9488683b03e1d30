"""Client libraries that can reach a server, or a fake of one, without Python's sockets."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from types import ModuleType
from typing import Any

from elsewhen.world.compat.cpython import methods, redirected
from elsewhen.world.compat.heap import Saved
from elsewhen.world.compat.patching import Patch, wrapped
from elsewhen.world.core.kernel import Kernel
from elsewhen.world.core.sites import is_ours
from elsewhen.world.uncontrolled.claims import current_claims
from elsewhen.world.uncontrolled.descriptors import AVAILABLE, open_sockets
from elsewhen.world.uncontrolled.seeing import noticed, noticing, see_unfaulted, see_use, watching
from elsewhen.world.uncontrolled.sockets import about, peer_of

_DJANGOS_CACHE = "django.core.cache.backends.locmem"

# By module, the methods through which every request goes, whether a fake or a socket lies beneath.
REQUESTS = {
    "aiohttp.client": ("ClientSession._request",),
    "botocore.client": ("BaseClient._make_api_call",),
    _DJANGOS_CACHE: tuple(f"LocMemCache.{name}" for name in ("add", "clear", "delete", "get", "incr", "set", "touch")),
    "django.core.mail.backends.console": ("EmailBackend.send_messages",),
    "django.core.mail.backends.dummy": ("EmailBackend.send_messages",),
    "django.core.mail.backends.locmem": ("EmailBackend.send_messages",),
    "httpx._client": ("Client._send_single_request", "AsyncClient._send_single_request"),
    "kombu.messaging": ("Producer.publish",),
    "mongomock.collection": ("Collection._insert", "Collection._update", "Collection._iter_documents"),
    "redis.asyncio.connection": ("AbstractConnection.send_packed_command",),
    "redis.connection": ("AbstractConnection.send_packed_command",),
    "requests.sessions": ("Session.send",),
    "zmq.sugar.socket": ("Socket.send", "Socket.recv_multipart", "Socket.connect"),
}

ONLY_FAKES = frozenset({"django"})
"""No method above of these libraries ever reaches a socket, whatever their other parts do."""

_KEEP_THEIR_DATA = frozenset({_DJANGOS_CACHE})
"""These stand in for a server, and all of an interpreter's worlds would share the library's one copy of the data."""

_UNFAULTED = "passes no fault point: wrap it in world.effect"


def request_patches(module: str) -> list[Patch]:
    library, patches = module.partition(".")[0], []

    def see(client: object, *_: object, **__: object) -> None:
        if module in _KEEP_THEIR_DATA:
            _put_back_afterwards(client)
        transport = getattr(client, "_transport", None)  # a Service hands out httpx clients, which are faulted
        if not is_ours(getattr(sys.modules.get(type(transport).__module__), "__file__", None) or ""):
            _see_call(library, client)

    for path in REQUESTS[module]:
        owner, name = path.split(".")
        if hasattr(cls := getattr(sys.modules[module], owner, None), name):
            patches.append(noticed(cls, name, see))
    return patches


def _saved_data(kernel: Kernel) -> set[int]:
    return set()


def _put_back_afterwards(client: object) -> None:
    if (kernel := watching()) is not None:
        saved = kernel.state[_saved_data]
        for data in vars(client).values():
            if isinstance(data, dict) and id(data) not in saved:
                saved.add(id(data))
                kernel.resources.callback(Saved(data).restore)


def psycopg_patches() -> list[Patch]:
    psycopg, waits = sys.modules["psycopg"], ("wait_conn", "wait_connect")
    return [
        *(wrapped(psycopg.waiting, name, _waiting) for name in waits if hasattr(psycopg.waiting, name)),
        wrapped(psycopg.BaseConnection, "__init__", _made),
        *(noticed(cls, "wait", _using) for cls in (psycopg.Connection, psycopg.AsyncConnection)),
    ]


def psycopg2_patches() -> list[Patch]:
    psycopg2 = sys.modules["psycopg2"]
    connection, cursor = psycopg2.extensions.connection, psycopg2.extensions.cursor
    requests = ("execute", "executemany", "callproc", "copy_expert", "copy_from", "copy_to")

    def using_cursor(self: Any, *_: object, **__: object) -> None:
        _using(self.connection)

    return [
        wrapped(psycopg2, "_connect", functools.partial(_connecting, "psycopg2", has_fileno=True)),
        methods(connection, {name: noticing(_using, vars(connection)[name]) for name in ("commit", "poll")}),
        methods(cursor, {name: noticing(using_cursor, vars(cursor)[name]) for name in requests}),
    ]


def is_database_driver(module: object) -> bool:
    """Whether a module follows PEP 249, and is not seen in a better way."""
    names = vars(module) if type(module) is ModuleType else {}
    package = str(names.get("__name__")).partition(".")[0]
    is_driver = "apilevel" in names and callable(names.get("connect")) and not inspect.isclass(names["connect"])
    return is_driver and package not in ("psycopg", "psycopg2", "sqlite3")


def driver_patches(module: str) -> list[Patch]:
    driver = sys.modules[module]
    patch = redirected if inspect.isbuiltin(driver.connect) else wrapped
    library = module.partition(".")[0].lstrip("_")  # with its C extension, as `sqlite3` with `_sqlite3`
    patches = [patch(driver, "connect", functools.partial(_connecting, library))]

    def noting(real: Any) -> Callable[..., Any]:
        def method(self: object, /, *args: Any, **kwargs: Any) -> Any:
            _see_call(library, self)
            return real.__get__(self, type(self))(*args, **kwargs)

        return method

    # A connection may be older than the world. PEP 249 names its methods and its cursors', but not their classes.
    for cls in {each for each in vars(driver).values() if isinstance(each, type) and library in each.__module__}:
        if used := {name: noting(vars(cls)[name]) for name in ("commit", "cursor", "execute") if name in vars(cls)}:
            patches.append(methods(cls, used))
    return patches


def _waiting(real: Callable[..., Any]) -> Callable[..., Any]:
    def wait(*args: Any, **kwargs: Any) -> Any:
        try:
            return real(*args, **kwargs)
        except Exception:
            see_use(*_failed("psycopg"))
            raise

    return wait


def _made(real: Callable[..., None]) -> Callable[..., None]:
    def init(connection: Any, *args: Any, **kwargs: Any) -> None:
        real(connection, *args, **kwargs)
        if watching():
            _using(connection)

    return init


def _connecting(driver: str, real: Callable[..., Any], *, has_fileno: bool = False) -> Callable[..., Any]:
    """A connection that cannot name its socket is found among the open ones, which are slow to list."""

    def connect(*args: Any, **kwargs: Any) -> Any:
        if watching() is None:
            return real(*args, **kwargs)
        before, claims = {} if has_fileno else open_sockets(), current_claims()
        attempts = claims and claims.connections
        try:
            connection = real(*args, **kwargs)
        except Exception:
            if claims is None or claims.connections == attempts:
                see_use(*_failed(driver))
            raise
        if claims is not None and claims.connections != attempts:
            claims.drivers.add(driver)
            return connection
        opened = [descriptor for descriptor, _ in sorted(open_sockets().items() - before.items())]
        if hasattr(connection, "fileno"):
            _using(connection)
        elif opened or not AVAILABLE:
            see_use(*about(peer_of(opened[0]) if opened else driver))
        else:
            _see_call(driver, connection)
        return connection

    return connect


def _see_call(library: str, client: object) -> None:
    if (claims := current_claims()) is None or not claims.has_client(library, client):
        see_unfaulted(f"a call through {library}", f"client {library}", _UNFAULTED)


def _failed(driver: str) -> tuple[str, str]:
    return f"a failed connection by {driver}", f"socket {driver}"


def _using(connection: Any, *_: object, **__: object) -> None:
    with suppress(Exception):  # a closed connection has no descriptor, and will say so in its own words
        if (claims := current_claims()) is None or not claims.has_socket(connection.fileno()):
            see_use(*about(peer_of(connection.fileno())))
