"""Real sockets as Python's own modules use them, whenever they were opened."""

from __future__ import annotations

import _socket
import os
import stat
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, Self
from weakref import WeakSet

from elsewhen.world.compat.cpython import methods, redirected
from elsewhen.world.compat.patching import Patch, wrapped
from elsewhen.world.uncontrolled.seeing import noticed, noticing, see_start, see_use, watching

_TRAFFIC = ("send", "sendall", "recv", "recv_into", "recvfrom", "recvfrom_into", "recvmsg", "recvmsg_into")


class OwnSocket(_socket.socket):
    """Ours, to a server of ours. Naming the methods here keeps them when those of the base class are replaced."""

    __slots__ = ("__weakref__",)
    fileno, recv = _socket.socket.fileno, _socket.socket.recv
    send, sendall = _socket.socket.send, _socket.socket.sendall

    def __new__(cls, *args: object, **kwargs: object) -> Self:
        own_sockets.add(socket := super().__new__(cls))
        return socket


own_sockets: WeakSet[OwnSocket] = WeakSet()


def patches() -> list[Patch]:
    real: Any = _socket.socket
    stand_ins = {name: noticing(_using, getattr(real, name)) for name in _TRAFFIC if hasattr(real, name)}
    stand_ins |= {name: _connecting(getattr(real, name)) for name in ("connect", "connect_ex")}
    stand_ins |= {"listen": noticing(_listening, real.listen), "_accept": noticing(_accepting, real._accept)}
    stand_ins |= {
        name: noticing(_sending, getattr(real, name)) for name in ("sendto", "sendmsg") if hasattr(real, name)
    }
    return [
        methods(real, stand_ins),
        *(wrapped(sys.modules["socket"], name, _looking_up) for name in ("getaddrinfo", "gethostbyname")),
        *(
            redirected(os, name, partial(noticing, _using_descriptor))
            for name in ("read", "write", "sendfile")
            if hasattr(os, name)
        ),
    ]


def tls_patches() -> list[Patch]:
    """OpenSSL reads and writes the descriptor itself."""
    return [noticed(sys.modules["ssl"].SSLSocket, name, _using) for name in ("read", "write", "send")]


def peer_of(descriptor: int) -> str:
    """Name the far end of a socket, without taking the descriptor over."""
    with suppress(OSError, ValueError):
        borrowed = _socket.socket(fileno=descriptor) if _socket.getdefaulttimeout() is None else _as_it_is(descriptor)
        try:
            return _address(borrowed.getpeername())
        finally:
            borrowed.detach()
    return "unnamed"


def about(peer: str) -> tuple[str, str]:
    """Return the `what` and `words` of a sighting."""
    return "a socket" if peer == "unnamed" else f"a socket connection to {peer}", f"socket {peer}"


def _as_it_is(descriptor: int) -> _socket.socket:
    """With a default timeout, wrapping a descriptor makes it non-blocking."""
    blocking = os.get_blocking(descriptor)
    borrowed = _socket.socket(fileno=descriptor)
    os.set_blocking(descriptor, blocking)
    return borrowed


def _peer(socket: Any, otherwise: object = None) -> str:
    try:
        return _address(socket.getpeername())
    except OSError:
        return _address(otherwise)


def _address(address: object) -> str:
    if isinstance(address, tuple):
        return ":".join(map(str, address[:2]))
    return (os.fsdecode(address).replace("\0", "@") if isinstance(address, str | bytes) else "") or "unnamed"


def _connecting(real: Callable[..., Any]) -> Callable[..., Any]:
    def connect(socket: Any, address: object, /) -> Any:
        try:
            return real(socket, address)
        finally:  # afterwards, so that it has the name under which its traffic will be seen
            if watching():
                see_start(*about(_peer(socket, address)))

    return connect


def _using(socket: Any, *_: object, **__: object) -> None:
    if socket.fileno() >= 0 and not is_the_worlds(socket.fileno()):
        see_use(*about(_peer(socket)))


def is_the_worlds(descriptor: int) -> bool:
    return (kernel := watching()) is not None and kernel.descriptors is not None and kernel.descriptors.owns(descriptor)


def _sending(socket: Any, *args: object) -> None:
    if len(args) > 1 and isinstance(args[-1], tuple | str | bytes):
        see_start(*about(_address(args[-1])))
    else:
        _using(socket)


def _listening(*_: object) -> None:
    see_start("a listening socket", "socket listening")


def _accepting(*_: object) -> None:
    see_use("a listening socket", "socket listening")


def _using_descriptor(descriptor: Any = -1, *_: object, **__: object) -> None:
    """The standard streams are left alone: a supervisor may have made them sockets."""
    with suppress(OSError, TypeError, OverflowError):
        if descriptor > 2 and not is_the_worlds(descriptor) and stat.S_ISSOCK(os.fstat(descriptor).st_mode):
            see_use(*about(peer_of(descriptor)))


def _looking_up(real: Callable[..., Any]) -> Callable[..., Any]:
    """A lookup that succeeds is followed by a connection, which is seen."""

    def look_up(*args: Any, **kwargs: Any) -> Any:
        try:
            return real(*args, **kwargs)
        except _socket.gaierror:
            if (kernel := watching()) and kernel.descriptors is not None and kernel.descriptors.is_whole:
                raise
            host = args[0] if args else kwargs.get("host")
            if isinstance(host, str | bytes) and os.fsdecode(host) != _socket.gethostname():
                see_start(f"a lookup of {os.fsdecode(host)}", f"socket {os.fsdecode(host)}")
            raise

    return look_up
