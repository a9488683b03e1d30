"""What the calls on one socket do. A socket is a stream until it listens, or else it has datagrams."""

from __future__ import annotations

import _socket  # its flags are plain numbers, and testing one of `socket`'s is slow
import errno
import os
import socket
import struct
from collections.abc import Callable
from typing import Any

from elsewhen.adapters.net.addresses import WILDCARD, Address, family_of, ip_of, source_for
from elsewhen.adapters.net.channels import OUTSIDE, Channel, Patience, Wires, os_error
from elsewhen.adapters.net.connecting import Dialling, Listener
from elsewhen.adapters.net.datagrams import Datagrams
from elsewhen.adapters.net.ports import Binding, Ports, identity_of, unix_name
from elsewhen.adapters.net.streams import Sending, State, Stream, UnixStream
from elsewhen.inner_seam import Incarnation, Meaning
from elsewhen_stores import FaultDraw

_V6_ONLY = socket.IPPROTO_IPV6, socket.IPV6_V6ONLY


class Socket:
    """Several descriptors may refer to one. Addresses come in checked, as an `Address` or a Unix socket's path."""

    def __init__(self, wires: Wires, ports: Ports, family: int, kind: int, stream: Stream | None = None) -> None:
        self.family, self.kind = family, kind
        self.descriptors = 0
        self.callers: list[Incarnation | None] = []
        """Who is inside one of its calls, which keeps it open."""
        self._wires, self._ports = wires, ports
        self._binding: Binding | None = None
        self._has_chosen_its_port = self._is_spent = False
        self._owes_a_result = False
        """Whether a `connect` that did not block has yet to be followed by one that says how it went."""
        life = wires.seam.process
        if stream is not None and life is not None:
            stream.party, stream.contact.life = life.name, life
            stream.peer.contact.peer = life.name
        new = Datagrams(wires, life, ports) if kind == socket.SOCK_DGRAM else None
        self.channel: Channel = stream or new or self._new_stream(life)
        wires.blame.opened(self.channel.contact)

    @property
    def is_unix(self) -> bool:
        return self.family not in WILDCARD

    @property
    def is_untouched(self) -> bool:
        return self.channel.local is None and self.channel.remote is None

    # Addresses

    def bind(self, address: Any, make_file: Callable[[], object] = bool) -> None:
        has_ended = isinstance(self.channel, Stream) and self.channel.state is State.OVER
        if self.channel.local is not None and (self._binding or not has_ended):
            is_taken = self.is_unix and isinstance(address, str) and os.path.lexists(address)
            raise os_error(errno.EADDRINUSE if is_taken else errno.EINVAL)
        if self.is_unix:
            is_file = isinstance(address, str) and bool(address)
            if is_file:
                make_file()
            address = address or b"\0%05x" % self._ports.port_to_dial_from(None)
            binding = Binding(self.kind, "", self._ports.file_made(address) if is_file else address, self.channel)
        else:
            takes_both = self.family == socket.AF_INET6 and not self.channel.options.get(_V6_ONLY)
            binding = Binding(self.kind, *address, self.channel, takes_both)  # type: ignore[call-arg]
        self._has_chosen_its_port = binding.port != 0
        self._ports.bind(binding)
        self._binding = binding
        self.channel.local = address if self.is_unix else address._replace(port=binding.port)
        if self.kind == socket.SOCK_DGRAM:
            self._ports.listen(binding)

    def own_name(self) -> Any:
        return self.shown(self.channel.local or ("" if self.is_unix else Address(WILDCARD[self.family], 0)))

    def peer_name(self) -> Any:
        channel = self.channel
        if isinstance(channel, Datagrams) and (channel.remote is not None or channel.partner is not None):
            return self.shown(channel.remote or "")
        if isinstance(channel, Stream) and channel.state is State.OPEN:
            return self.shown((channel.peer.local or "") if self.is_unix else channel.remote)
        raise self._wires.blame.error(os_error(errno.ENOTCONN), channel.contact, channel.cause)

    def shown(self, address: Any) -> Any:
        return address.shown(self.family) if isinstance(address, Address) else address

    # Connections

    def listen(self, backlog: int) -> None:
        old = self.channel
        if isinstance(old, Datagrams):
            raise os_error(errno.EOPNOTSUPP)
        if isinstance(old, Stream):
            if old.state is not State.NEW or (self.is_unix and old.local is None):
                raise os_error(errno.EINVAL)
            self._bind_anywhere()
            assert self._binding is not None
            self._ports.listen(self._binding)
            self._become(Listener(self._wires, old.contact.life))
            if self.is_unix:
                self.channel.reads_are_shut, self.channel.writes_are_shut = old.reads_are_shut, old.writes_are_shut
                self._binding.is_listening = not old.reads_are_shut
        assert isinstance(self.channel, Listener)
        self.channel.set_backlog(backlog)

    def accept(self, patience: Patience) -> Socket:
        if isinstance(self.channel, Datagrams):
            raise os_error(errno.EOPNOTSUPP)
        while isinstance(listener := self.channel, Listener) and not listener.is_closed:
            if listener.queue:
                self._wires.idle_polls = 0
                return Socket(self._wires, self._ports, self.family, self.kind, listener.take())
            if listener.reads_are_shut and not patience.is_nonblocking:
                break
            patience.wait(listener, "a connection")
        raise os_error(errno.EINVAL)

    def connect(self, address: Any, patience: Patience) -> None:
        stream = self.channel
        if not self.is_unix and address.ip in WILDCARD.values():
            address = address._replace(ip=ip_of("localhost", family_of(address.ip)))
        if isinstance(stream, Datagrams):
            self._aim(stream, address)
            return
        if not isinstance(stream, Stream) or (stream.state is not State.NEW and not self._owes_a_result):
            raise os_error(self._why_not_again(address))
        is_new, was_shut = stream.state is State.NEW, (stream.reads_are_shut, stream.writes_are_shut)
        if is_new:
            identity = self._identify(address, patience) if self.is_unix else None
            Dialling(stream, self._ports, address, identity).begin()
        self._owes_a_result = not self.is_unix and patience.timeout is not None
        if patience.is_nonblocking and (stream.state is State.CONNECTING or (is_new and not self.is_unix)):
            self._owes_a_result = True
            raise os_error(errno.EINPROGRESS if is_new else errno.EALREADY)
        while stream.state is State.CONNECTING:
            patience.wait(stream, f"{stream.contact.peer} to accept a connection", Meaning.UNDECIDED)
        self._owes_a_result &= is_new
        if stream.state is State.OVER and (stream.peer is stream or not is_new):
            error = stream.failure(errno.ECONNABORTED)
            self._owes_a_result = False
            self._become(self._new_stream(stream.contact.life))
            self.channel.local = stream.local if self._binding else None
            if self.is_unix:
                self.channel.reads_are_shut, self.channel.writes_are_shut = was_shut
            raise error

    def shutdown(self, how: int) -> None:
        channel = self.channel
        if how not in (socket.SHUT_RD, socket.SHUT_WR, socket.SHUT_RDWR):
            raise os_error(errno.EINVAL)
        if isinstance(channel, Stream | Datagrams):
            self._is_spent |= self._owes_a_result and isinstance(channel, Stream) and channel.state is State.OVER
            self._owes_a_result = False
            channel.shutdown(how)
            if isinstance(channel, Datagrams) and channel.remote is None and not self.is_unix:
                raise os_error(errno.ENOTCONN)
        elif self.is_unix and self._binding is not None:
            channel.reads_are_shut |= how != socket.SHUT_WR
            channel.writes_are_shut |= how != socket.SHUT_RD
            self._binding.is_listening = not channel.reads_are_shut
            channel.notify()
        elif how != socket.SHUT_WR and self._binding is not None:  # which is how a thread is woken from `accept`
            self._binding.is_listening = False
            self._become(self._new_stream(channel.contact.life))
            if not self._has_chosen_its_port:
                self._ports.release(self._binding)
                self._binding = self.channel.local = None
            channel.close()

    def change_hands(self, life: Incarnation | None) -> bool:
        """Return False if it is no client's connection, since others are often shared on purpose."""
        stream = self.channel
        if not isinstance(stream, Stream) or not stream.is_client or stream.is_closed:
            return False
        self._wires.blame.move(stream.contact, life)
        stream.party = None if life is None else life.name
        stream.peer.contact.peer = stream.party or OUTSIDE
        stream.review()
        stream.peer.review()
        return True

    def release(self, killed_by: FaultDraw | None = None) -> None:
        """Close it, if no descriptor and no call holds it."""
        if not (self.descriptors or self.channel.is_closed or any(not each or each.alive for each in self.callers)):
            if self._binding is not None:
                self._ports.release(self._binding)
            self.channel.close(killed_by)

    # Data

    def patience(self, timeout: float | None, flags: int, option: int) -> Patience:
        if flags & _socket.MSG_DONTWAIT and timeout is None:
            return Patience(0)
        if timeout is None and (value := self.channel.options.get((socket.SOL_SOCKET, option))):
            seconds, microseconds = struct.unpack("ll", value)
            return Patience(seconds + microseconds / 1e6 or None, is_option=True)
        return Patience(timeout)

    def receive(self, size: int, flags: int, patience: Patience) -> tuple[bytes, Any, int]:
        """Return the bytes, whom they are from, and how long the message was."""
        channel, peek = self.channel, bool(flags & _socket.MSG_PEEK)
        if isinstance(channel, Datagrams):
            data, source = channel.receive(patience, peek=peek)
            return data[:size], self.shown(source), len(data)
        if not isinstance(channel, Stream):
            raise os_error(errno.EINVAL if self.is_unix else errno.ENOTCONN)
        data = channel.receive(size, patience, peek=peek)
        if flags & _socket.MSG_WAITALL and patience.timeout is None:
            data = _receive_all(channel, data, size, patience, peek=peek)
        return data, channel.peer.local if self.is_unix and data else None, len(data)

    def send(self, data: memoryview, to: Any, patience: Patience, read_tls: Callable[[bytes], bytes | None]) -> int:
        channel = self.channel
        if isinstance(channel, Datagrams):
            self._send_datagram(channel, bytes(data), to)
            return len(data)
        if not isinstance(channel, Stream):
            raise os_error(errno.ENOTCONN if self.is_unix else errno.EPIPE)
        sent = 0
        channel.check_writable()
        while sent < len(data) and (not sent or patience.timeout is None):
            channel.wait_for_room(patience)
            chunk = bytes(data[sent : sent + channel.room])
            sending = Sending(chunk, read_tls(chunk), may_be_short=patience.timeout is not None)
            sent += channel.send(sending, has_more=sent + len(chunk) < len(data))
        return sent

    def _why_not_again(self, address: Any) -> int:
        if self.is_unix and not self._ports.find(self.kind, "", self._identify(address, Patience(0)), None):
            return errno.ECONNREFUSED
        is_invalid = self._is_spent or (self.is_unix and isinstance(self.channel, Listener))
        return errno.EINVAL if is_invalid else errno.EISCONN

    def _send_datagram(self, channel: Datagrams, data: bytes, to: Any) -> None:
        if self.is_unix:
            if (receiver := channel.partner if to is None else self._unix_receiver(channel, to)) is None:
                raise os_error(errno.ENOTCONN)
            channel.send_unix(data, receiver)
            return
        self._bind_anywhere()
        if to is None and channel.remote is None:
            raise os_error(errno.EDESTADDRREQ)
        if to is not None and not to.port:
            raise os_error(errno.EINVAL)
        channel.send(data, to or channel.remote)

    def _aim(self, channel: Datagrams, address: Any) -> None:
        if self.is_unix:
            channel.partner = self._unix_receiver(channel, address)
        else:
            self._bind_anywhere()
            if channel.local.ip in WILDCARD.values():
                channel.local = channel.local._replace(ip=source_for(channel.party, address.ip))
        channel.remote = address

    def _unix_receiver(self, channel: Datagrams, path: Any) -> Datagrams:
        binding = self._ports.find(self.kind, "", self._identify(path, Patience(0)), channel.party)
        if binding is None or not isinstance(binding.channel, Datagrams):
            channel.missed_unix(path)
            channel.cause = self._wires.seam.cause_since(self._wires.seam.now_ns)
            raise channel.failure(errno.ECONNREFUSED)
        return binding.channel

    def _identify(self, path: Any, patience: Patience) -> object:
        """Return the key of a Unix address. A caller that may wait gives a server that is starting time to bind."""
        seam = self._wires.seam
        if not patience.is_nonblocking and isinstance(path, str) and not os.path.exists(path):
            seam.let_the_instant_pass()
        try:
            return identity_of(path) if isinstance(path, str) else path
        except OSError as error:
            self._ports.missed(self.kind, "", unix_name(path), unix_name(path), self.channel.party)
            raise self._wires.blame.error(
                os_error(error.errno or 0), self.channel.contact, self._wires.blame.lately()
            ) from None

    def _bind_anywhere(self) -> None:
        if self.channel.local is None:
            self.bind(Address(WILDCARD[self.family], 0))

    def _new_stream(self, life: Incarnation | None) -> Stream:
        return (UnixStream if self.is_unix else Stream)(self._wires, life)

    def _become(self, new: Channel) -> None:
        old, self.channel = self.channel, new
        new.watchers, new.options, new.local, new.contact = old.watchers, old.options, old.local, old.contact
        new.contact.is_unanswered, new.changes = False, old.changes + 1
        if self._binding is not None:
            self._binding.channel = new


def _receive_all(stream: Stream, first: bytes, size: int, patience: Patience, *, peek: bool) -> bytes:
    data = bytearray(first)
    while peek and len(stream.inbox) < size and not stream.reads_are_shut:
        stream.wait_for_data(patience)
    if peek:
        return bytes(stream.inbox[:size])
    while len(data) < size and (stream.inbox or not stream.reads_are_shut):
        if stream.inbox:
            data += stream.read(size - len(data)) or b""
        else:
            stream.wait_for_data(patience)
    return bytes(data)
