"""What goes into a store and what comes out.

These are tuples, not attrs classes: a world builds hundreds of them, and a tuple costs a fifth as much.
Payloads are encoded once, and each holder decodes a copy of its own when it first looks.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeAlias

from elsewhen_spi.canonical import decode, encode, utf8_size
from elsewhen_spi.errors import InvalidData

MAX_NAME_BYTES = 1024
MAX_NUMBER = 2**63 - 1

Row: TypeAlias = tuple[str, int, int, int, str, str, str, str]
"""A record as a backend keeps it: stream, version, position, time_ns, id, kind, payload text, meta text."""

SOUND_NAMES: set[str] = set()
"""Names that `check_name` has lately passed, so that a hot path can spare itself the call."""

_MOST_SOUND_NAMES = 1024
_EMPTY: Any = {}
_new = tuple.__new__


def check_name(name: str, what: str) -> str:
    """Return `name` as a plain string, if every backend can keep it as text."""
    if type(name) is str and name.isascii() and 0 < len(name) <= MAX_NAME_BYTES and "\0" not in name:
        if len(SOUND_NAMES) >= _MOST_SOUND_NAMES:
            SOUND_NAMES.clear()
        SOUND_NAMES.add(name)
        return name
    if not isinstance(name, str) or not name:
        raise InvalidData(f"{what} must be a non-empty string, not {name!r}")
    if "\0" in name:
        raise InvalidData(f"{what} {name[:40]!r} holds a NUL character")
    if utf8_size(name, what) > MAX_NAME_BYTES:
        raise InvalidData(f"{what} {name[:40]!r}... is longer than {MAX_NAME_BYTES} bytes")
    return str.__str__(name)


def check_number(number: int, what: str, least: int = 0) -> None:
    """Refuse anything but an integer that fits a signed 64-bit column."""
    if isinstance(number, bool) or not isinstance(number, int) or not least <= number <= MAX_NUMBER:
        raise InvalidData(f"{what} must be an integer from {least} to 2**63 - 1, not {number!r}")


class _Decoded:
    """Decodes one field on first use and keeps the copy on the instance."""

    def __init__(self, name: str, index: int) -> None:
        self._name = name
        self._index = index

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is None:
            return self
        value = instance.__dict__[self._name] = decode(instance[self._index])
        return value


def _frozen(self: object, name: str, value: object = None) -> None:
    raise AttributeError(f"{type(self).__name__} is frozen, so {name!r} cannot change")


def _reduce(self: tuple[Any, ...]) -> tuple[Any, ...]:
    return _restore, (type(self), tuple(self))


def _restore(cls: type[Any], fields: tuple[Any, ...]) -> Any:
    return _new(cls, fields)


class _EventFields(NamedTuple):
    id: str | None
    """Its id, or None to have the store make one."""
    kind: str
    """What happened, such as "Placed"."""
    payload_json: str
    """`payload` as canonical JSON text."""
    meta_json: str
    """`meta` as canonical JSON text."""


class Event(_EventFields):
    """Something to append. Ids may repeat, and an event with none is stored as `<stream>:<version>`."""

    payload = _Decoded("payload", 2)
    """The event's data, as a JSON value."""
    meta = _Decoded("meta", 3)
    """Data about the event, such as its source."""

    def __new__(cls, kind: str, payload: Any = _EMPTY, *, id: str | None = None, meta: Any = _EMPTY) -> Self:
        return _new(
            cls,
            (
                None if id is None else check_name(id, "an event's id"),
                kind if type(kind) is str and kind in SOUND_NAMES else check_name(kind, "an event's kind"),
                "{}" if payload is _EMPTY else encode(payload, "payload"),
                "{}" if meta is _EMPTY else encode(meta, "meta"),
            ),
        )

    def __repr__(self) -> str:
        extra = "" if self.id is None else f", id={self.id!r}"
        if self.meta_json != "{}":
            extra += f", meta={decode(self.meta_json)!r}"
        return f"Event({self.kind!r}, {decode(self.payload_json)!r}{extra})"

    if not TYPE_CHECKING:
        __setattr__ = __delattr__ = _frozen
        __reduce__ = _reduce


class _RecordFields(NamedTuple):
    stream: str
    """The stream that holds it."""
    version: int
    """Its place in that stream, from 1."""
    position: int
    """Its place in the whole store. Positions rise, and may have gaps."""
    time_ns: int
    """When it was written."""
    id: str
    """The event's id."""
    kind: str
    """The event's kind."""
    payload_json: str
    """`payload` as canonical JSON text."""
    meta_json: str
    """`meta` as canonical JSON text."""


class Record(_RecordFields):
    """A stored event. Changing its `payload` or `meta` changes this copy alone."""

    payload = _Decoded("payload", 6)
    """The event's data, as a JSON value."""
    meta = _Decoded("meta", 7)
    """Data about the event, such as its source."""

    def __new__(
        cls,
        stream: str,
        version: int,
        position: int,
        time_ns: int,
        id: str,
        kind: str,
        payload: Any = _EMPTY,
        meta: Any = _EMPTY,
    ) -> Self:
        return _new(cls, (stream, version, position, time_ns, *Event(kind, payload, id=id, meta=meta)))

    def __repr__(self) -> str:
        fields = "".join(f"{name}={value!r}, " for name, value in zip(self._fields[:6], self, strict=False))
        return f"Record({fields}payload={decode(self.payload_json)!r}, meta={decode(self.meta_json)!r})"

    if not TYPE_CHECKING:
        __setattr__ = __delattr__ = _frozen
        __reduce__ = _reduce


class _WriteFields(NamedTuple):
    stream: str
    """The stream to append to."""
    events: tuple[Event, ...]
    """What to append, in order."""
    expected_version: int | None
    """Raise `Conflict` unless the stream is at this version. 0 means "must be new"."""
    time_ns: int | None
    """The time to store, in place of the present."""
    token: int | None
    """A fencing token. Raise `Fenced` if the stream has seen a higher one."""


class Write(_WriteFields):
    """One stream's part of a commit. With no events it only checks `expected_version` and presents `token`."""

    __slots__ = ()

    def __new__(
        cls,
        stream: str,
        *events: Event,
        expected_version: int | None = None,
        time_ns: int | None = None,
        token: int | None = None,
    ) -> Self:
        return _new(cls, checked_write(stream, events, expected_version, time_ns, token))

    if not TYPE_CHECKING:
        __reduce__ = _reduce


def checked_write(
    stream: str, events: tuple[Event, ...], expected_version: int | None, time_ns: int | None, token: int | None
) -> tuple[str, tuple[Event, ...], int | None, int | None, int | None]:
    """Return a write's fields, once each has been found fit to store."""
    for event in events:
        if not isinstance(event, Event):
            raise InvalidData(f"a write takes Event objects, one per argument, not {type(event).__name__}")
    if expected_version is not None and not (type(expected_version) is int and 0 <= expected_version <= MAX_NUMBER):
        check_number(expected_version, "expected_version")
    if time_ns is not None:
        check_number(time_ns, "time_ns", -MAX_NUMBER)
    if token is not None:
        check_number(token, "token")
    if type(stream) is not str or stream not in SOUND_NAMES:
        stream = check_name(stream, "a stream's name")
    return stream, events, expected_version, time_ns, token


# For fields that are already checked and encoded.
as_record: Callable[[Row], Record] = partial(_new, Record)
as_event: Callable[[tuple[str | None, str, str, str]], Event] = partial(_new, Event)
as_write: Callable[[tuple[str, tuple[Event, ...], int | None, int | None, int | None]], Write] = partial(_new, Write)
