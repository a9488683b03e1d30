"""The clause that tries random histories against a model. The model shares no code with the backends."""

from __future__ import annotations

from typing import Any

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from elsewhen_spi import FENCING, Conflict, Event, Fenced, Record, Subscription, Write
from elsewhen_spi.conformance.rig import Clause, Inbox, Rig, refused, require, same

_SETTINGS = settings(
    max_examples=40,
    stateful_step_count=20,
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.generate, Phase.shrink],
    report_multiple_bugs=False,
    suppress_health_check=list(HealthCheck),
)
_text = st.text(st.characters(codec="utf-8"), max_size=5)
_scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | _text
_values = _scalars | st.dictionaries(_text, _scalars | st.lists(_scalars, max_size=2), max_size=2)
_events = st.tuples(st.sampled_from("AB"), _values, st.sampled_from([None, "x"]), _scalars).map(
    lambda parts: Event(parts[0], parts[1], id=parts[2], meta=parts[3])
)
_STREAMS = ["a", "A", "a-1"]
_streams = st.sampled_from(_STREAMS)
_counts = st.integers(0, 6)
_limits = st.none() | _counts
# How far the expected version is from the true one. Mostly it is right, so that histories grow.
_errors = st.sampled_from([None, 0, None, 0, None, 0, -1, 1])
_writes = st.tuples(_streams, st.lists(_events, max_size=3), _errors, st.none() | st.integers(0, 3))


def matches_model(rig: Rig) -> None:
    """Any history of commits, reads, subscriptions and reopenings gives what a plain list would."""

    class Histories(_Histories):
        def __init__(self) -> None:
            super().__init__(rig)

    run_state_machine_as_test(Histories, settings=_SETTINGS)


class _Histories(RuleBasedStateMachine):
    def __init__(self, rig: Rig) -> None:
        super().__init__()
        self.rig = rig
        self.store = rig.new()
        self.log: list[Record] = []
        self.tokens: dict[str, int] = {}
        self.feeds: list[tuple[str, int, Inbox, Subscription]] = []
        self.cancelled: list[tuple[Inbox, list[Record]]] = []

    def teardown(self) -> None:
        self.rig.close()

    @rule(
        plan=st.lists(_writes, min_size=1, max_size=3), time_ns=st.none() | st.integers(0, 2**62), short=st.booleans()
    )
    def commit(self, plan: list[tuple[str, list[Event], Any, Any]], time_ns: int | None, short: bool) -> None:
        writes, expected, tokens = [], [], dict(self.tokens)
        versions = {stream: len(self._stream(stream)) for stream, *_ in plan}
        conflict = fenced = False
        for stream, events, error, token in plan:
            version = None if error is None else max(versions[stream] + error, 0)
            token = token if FENCING in self.store.capabilities else None
            writes.append(Write(stream, *events, expected_version=version, time_ns=time_ns, token=token))
            conflict |= version not in (None, versions[stream])
            if token is not None:
                fenced |= token < tokens.get(stream, 0)
                tokens[stream] = token
            for event in events:
                versions[stream] += 1
                event_id = event.id or f"{stream}:{versions[stream]}"
                expected.append((stream, versions[stream], event_id, event.kind, event.payload, event.meta))
        if conflict or fenced:
            with refused(Fenced if fenced else Conflict, "a stale commit"):
                self._send(writes, short)
            return
        written = self._send(writes, short)
        same([(r.stream, r.version, r.id, r.kind, r.payload, r.meta) for r in written], expected, "the new records")
        for record in written:
            require(record.position > self._last_position(), f"position {record.position} does not rise")
            require(time_ns in (None, record.time_ns), f"the time {time_ns} became {record.time_ns}")
            self.log.append(record)
        self.tokens = tokens

    @rule(stream=_streams, after=_counts, limit=_limits)
    def read(self, stream: str, after: int, limit: int | None) -> None:
        same(self.store.read(stream, after=after, limit=limit), self._stream(stream)[after:][:limit], "read")

    @rule(after=_counts, limit=_limits)
    def read_all(self, after: int, limit: int | None) -> None:
        rest = [record for record in self.log if record.position > after]
        same(self.store.read_all(after=after, limit=limit), rest[:limit], "read_all")

    @rule(stream=_streams, after=_counts)
    def subscribe(self, stream: str, after: int) -> None:
        inbox = Inbox()
        self.feeds.append((stream, after, inbox, self.store.subscribe(stream, inbox, after=after)))

    @precondition(lambda self: self.feeds)
    @rule()
    def cancel(self) -> None:
        _, _, inbox, subscription = self.feeds.pop(0)
        subscription.cancel()
        self.cancelled.append((inbox, list(inbox)))

    @precondition(lambda self: self.rig.durable)
    @rule()
    def reopen(self) -> None:
        self.store = self.rig.reopen(self.store)
        self.cancelled += [(inbox, list(inbox)) for _, _, inbox, _ in self.feeds]
        self.feeds = []

    @invariant()
    def agrees(self) -> None:
        same(self.store.read_all(), self.log, "the whole log")
        for stream in _STREAMS:
            same(self.store.read(stream), self._stream(stream), f"the stream {stream!r}")
        for stream, after, inbox, _ in self.feeds:
            self.rig.receives(inbox, self._stream(stream)[after:], "delivered")
        for inbox, received in self.cancelled:
            same(list(inbox), received, "what an ended subscription has received")

    def _send(self, writes: list[Write], short: bool) -> list[Record]:
        """Commit, through `append` if `short` and the commit is one that it can express."""
        stream, events, version, time_ns, token = writes[0]
        if not (short and len(writes) == 1 and events and time_ns is None):
            return self.store.commit(*writes)
        reached = self.store.append(stream, *events, expected_version=version, token=token)
        same(reached, len(self._stream(stream)) + len(events), "the version that append returned")
        return self.store.read_all(after=self._last_position())

    def _stream(self, stream: str) -> list[Record]:
        return [record for record in self.log if record.stream == stream]

    def _last_position(self) -> int:
        return self.log[-1].position if self.log else 0


CLAUSES: list[Clause] = [matches_model]
