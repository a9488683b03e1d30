"""The methods of Python's sockets, with the real ones' arguments and errors, over the world's sockets."""

from __future__ import annotations

import _socket
import errno
import os
import socket
import struct
from collections.abc import Callable, Iterable
from functools import partial
from operator import index
from typing import Any

from elsewhen.adapters.net.addresses import WILDCARD, read_address
from elsewhen.adapters.net.channels import Patience, os_error
from elsewhen.adapters.net.connecting import Listener
from elsewhen.adapters.net.datagrams import Datagrams
from elsewhen.adapters.net.network import Network, current_network
from elsewhen.adapters.net.objects import borrow, socket_behind
from elsewhen.adapters.net.sockets import Socket
from elsewhen.adapters.net.tls import plaintext_of
from elsewhen.inner_seam import Patch, Seam, closing_seam, collector, refuse_at_a_prompt, unwatched, wrapped_method

_Real: Any = _socket.socket
_ADDRESSED = ("bind", "listen", "connect", "connect_ex", "sendto", "sendmsg")
_JOINS = {(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP), (socket.IPPROTO_IPV6, socket.IPV6_JOIN_GROUP)}
_LEAVES = {(socket.IPPROTO_IP, socket.IP_DROP_MEMBERSHIP), (socket.IPPROTO_IPV6, socket.IPV6_LEAVE_GROUP)}
_AS_BYTES = {(socket.SOL_SOCKET, socket.SO_RCVTIMEO), (socket.SOL_SOCKET, socket.SO_SNDTIMEO)}
_LONGEST_PATH = 107


