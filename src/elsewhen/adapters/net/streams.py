"""One end of a connection, as Linux keeps it: what has arrived, what is on its way, and how it has ended."""

from __future__ import annotations

import enum
import errno
import socket
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

import attrs

from elsewhen.adapters.net.channels import HUP, IN, OUT, OUTSIDE, Channel, Patience, Wires, os_error
from elsewhen.inner_seam import DELAY, LOST_ACK, POWER_LOSS, SECOND_NS, SPLIT, Incarnation, Meaning
from elsewhen_stores import FaultDraw

# Linux's defaults. A loopback connection holds about this much before its sender blocks.
_SEND_BUFFER, _RECEIVE_BUFFER, _UNIX_BUFFER = 2_400_000, 128 * 1024, 208 * 1024
_SO_SNDBUF, _SO_RCVBUF = (socket.SOL_SOCKET, socket.SO_SNDBUF), (socket.SOL_SOCKET, socket.SO_RCVBUF)
_RETRANSMIT_NS = 924 * SECOND_NS
_KEEPALIVE = {"TCP_KEEPIDLE": 7200, "TCP_KEEPINTVL": 75, "TCP_KEEPCNT": 9}
_SPLIT_NS = 1000


class State(enum.Enum):
    NEW = enum.auto()
    CONNECTING = enum.auto()
    OPEN = enum.auto()
    OVER = enum.auto()


class Sending(NamedTuple):
    """The bytes of one send."""

    data: bytes
    plain: bytes | None
    """What they say, before any encryption. None for the records that TLS exchanges for itself."""
    is_rest: bool = False
    """Whether they are what an earlier call had no room for."""
    may_be_short: bool = False
    """Whether the call may send fewer, as one that does not block may."""


Gate: TypeAlias = Callable[["Stream", Sending], None]


@attrs.define(eq=False)
class _Segment:
    data: bytes | None
    """None for the end of the stream."""
    is_held: bool = False
    ends_a_read: bool = False
    is_reply: bool = True
    """False for what TLS sends for itself, which answers nothing."""
    name: str | None = None
    """That of the point which its reader passes."""


