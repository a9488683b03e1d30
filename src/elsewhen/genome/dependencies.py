"""Which messages a decision depends on, and which correct others, found by calling its rule on altered views."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias

from elsewhen.world.core.trace import Decision, Trace
from elsewhen.world.events.decisions import plain, stamped
from elsewhen_spi import Record
from elsewhen_spi.canonical import encode
from elsewhen_spi.values import as_record
from elsewhen_stores.faults.points import Point

# Records shown to rules, in all. Past it every message may be a correction, and worlds are run to find out.
_MOST_EFFORT = 200_000
View: TypeAlias = Sequence[Record]

_CLONES, _MOST_CLONED, _MOST_PEERS = 4, 4, 3
_MOST_REFERENTS = 6
_SEPARATORS = re.compile(r"[\s/?#&=,;]+")
_EXTREMES = (0, 10**6, -(10**6))


class Decisions:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._probes: dict[int, DependencyProbe] = {}
        self._effort = 0
        self._corrections: dict[tuple[object, ...], bool] = {}
        self._made: dict[str | None, list[Decision]] = {}
        for decision in trace.decisions:
            self._made.setdefault(decision.process, []).append(decision)

    def after(self, point: Point) -> Iterator[Decision]:
        """Yield the decisions that its process makes from the instant of a delivery on, the nearest first."""
        made = self._made.get(point.process, [])
        first = bisect_left(made, point.time_ns, key=lambda decision: decision.time_ns)
        return (made[at] for at in range(first, len(made)) if made[at].known)

    def is_correction(self, point: Point) -> bool:
        if point.address not in self._corrections:
            self._corrections[point.address] = any(self._corrects(point, decision) for decision in self.after(point))
        return self._corrections[point.address]

    def depend_on(self, kind: str) -> bool:
        return any(self._probe(decision).depends_on(kind) for decision in self._trace.decisions)

    def _corrects(self, point: Point, decision: Decision) -> bool:
        if self._effort > _MOST_EFFORT:
            return True
        probe, message = self._probe(decision), message_at(point)
        before = probe.effort
        corrects = any(each.position == message.position for each in probe.view) and probe.is_corrected_by(message)
        self._effort += len(probe.view) + probe.effort - before
        return corrects

    def _probe(self, decision: Decision) -> DependencyProbe:
        if id(decision) not in self._probes:
            self._probes[id(decision)] = DependencyProbe(decision)
        return self._probes[id(decision)]


def message_at(point: Point) -> Record:
    """Return the message at a delivery's point, as a rule would see it if no fault struck."""
    assert point.row is not None
    return as_record((*point.row[:3], point.time_ns, *point.row[4:]))


class DependencyProbe:
    def __init__(self, decision: Decision, missed: Record | None = None) -> None:
        """`missed` is a message to put back in the view, in place of whatever arrived of it."""
        self.effort = 0
        """How many records the rule has been shown."""
        self._rule = decision.rule
        self._responds: dict[str, bool] = {}
        self.view = stamped(decision.received[: decision.known])
        if missed is not None:
            self.view = sorted([*_without(self.view, missed), missed], key=lambda each: (each.time_ns, each.position))

    def depends_on(self, kind: str) -> bool:
        """A rule that no experiment moves, such as an immune one, may depend on anything that it has received."""
        kinds = dict.fromkeys(record.kind for record in self.view)
        return kind in kinds and (self._responds_to(kind) or not any(map(self._responds_to, kinds)))

    def is_corrected_by(self, message: Record) -> bool:
        references = self._references.of(message)
        if not references:
            return False
        decisive = self._differ([self.view, _without(self.view, message)])
        return any(self._corrects(message, reference, decisive) for reference in references)

    def _corrects(self, message: Record, reference: Reference, decisive: bool) -> bool:
        earlier = reference.earlier
        restates = bool(restated(message, earlier))
        if not (self._counts_alone(message, reference) if decisive else self.depends_on(earlier.kind)):
            return False
        if reference.by == "place" and decisive:
            # A place is easily shared by chance, so the message must undo the earlier one: both are as good as neither.
            return not self._differ([self.view, _without(_without(self.view, message), earlier)])
        if message.kind == earlier.kind and reference.by == "key":
            # A second reading of one sensor corrects the first only if it replaces it, and does not add to it.
            return restates and not self._counts_beside(message, reference)
        # A message that changes nothing, about one that still matters, is a remark on it.
        return decisive or restates or not self._differ([self.view, _without(self.view, earlier)])

    def _counts_alone(self, message: Record, reference: Reference) -> bool:
        """Whether the earlier message can sway the rule by itself. One that awaits an acknowledgement cannot."""
        return self._differ(self._variations(_without(self.view, message), message, reference))

    def _counts_beside(self, message: Record, reference: Reference) -> bool:
        """Whether it can still sway the rule. Peers are left out by turns, since enough of them may settle it."""
        pair = (message.position, reference.earlier.position)
        peers = [each.position for each in self.view if each.kind == message.kind and each.position not in pair]
        for kept in dict.fromkeys([len(peers), *range(min(len(peers), _MOST_PEERS))]):
            absent = set(peers[: len(peers) - kept])
            thinned = [record for record in self.view if record.position not in absent]
            for version in (message, *extremes(message, reference.keys)):
                if self._differ(self._variations(_swapped(thinned, version), message, reference)):
                    return True
        return False

    def _variations(self, view: View, message: Record, reference: Reference) -> Iterator[View]:
        """Yield a view as it is, without the earlier message, and with other values in it."""
        earlier = reference.earlier
        yield view
        yield _without(view, earlier)
        versions = extremes(earlier, reference.keys)
        if news := restated(message, earlier):
            versions.append(edited(earlier, payload=earlier.payload | news))
        for version in versions:
            yield _swapped(view, version)
            yield _swapped(view, edited(version, time_ns=message.time_ns))  # it may have left the rule's window

    def _responds_to(self, kind: str) -> bool:
        if kind not in self._responds:
            alike = [record for record in self.view if record.kind == kind]
            others = [record for record in self.view if record.kind != kind]
            self._responds[kind] = any(self._differ(self._probes(base, alike)) for base in (others, []))
        return self._responds[kind]

    def _probes(self, others: View, alike: View) -> Iterator[View]:
        """Yield views with none of a kind, with all of it, and with more of it than there ever was."""
        yield others
        extras = [[edited(record, id=f"{record.id}~{n}") for record in alike[-_MOST_CLONED:]] for n in range(_CLONES)]
        clones = [clone for each in extras for clone in each]
        for more in ([], clones, *zip(*filter(None, map(extremes, clones)), strict=False)):
            yield sorted([*others, *alike, *more], key=lambda record: (record.time_ns, record.position))

    def _differ(self, views: Iterable[View]) -> bool:
        options = set()
        for view in views:
            self.effort += len(view) + 1
            try:
                options.add(encode(plain(self._rule(list(view)))))
            except Exception:
                continue  # the rule never met this view, so its trouble with it says nothing
            if len(options) > 1:
                return True
        return False

    @cached_property
    def _references(self) -> References:
        return References(self.view)