class Calling:
    """One call of a method. Each public method here stands for the socket's method of that name."""

    __slots__ = ("_holder", "_network", "_real", "_socket")

    def __init__(self, network: Network, behind: Socket, holder: Any, real: Callable[..., Any]) -> None:
        self._network, self._socket, self._holder, self._real = network, behind, holder, real

    def bind(self, address: Any, /) -> None:
        def make_file() -> None:
            with unwatched(), socket.socket(socket.AF_UNIX) as maker:  # it never listens, so nothing can reach it
                maker.bind(address)

        self._socket.bind(self._address(address, "bind"), make_file)

    def listen(self, backlog: int = 128, /) -> None:
        self._socket.listen(index(backlog))

    def _accept(self) -> tuple[int, Any]:
        accepted = self._socket.accept(self._patience(0, socket.SO_RCVTIMEO))
        return self._network.open(accepted), accepted.shown(accepted.channel.remote or "")

    def connect(self, address: object, /) -> None:
        self._socket.connect(self._address(address, "connect"), Patience(self._holder.gettimeout()))

    def connect_ex(self, address: object, /) -> int:
        checked = self._address(address, "connect_ex")
        try:
            self._socket.connect(checked, Patience(self._holder.gettimeout()))
        except OSError as error:
            return error.errno or errno.EAGAIN
        return 0

    def shutdown(self, how: int, /) -> None:
        self._socket.shutdown(index(how))

    def getsockname(self) -> Any:
        return self._socket.own_name()

    def getpeername(self) -> Any:
        return self._socket.peer_name()

    def getsockopt(self, level: int, name: int, size: int = 0, /) -> Any:
        channel = self._socket.channel
        if (level, name) == (socket.SOL_SOCKET, socket.SO_ERROR):
            value = channel.failure(0).errno if channel.error else 0
        elif (level, name) == (socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
            value = int(isinstance(channel, Listener))
        elif isinstance(channel.options.get((level, name)), int):  # an accepted socket has its listener's
            value = channel.options[level, name]
        else:
            return self._real(self._holder, level, name, size)
        return struct.pack("i", value)[:size] if size else value

    def setsockopt(self, level: int, name: int, *value: Any) -> None:
        channel, option = self._socket.channel, (level, name)
        if isinstance(channel, Datagrams) and option in _JOINS | _LEAVES:  # the real one would tell the routers
            group = socket.inet_ntop(self._socket.family, value[0][: 4 if level == socket.IPPROTO_IP else 16])
            (channel.groups.add if option in _JOINS else channel.groups.discard)(group)
            return
        self._real(self._holder, level, name, *value)
        with unwatched():
            if option == (socket.SOL_SOCKET, socket.SO_LINGER):
                channel.options[option] = struct.unpack("ii", _Real.getsockopt(self._holder, level, name, 8))
            elif option in _AS_BYTES:
                channel.options[option] = _Real.getsockopt(self._holder, level, name, struct.calcsize("ll"))
            elif isinstance(value[0], int):
                channel.options[option] = _Real.getsockopt(self._holder, level, name)
        channel.review()

    def recv(self, size: int, flags: int = 0, /) -> bytes:
        return self._receive(size, flags, "recv")[0]

    def recvfrom(self, size: int, flags: int = 0, /) -> tuple[bytes, Any]:
        return self._receive(size, flags, "recvfrom")[:2]

    def recv_into(self, buffer: Any, nbytes: int = 0, flags: int = 0) -> int:
        return self._receive_into(buffer, nbytes, flags, "recv_into")[0]

    def recvfrom_into(self, buffer: Any, nbytes: int = 0, flags: int = 0) -> tuple[int, Any]:
        return self._receive_into(buffer, nbytes, flags, "recvfrom_into")

    def recvmsg(self, size: int, ancillary: int = 0, flags: int = 0, /) -> tuple[bytes, list[Any], int, Any]:
        data, source, length = self._receive(size, flags, "recvmsg")
        return data, [], socket.MSG_TRUNC * (length > len(data)), source

    def recvmsg_into(self, buffers: Iterable[Any], ancillary: int = 0, flags: int = 0, /) -> tuple[Any, ...]:
        views = [memoryview(each).cast("B") for each in buffers]
        data, *rest = self.recvmsg(sum(map(len, views)), ancillary, flags)
        at = 0
        for view in views:
            part = data[at : at + len(view)]
            view[: len(part)], at = part, at + len(part)
        return len(data), *rest

    def send(self, data: Any, flags: int = 0, /) -> int:
        return self._send(data, flags, None, self._patience(flags, socket.SO_SNDTIMEO))

    def sendall(self, data: Any, flags: int = 0, /) -> None:
        view, patience = _bytes_of(data), self._patience(flags, socket.SO_SNDTIMEO)
        while view := view[self._send(view, flags, None, patience) :]:
            pass

    def sendto(self, data: Any, *rest: Any) -> int:
        if len(rest) not in (1, 2):
            raise TypeError(f"sendto() takes 2 or 3 arguments ({len(rest) + 1} given)")
        flags = rest[0] if rest[1:] else 0
        return self._send(data, flags, self._address(rest[-1], "sendto"), self._patience(flags, socket.SO_SNDTIMEO))

    def sendmsg(self, buffers: Iterable[Any], ancillary: Any = (), flags: int = 0, address: object = None, /) -> int:
        if list(ancillary):
            self._network.seam.escape("a socket's ancillary data", "socket ancillary")
        to = None if address is None else self._address(address, "sendmsg")
        return self._send(b"".join(buffers), flags, to, self._patience(flags, socket.SO_SNDTIMEO))

    def _address(self, given: Any, call: str) -> Any:
        if not self._socket.is_unix:
            return read_address(given, self._socket.family, call)
        path = os.fsencode(given) if isinstance(given, str) else bytes(_bytes_of(given))
        if len(path) > _LONGEST_PATH + path.startswith(b"\0"):
            raise OSError("AF_UNIX path too long")
        return path if path.startswith(b"\0") else os.fsdecode(path)

    def _patience(self, flags: int, option: int) -> Patience:
        if index(flags) & _socket.MSG_OOB:
            self._network.seam.escape("a socket's urgent data", "socket urgent")
        return self._socket.patience(self._holder.gettimeout(), flags, option)

    def _receive(self, size: int, flags: int, call: str) -> tuple[bytes, Any, int]:
        if index(size) < 0:
            raise ValueError(f"negative buffersize in {call}")
        if not size and call in ("recv", "recv_into"):
            return b"", None, 0
        return self._socket.receive(size, flags, self._patience(flags, socket.SO_RCVTIMEO))

    def _receive_into(self, buffer: Any, size: int, flags: int, call: str) -> tuple[int, Any]:
        with _bytes_of(buffer) as view:
            if view.readonly:
                raise TypeError(f"{call}() argument 'buffer' must be read-write bytes-like object")
            if size > len(view):
                raise ValueError("buffer too small for requested bytes")
            data, source, _ = self._receive(size or len(view), flags, call)
            view[: len(data)] = data
        return len(data), source

    def _send(self, data: Any, flags: int, to: Any, patience: Patience) -> int:
        with _bytes_of(data) as view:
            return self._socket.send(view, to, patience, partial(plaintext_of, self._network))


def _bytes_of(data: Any) -> memoryview:
    try:
        return memoryview(data).cast("B")
    except TypeError:
        raise TypeError(f"a bytes-like object is required, not {type(data).__name__!r}") from None


def patches() -> list[Patch]:
    names = ["_accept", *(name for name in vars(Calling) if not name.startswith("_"))]
    return [wrapped_method(_Real, name, partial(_stand_in, name)) for name in names]


def _stand_in(name: str, real: Callable[..., Any]) -> Callable[..., Any]:
    virtual, is_addressed = getattr(Calling, name), name in _ADDRESSED
    moves_data = name.startswith(("send", "recv"))

    def method(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if (network := current_network()) is None:
            if is_addressed and self.family in WILDCARD:
                check_not_closing()
            if moves_data or name.startswith("connect"):
                refuse_at_a_prompt(partial(_reaches, self, name, args))
            return real(self, *args, **kwargs)
        behind = socket_behind(network, self)
        if is_addressed:
            behind = _taken_over(network, behind, self, name, args)
        if behind is None:
            if self.fileno() < 0 and not collector.running:
                network.stop_the_dead()
            return real(self, *args, **kwargs)
        if collector.running and not name.startswith("get"):
            raise os_error(errno.ENOTCONN)
        life = network.seam.process
        if moves_data:
            network.descriptors.lend(self.fileno(), life)
        behind.callers.append(life)
        try:
            return virtual(Calling(network, behind, self, real), *args, **kwargs)
        finally:
            behind.callers.remove(life)
            if not (behind.descriptors or network.seam.has_ended):
                behind.release()

    method.__name__ = name
    return method


def _reaches(holder: Any, name: str, args: Any, seam: Seam) -> bool:
    if (network := seam.existing(Network)) is None:
        return False
    return network.socket_at(_Real.fileno(holder)) is not None or _dials_in(network, holder, name, args)


def _dials_in(network: Network, holder: Any, name: str, args: Any) -> bool:
    if not (name.startswith("connect") and holder.family in WILDCARD and holder.type == socket.SOCK_STREAM and args):
        return False
    return network.ports.find_past(socket.SOCK_STREAM, *read_address(args[0], holder.family, name), None) is not None


def _taken_over(network: Network, behind: Socket | None, holder: Any, name: str, args: Any) -> Socket | None:
    """Decide, at a socket's first address, whether it is the world's."""
    if network.is_whole:
        behind = behind or borrow(network, holder)
        if behind is None and holder.family in WILDCARD and holder.type not in (socket.SOCK_STREAM, socket.SOCK_DGRAM):
            network.seam.escape("a raw socket", "socket raw")
            raise os_error(errno.EPERM)
        return behind
    if name == "sendmsg" or (behind is not None and not behind.is_untouched):
        return behind
    if _dials_in(network, holder, name, args):
        return behind or borrow(network, holder)
    network.descriptors.forget(holder.fileno())
    return None


def check_not_closing() -> None:
    """Cleanup runs after its world, and must not reach real hosts by the names that it used there."""
    seam = closing_seam()
    if seam is not None and (network := seam.existing(Network)) is not None and network.is_whole:
        seam.check_open()