class Stream(Channel):
    def __init__(self, wires: Wires, life: Incarnation | None, party: str | None = None) -> None:
        super().__init__(wires, life, party)
        self.state = State.NEW
        self.peer: Stream = self
        self.is_client = False
        self.gate: Gate | None = None
        """Passes a send's fault points in the sender's strand, and then calls `transmit`."""
        self.inbox = bytearray()
        self.reply_faults: Sequence[FaultDraw] = ()
        """What strikes the next bytes that the peer sends here: `lost_ack`, `delay` or `split`."""
        self.awaits_work = False
        """Whether its peer holds back the answer until there is work for it, so that a wait for it is idle."""
        self.retry: Callable[[], None] | None = None
        """While it is connecting: makes another attempt."""
        self.has_end = self._has_sent_end = False
        self._in_flight: deque[_Segment] = deque()
        self._in_flight_bytes = self._bytes_read = 0
        self._read_ends: deque[int] = deque()
        self._is_unacknowledged = self._has_more_to_send = self._has_vanished = self._has_a_reply = False
        self._unhandled: str | None = None
        self._taken = 0
        self._parting: FaultDraw | None = None
        self._was_forced_to_part = False
        self._patience_ns: int | None = None
        self._cancel_deadline: Callable[[], object] = bool

    def join(self, server: Stream) -> None:
        self.is_client = True
        for end, other in ((self, server), (server, self)):
            end.peer, end.state, end.retry, end.contact.peer = other, State.OPEN, None, other.party or OUTSIDE
            end.contact.is_unanswered = False
            self.wires.active[end] = None
        self.notify()

    def events(self) -> int:
        if self.state is State.CONNECTING:
            return 0
        if self.state is State.OPEN and not (self.reads_are_shut or self._in_flight or self.peer.inbox or self.error):
            return OUT | IN * bool(self.inbox)  # as most are, at most polls
        is_over = self.state is not State.OPEN
        has_room = is_over or self.writes_are_shut or self.room >= self._capacity() // 3
        return super().events() | IN * bool(self.inbox) | OUT * has_room | HUP * is_over

    # Reading

    def read(self, size: int, *, peek: bool = False) -> bytes | None:
        """Return what has arrived, nothing at the end, or None if a read would block."""
        if self.inbox:
            if self._read_ends and not peek:
                size = min(size, self._read_ends[0] - self._bytes_read)
            data = bytes(self.inbox[:size])
            if not peek:
                self._consume(len(data))
            return data
        if self.error and not self.has_end:
            raise self.failure(0)
        if self.reads_are_shut:
            if (draw := self.cause) and (self.contact.is_unanswered or self.peer._was_forced_to_part):
                self.wires.blame.trouble(self.contact, draw)
            return b""
        if self.state is State.NEW:
            raise self.failure(errno.ENOTCONN)
        return None

    def receive(self, size: int, patience: Patience, *, peek: bool = False) -> bytes:
        while (data := self.read(size, peek=peek)) is None:
            self.wait_for_data(patience)
        return data

    def wait_for_data(self, patience: Patience) -> None:
        expects_it = self.is_client and self.contact.is_unanswered and not self.awaits_work
        patience.wait(self, f"data from {self.contact.peer}", Meaning.UNDECIDED if expects_it else Meaning.IDLE)

    def _consume(self, count: int) -> None:
        was_writable = self.peer.events() & OUT
        del self.inbox[:count]
        self._bytes_read += count
        if self._read_ends and self._read_ends[0] == self._bytes_read:
            self._read_ends.popleft()
        self.wires.idle_polls = 0
        if self._has_a_reply:
            self.wires.blame.heard(self.contact, is_healthy=self.cause is None)
            self._has_a_reply = bool(self.inbox)
        if not was_writable:
            self.peer.notify()
        name, self._unhandled = self._unhandled, None
        if name is not None:
            self.pass_receipt(name)

    # Writing

    @property
    def room(self) -> int:
        return self._capacity() - self._in_flight_bytes - len(self.peer.inbox)

    def check_writable(self) -> None:
        if self.error or self.writes_are_shut or self.state in (State.NEW, State.OVER):
            raise self.failure(errno.EPIPE)

    def wait_for_room(self, patience: Patience) -> None:
        self.check_writable()
        while self.state is State.CONNECTING or self.room <= 0:
            patience.wait(self, f"room to send to {self.contact.peer}", Meaning.STUCK)
            self.check_writable()

    def send(self, sending: Sending, *, has_more: bool = False) -> int:
        """Send it through the gate, whether or not there is room, and return how much was taken."""
        self._taken = 0
        if sending.plain is not None:
            if sending.is_rest != self._has_more_to_send:
                sending = sending._replace(is_rest=self._has_more_to_send)
            self._has_more_to_send = has_more
        if self.gate is None:
            self.transmit(sending.data, is_reply=sending.plain is not None)
        else:
            self.gate(self, sending)
        return self._taken or len(sending.data)

    def take_only(self, count: int) -> int:
        """From a gate: make the send short."""
        self._taken, self._has_more_to_send = count, True
        return count

    def transmit(
        self, data: bytes, faults: Sequence[FaultDraw] = (), *, is_reply: bool = True, name: str | None = None
    ) -> None:
        """Put bytes on their way, past any fault point. On a connection that has ended they go nowhere."""
        if self.state is not State.OPEN or self.writes_are_shut or not data:
            return
        self.wires.idle_polls = 0
        self.wires.blame.sent(self.contact)
        if is_reply and self.peer.reply_faults:
            faults, self.peer.reply_faults = [*faults, *self.peer.reply_faults], ()
        segments = [_Segment(data, is_reply=is_reply, name=name)]
        for draw in faults:
            if draw.kind == LOST_ACK.name:
                self.peer.reset(draw)
                return
            if draw.kind == DELAY.name:
                self._hold(segments[0], partial(self.wires.seam.hold, draw.by_ns))
            elif draw.kind == SPLIT.name and len(data) > 1:
                at = max(1 - len(data), min(draw.params.get("at", len(data) // 2), len(data) - 1))
                segments[0].data, segments[0].ends_a_read = data[:at], True
                segments[1:] = [
                    self._hold(_Segment(data[at:], is_reply=is_reply), partial(self.wires.seam.timer, _SPLIT_NS))
                ]
        self._in_flight.extend(segments)
        self._in_flight_bytes += len(data)
        self.review()

    # Ending

    def shutdown(self, how: int) -> None:
        state = self.state
        if state is State.CONNECTING:
            self.fail(errno.ECONNRESET, None)
            return
        self.reads_are_shut |= how != socket.SHUT_WR
        self.writes_are_shut |= how != socket.SHUT_RD
        if how != socket.SHUT_RD:
            self._send_end()
        self.notify()
        if state is not State.OPEN:
            raise self.wires.blame.error(os_error(errno.ENOTCONN), self.contact, self.cause)

    def close(self, killed_by: FaultDraw | None = None) -> None:
        self.cause = killed_by or self.cause
        self._explain_parting()
        super().close(killed_by)
        if self.state is not State.OPEN:
            self.fail(0, killed_by)
        else:
            self._hang_up(is_silent=killed_by is not None and killed_by.kind == POWER_LOSS.name)

    def reset(self, draw: FaultDraw | None) -> None:
        """Break the connection at both ends, as a router between them can."""
        if self.state is State.OPEN:
            self.wires.note("reset", self.party, self.contact.peer)
            self._parting = draw
            self.fail(errno.ECONNRESET, draw)
            self._send_reset()

    def fail(self, code: int, cause: FaultDraw | None) -> None:
        """End this side, and tell the peer nothing."""
        if self.state is not State.OVER:
            self.error = errno.EPIPE if code == errno.ECONNRESET and self.has_end else code
            self.cause = self.cause or cause
            self._in_flight.clear()
            self._finish()

    def _explain_parting(self) -> None:
        """Work out which fault, if any, the peer should blame for this end's going."""
        forced_by = self.cause or self.wires.blame.outstanding(self.contact.life)
        self._parting = forced_by or self._parting or self.wires.seam.cause_since(self.contact.since_ns)
        self._was_forced_to_part = forced_by is not None

    def _send_end(self) -> None:
        if self.state is State.OPEN and not self._has_sent_end:
            self._has_sent_end = True
            self._explain_parting()
            self._in_flight.append(_Segment(None))
            self.review()

    def _hang_up(self, *, is_silent: bool) -> None:
        if is_silent:
            self._vanish(0, self._parting)
        elif self.inbox or self.options.get((socket.SOL_SOCKET, socket.SO_LINGER)) == (1, 0):
            self.fail(0, None)
            self._send_reset()
        else:
            self.shutdown(socket.SHUT_RDWR)

    def _vanish(self, code: int, cause: FaultDraw | None) -> None:
        """Leave the peer half open: it finds out only by sending."""
        self._has_vanished, self._parting = True, cause
        self.fail(code, cause)
        self.peer.cause = self.peer.cause or cause
        self.peer.review()

    def _send_reset(self) -> None:
        if cut := self.wires.cut(self.party, self.peer.party):  # a reset is never sent again
            self._vanish(0, cut)
        else:
            self.peer.fail(errno.ECONNRESET, self._parting)

    def _finish(self) -> None:
        self.state, self.retry, self._in_flight_bytes = State.OVER, None, 0
        self.reads_are_shut = self.writes_are_shut = True
        self.wires.active.pop(self, None)
        self._set_deadline(None)
        self.notify()

    # The wire

    def review(self) -> None:
        """Deliver what can get through, and work out when this end will give up on the rest."""
        if self.retry is not None:
            self.retry()
        if self.state is not State.OPEN:
            return
        outwards, inwards = self._cuts()
        self._is_unacknowledged &= inwards is not None
        while self._in_flight and outwards is None and not self._in_flight[0].is_held:
            segment = self._in_flight.popleft()
            self._in_flight_bytes -= len(segment.data or b"")
            self._is_unacknowledged = inwards is not None
            self.peer._arrive(segment)
        if self.state is not State.OPEN:
            return
        if self._in_flight or self._is_unacknowledged:
            user_ns = self.options.get((socket.IPPROTO_TCP, getattr(socket, "TCP_USER_TIMEOUT", -1)), 0) * 10**6
            self._set_deadline(user_ns or _RETRANSMIT_NS)
        elif self._has_sent_end and self.has_end:
            self._finish()
        elif self.options.get((socket.SOL_SOCKET, socket.SO_KEEPALIVE)) and (
            outwards or inwards or self.peer._has_vanished
        ):
            idle, interval, count = (self._tcp_option(*each) for each in _KEEPALIVE.items())
            self._set_deadline((idle + (interval * count if outwards or inwards else 0)) * SECOND_NS)
        else:
            self._set_deadline(None)

    def _cuts(self) -> tuple[FaultDraw | None, FaultDraw | None]:
        return self.wires.cut(self.party, self.peer.party), self.wires.cut(self.peer.party, self.party)

    def _arrive(self, segment: _Segment) -> None:
        is_deaf = self.reads_are_shut and self._has_sent_end and not self.has_end
        if self._has_vanished or (segment.data is not None and (self.state is State.OVER or is_deaf)):
            self.fail(errno.ECONNRESET, None)
            self._send_reset()
        elif self.state is not State.OVER:
            self._take(segment)

    def _take(self, segment: _Segment) -> None:
        if segment.data is None:
            self.has_end = self.reads_are_shut = True
            self.cause = self.cause or self.peer._parting
            self.review()
        else:
            self.inbox += segment.data
            self._has_a_reply |= segment.is_reply
            self._unhandled = self._unhandled or segment.name
            if segment.ends_a_read:
                self._read_ends.append(self._bytes_read + len(self.inbox))
        self.notify()

    def _hold(self, segment: _Segment, until: Callable[[Callable[[], None]], object]) -> _Segment:
        def release() -> None:
            segment.is_held = False
            self.review()

        segment.is_held = True
        until(release)
        return segment

    def _set_deadline(self, after_ns: int | None) -> None:
        """One that is running already, for as long, runs on."""
        if after_ns != self._patience_ns:
            self._cancel_deadline()
            self._patience_ns = after_ns
            self._cancel_deadline = bool if after_ns is None else self.wires.seam.timer(after_ns, self._give_up)

    def _give_up(self) -> None:
        outwards, inwards = self._cuts()
        cause = outwards or inwards or self.cause or self.wires.seam.cause_since(self.wires.seam.now_ns)
        is_answered = self.peer._has_vanished and not (outwards or inwards or self._in_flight)
        if not self.is_closed:
            self.wires.note("reset" if is_answered else "timed_out", self.party, self.contact.peer)
        self._vanish(errno.ECONNRESET if is_answered else errno.ETIMEDOUT, cause)

    def _tcp_option(self, name: str, default: int) -> int:
        return int(self.options.get((socket.IPPROTO_TCP, getattr(socket, name, -1)), default))

    def _capacity(self) -> int:
        sending = self.options.get(_SO_SNDBUF, _SEND_BUFFER)
        return int(sending + self.peer.options.get(_SO_RCVBUF, _RECEIVE_BUFFER))


class UnixStream(Stream):
    """No wire lies between the ends, so each knows at once what the other has done."""

    def read(self, size: int, *, peek: bool = False) -> bytes | None:
        if self.state is State.NEW:
            raise self.failure(errno.EINVAL)
        if self.error and not self.inbox:
            raise self.failure(0)
        return super().read(size, peek=peek)

    def check_writable(self) -> None:
        if self.state is State.NEW or self.writes_are_shut:
            pending, self.error = self.error, 0
            error = self.failure(errno.ENOTCONN if self.state is State.NEW else errno.EPIPE)
            self.error = pending
            raise error

    def shutdown(self, how: int) -> None:
        self.reads_are_shut |= how != socket.SHUT_WR
        if self.state is State.OPEN:
            self.peer.writes_are_shut |= how != socket.SHUT_WR
            if how != socket.SHUT_RD:
                self._send_end()
            self.peer.notify()
        self.writes_are_shut |= how != socket.SHUT_RD
        self.notify()

    def review(self) -> None:
        if self.retry is not None:
            self.retry()
        while self._in_flight and not self._in_flight[0].is_held:
            segment = self._in_flight.popleft()
            self._in_flight_bytes -= len(segment.data or b"")
            self.peer._arrive(segment)

    def _hang_up(self, *, is_silent: bool) -> None:
        self.peer.cause = self.peer.cause or self._parting
        if self.inbox and not self.peer.is_closed:
            self.peer.error = errno.ECONNRESET
        self.inbox.clear()
        self.shutdown(socket.SHUT_RDWR)
        self.wires.active.pop(self, None)

    def _arrive(self, segment: _Segment) -> None:
        if not self.is_closed:
            self._take(segment)

    def _capacity(self) -> int:
        return int(self.options.get(_SO_SNDBUF, _UNIX_BUFFER))