def _without(view: View, gone: Record) -> list[Record]:
    return [record for record in view if record.position != gone.position]


def _swapped(view: View, version: Record) -> list[Record]:
    return [version if record.position == version.position else record for record in view]


class Reference(NamedTuple):
    earlier: Record
    by: Literal["id", "key", "place"]
    """A key is a value that both hold, as messages about one order do. A place is a stream or a number in the log."""
    keys: frozenset[str]


class References:
    def __init__(self, view: Sequence[Record]) -> None:
        self._by_id: dict[str, list[Record]] = defaultdict(list)
        self._by_key: dict[str, list[Record]] = defaultdict(list)
        self._by_place: dict[tuple[str | None, str | None], list[Record]] = defaultdict(list)
        for record in sorted(view, key=lambda record: record.position):
            self._by_id[record.id].append(record)
            for key in _keys(record.payload):
                self._by_key[key].append(record)
            for place in ((record.stream, str(record.version)), (None, str(record.position)), (record.stream, None)):
                self._by_place[place].append(record)
        self._has_many_streams = len({record.stream for record in view}) > 1

    def of(self, message: Record) -> list[Reference]:
        """Return the likeliest few: those named by id, then the latest that share its rarest values."""
        keys = _keys(message.payload)
        values = keys | _keys(message.meta)
        words = {word for value in values for word in _SEPARATORS.split(value)}  # an id may be part of a URL
        named = [(key, self._by_id.get(key, [])) for key in sorted(values | words | {message.id})]
        shared = [(key, self._by_key.get(key, [])) for key in sorted(keys | words)]
        shared.sort(key=lambda each: len(each[1]))
        found: dict[int, Reference] = {}
        for reference in (*_latest(message, "id", named), *_latest(message, "key", shared)):
            found.setdefault(reference.earlier.position, reference)
        return list(found.values())[:_MOST_REFERENTS] or self._placed(message, values)

    def _placed(self, message: Record, values: set[str]) -> list[Reference]:
        """Return those whose version or position it holds, then those of its stream, if that tells them from others."""
        places = [(stream, value) for stream in (message.stream, None) for value in sorted(values)]
        own = [(message.stream, None)] * self._has_many_streams
        holders = [(place[1] or "", self._by_place.get(place, [])) for place in (*places, *own)]
        return [each for each in _latest(message, "place", holders) if each.earlier.kind != message.kind]


def _latest(
    message: Record, by: Literal["id", "key", "place"], holders: Sequence[tuple[str, list[Record]]]
) -> Iterator[Reference]:
    for key, records in holders:
        earlier = [record for record in records if record.position < message.position]
        yield from (Reference(record, by, frozenset({key})) for record in reversed(earlier[-_MOST_REFERENTS:]))


def restated(message: Record, earlier: Record) -> dict[str, Any]:
    """Return the fields of an earlier message to which this one gives a new value."""
    new, old = message.payload, earlier.payload
    if not (isinstance(new, dict) and isinstance(old, dict)):
        return {}
    return {name: value for name, value in new.items() if name in old and old[name] != value}


def extremes(record: Record, keys: Collection[str] = ()) -> list[Record]:
    """Return a record with its numbers and flags at each extreme, apart from those that serve as `keys`."""

    def towards(extreme: int) -> Callable[[Any], Any]:
        return lambda leaf: type(leaf)(extreme) if isinstance(leaf, int | float) and str(leaf) not in keys else leaf

    payloads = (_mapped(record.payload, towards(extreme)) for extreme in _EXTREMES)
    return [edited(record, payload=payload) for payload in payloads if payload != record.payload]


def edited(record: Record, **changes: Any) -> Record:
    names = ("stream", "version", "position", "time_ns", "id", "kind", "payload", "meta")
    return Record(**{name: getattr(record, name) for name in names} | changes)


def _keys(value: Any) -> set[str]:
    return {str(leaf) for leaf in _leaves(value) if type(leaf) in (str, int) and leaf != ""}


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield value


def _mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, dict):
        return {name: _mapped(item, change) for name, item in value.items()}
    return [_mapped(item, change) for item in value] if isinstance(value, list) else change(value)
