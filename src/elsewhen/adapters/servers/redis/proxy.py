"""The server's side of one world's connections.

One command runs at a time. Before the world goes on, the real server has answered it or is known to have blocked it,
and all that it has caused to be sent to other clients has been collected. So real time decides nothing.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import count
from random import Random

from elsewhen.adapters.net.outside import network_of
from elsewhen.adapters.net.streams import Stream
from elsewhen.adapters.servers.daemons import borrow
from elsewhen.adapters.servers.redis.answers import Answers
from elsewhen.adapters.servers.redis.commands import SCRIPTS, SUBSCRIPTIONS, Command
from elsewhen.adapters.servers.redis.expiry import Expiry
from elsewhen.adapters.servers.redis.links import HungUp
from elsewhen.adapters.servers.redis.orders import in_a_fixed_order
from elsewhen.adapters.servers.redis.points import Gate
from elsewhen.adapters.servers.redis.resp import ERROR, BadRequest, Frame
from elsewhen.adapters.servers.redis.rewriting import Rewriter
from elsewhen.adapters.servers.redis.scripts import ScriptWatch
from elsewhen.adapters.servers.redis.server import RedisServer
from elsewhen.adapters.servers.redis.sessions import Session
from elsewhen.adapters.servers.redis.timing import blocks, lifetime_of, timeout_of
from elsewhen.inner_seam import SECOND_NS, Incarnation, Seam, is_told

_ALL = 1 << 40
_LONGEST_LEASE_NS = 3600 * SECOND_NS  # a longer lifetime is for tidying up, and would only stretch the search's pauses


class Proxy:
    def __init__(self, seam: Seam, name: str, rng: Random) -> None:
        self._seam, self._name = seam, name
        self._server = server = borrow(seam, RedisServer)
        self._sessions: list[Session] = []
        self._numbers = count(1)
        self._rewriter = Rewriter(seam, name, server, rng, self._sessions)
        self._script_seed = rng.getrandbits(31)
        self._scripts: ScriptWatch | None = None
        self._jobs: list[Callable[[], None]] = []
        self._cancel_expiry: Callable[[], None] | None = None
        self._lifetimes: set[int] = set()
        self._refusals: set[tuple[Incarnation | None, str]] = set()
        network_of(seam).wires.blame.answers.append(self._is_a_refusal)
        seam.on_close(self._close)
        with server.working(seam):
            server.empty()
        self._expiry = Expiry(server.control)

    def accept(self, stream: Stream) -> None:
        if self._server.is_stopped:  # as it seems to a forked process
            stream.close()
            return
        with self._server.working(self._seam):
            link = self._server.link()
            real_id = link.ask(b"CLIENT", b"ID").text
        now_ns = self._seam.now_ns
        self._sessions.append(session := Session(stream, link, real_id, next(self._numbers), now_ns, now_ns))
        session.answers = Answers(self._seam) if is_told(self._seam) else None
        stream.gate, stream.peer.gate = None, Gate(self._seam, self._name, self._server.commands, session.answers)
        stream.watchers[partial(self._do, partial(self._serve, session))] = None

    def _do(self, job: Callable[[], None]) -> None:
        """An answer can change a stream, which calls this again. That job waits its turn."""
        if self._seam.has_ended:
            return
        if self._server.is_stopped:
            while self._sessions:
                self._sessions.pop().stream.close()
            return
        self._jobs.append(job)
        if len(self._jobs) == 1:
            try:
                for each in self._jobs:
                    each()
            finally:
                self._jobs.clear()

    def _serve(self, session: Session) -> None:
        if session.is_over:
            return
        try:
            while data := session.stream.read(_ALL):
                session.requests.feed(data)
        except OSError:
            data = b""
        try:
            while session.running is None and not session.is_over and (words := session.requests.next()):
                self._with_the_server(partial(self._run, session, self._server.commands.read(words)))
        except BadRequest as error:
            session.outbox.append(Frame(ERROR, f"ERR Protocol error: {error}".encode("latin-1")))
            data = b""
        if data == b"":
            session.is_over = True
            self._deliver()

    def _with_the_server(self, work: Callable[[], None]) -> None:
        with self._server.working(self._seam):
            self._server.clock.set(self._seam.date_ns)
            if self._expiry.remove_due(self._seam.date_ns):
                self._collect()
            work()
        self._deliver()

    def _deliver(self) -> None:
        for session in list(self._sessions):
            client = session.stream.peer
            if client.awaits_work != (session.running is not None):
                client.awaits_work = not client.awaits_work
                client.notify()  # one that waits already must say anew what its wait means
            if session.outbox:
                frames, session.outbox = session.outbox, []
                self._refusals.update(
                    (client.contact.life, each.text.partition(b" ")[2].decode(errors="replace"))
                    for frame in frames
                    for each in (frame, *frame.items)
                    if each.is_error
                )
                session.stream.transmit(b"".join(frame.encode() for frame in frames))
            if session.is_over:
                self._end(session)

    def _is_a_refusal(self, error: BaseException, life: Incarnation) -> bool:
        """A client's error has the server's words, less the code before them."""
        return any(whose is life and words and words in str(error) for whose, words in self._refusals)

    def _end(self, session: Session) -> None:
        self._sessions.remove(session)
        if session.cancel_timeout is not None:
            session.cancel_timeout()
        with self._server.working(self._seam):
            self._server.finish(session.link)
        session.stream.close()

    # The rest runs with the server.

    def _run(self, session: Session, command: Command) -> None:
        name, is_queued = command.name, session.queued is not None
        if session.answers is not None:
            session.answers.begin()
        rewrite = self._rewriter.rewrite(session, command)
        session.active_ns = self._seam.now_ns
        session.listens |= name in SUBSCRIPTIONS
        if name in SCRIPTS and self._scripts is None:
            self._scripts = ScriptWatch(self._server, self._script_seed)
        if name in ("DBSIZE", "INFO", "EXEC"):
            self._sweep(session, name)
        session.link.send(rewrite.words)
        if name in SUBSCRIPTIONS and not is_queued:  # it has any number of replies, and the rest are collected below
            self._read(session)
        else:
            session.running = command, rewrite
            if blocks(command) and not is_queued and self._has_blocked(session):
                self._begin_waiting(session, command)
            else:
                while session.running is not None and not session.is_over:
                    self._read(session)
        self._expect_the_end_of(command)
        if self._scripts is not None and (name in SCRIPTS or name == "EXEC"):
            for inner in self._scripts.commands():
                self._rewriter.limits.judge(inner, in_script=True)
                self._expect_the_end_of(inner)
        if self._announces_keys or not command.only_reads:
            self._collect(session if name in SUBSCRIPTIONS and len(command.words) == 1 else None)

    def _read(self, session: Session) -> None:
        try:
            session.take(session.link.read())
        except HungUp:
            self._server.control.ask(b"PING")  # which fails if it is the server that has gone
            session.is_over = True

    def _has_blocked(self, session: Session) -> bool:
        while session.running is not None and not session.is_over:
            if session.link.has_more():
                self._read(session)
                continue
            listed = self._server.control.ask(b"CLIENT", b"LIST", b"ID", session.real_id).text
            if b"b" in listed.partition(b" flags=")[2].partition(b" ")[0]:
                return True
        return False

    def _begin_waiting(self, session: Session, command: Command) -> None:
        if (timeout := timeout_of(command)) is None:
            self._rewriter.limits.escape(command.name, "whose timeout is not a plain number")
        elif length_ns := timeout[1]:
            self._seam.expect(length_ns)
            session.cancel_timeout = self._seam.timer(length_ns, partial(self._time_is_up, session))

    def _time_is_up(self, session: Session) -> None:
        """A real server is always a little late, so a socket's timeout of the same length comes first."""
        session.cancel_timeout = self._at(0, partial(self._unblock, session))

    def _unblock(self, session: Session) -> None:
        self._server.control.ask(b"CLIENT", b"UNBLOCK", session.real_id)
        self._collect()

    def _at(self, duration_ns: int, work: Callable[[], None]) -> Callable[[], None]:
        return self._seam.timer(duration_ns, partial(self._do, partial(self._with_the_server, work)))

    def _collect(self, leaves_all: Session | None = None) -> None:
        """Take what the server has sent to those who wait or listen."""
        if self._announces_keys:
            self._await_the_next_expiry()
        waiting = [each for each in self._sessions if each.running is not None]
        listeners = [each for each in self._sessions if each.listens or each.running is not None]
        has_news = bool(listeners)
        while has_news:
            # It writes to its clients before it reads again, though no more than their sockets have room for.
            self._server.control.ask(b"PING")
            has_news = False
            for session in listeners:
                while not session.is_over and session.link.has_more():
                    self._read(session)
                    has_news = True
        for session in listeners:
            session.outbox = in_a_fixed_order(session.outbox, leaves_all=session is leaves_all)
        self._jobs += [partial(self._serve, each) for each in waiting if each.running is None]

    @property
    def _announces_keys(self) -> bool:
        return self._rewriter.tracks_keys or bool(self._rewriter.key_events)

    def _await_the_next_expiry(self) -> None:
        if self._cancel_expiry is not None:
            self._cancel_expiry()
        end_ns = None if self._server.clock.problem else self._expiry.look(self._seam.date_ns)
        self._cancel_expiry = None if end_ns is None else self._at(end_ns - self._seam.date_ns, self._collect)

    def _sweep(self, session: Session, name: str) -> None:
        queued = (each.words[0].upper() for each in session.queued or ())
        if name != "EXEC" or not {b"DBSIZE", b"INFO"}.isdisjoint(queued):
            self._expiry.sweep()

    def _expect_the_end_of(self, command: Command) -> None:
        lifetime_ns = lifetime_of(command, self._seam.date_ns) or 0
        if 0 < lifetime_ns <= _LONGEST_LEASE_NS and lifetime_ns not in self._lifetimes:
            self._lifetimes.add(lifetime_ns)
            self._seam.expect(lifetime_ns + SECOND_NS // 1000)  # a key lasts through its final millisecond

    def _close(self) -> None:
        if self._rewriter.limits.has_spoilt_the_server:
            self._server.stop()
        self._server.close_links()
