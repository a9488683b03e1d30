"""Which earlier messages a message refers to, and edits of a message that keep the reference. No name is special."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, Literal, NamedTuple

from elsewhen_spi import Record

_MOST_REFERENTS = 6
_SEPARATORS = re.compile(r"[\s/?#&=,;]+")
_EXTREMES = (0, 10**6, -(10**6))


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
