"""A fault, named by the meaning of the point that it strikes."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from typing import Any, Self, TypeAlias

import attrs

from elsewhen_files.hints import unknown
from elsewhen_spi import InputError, InvalidData
from elsewhen_spi.canonical import decode, encode
from elsewhen_stores.faults.kinds import KINDS, KINDS_AT, SECOND_NS, Duration

MAX_DURATION_NS = 10**18

_NAMES = ("process", "op", "target", "event")


def check_choice(what: str, name: object, known: Iterable[str]) -> None:
    """Refuse a name that is not known, and offer the nearest."""
    known = list(known)
    if name not in known:
        raise InputError(unknown(what, str(name), known))


def _own_params(params: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(params, Mapping):
        raise InputError(f"a draw's params must be a mapping, not {params!r}")
    try:
        copy: dict[str, Any] = decode(encode(dict(params), "params"))
    except InvalidData as error:
        raise InputError(str(error)) from None
    return copy


def _check_integer(what: str, value: object, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, int) or not least <= value <= MAX_DURATION_NS:
        raise InputError(f"a draw's {what} must be an integer from {least:,} to 10**18, not {value!r}")


@attrs.frozen(repr=False)
class FaultDraw:
    """One fault. A field left out matches anything; `nth` counts a process's matching points from 0."""

    kind: str
    """The kind of fault, such as "crash"."""
    process: str | None = attrs.field(default=None, kw_only=True)
    """The process that it strikes. If left out, it fires once in each."""
    op: str | None = attrs.field(default=None, kw_only=True)
    """The sort of point, such as "call"."""
    target: str | None = attrs.field(default=None, kw_only=True)
    """What the operation acts on, such as an effect, a stream or a peer."""
    event: str | None = attrs.field(default=None, kw_only=True)
    """Which piece of work it is, such as a key or a statement."""
    nth: int = attrs.field(default=0, kw_only=True)
    """How many matching points to pass first. The count runs on across restarts."""
    params: Mapping[str, Any] = attrs.field(factory=dict, converter=_own_params, kw_only=True, hash=False)
    """The kind's parameters, such as `by_ns`."""

    def __attrs_post_init__(self) -> None:
        check_choice("fault kind", self.kind, KINDS)
        for name in _NAMES:
            if not isinstance(value := getattr(self, name), str | None):
                raise InputError(f"a draw's {name} must be a string, not {value!r}")
        if self.op is not None:
            check_choice("op", self.op, KINDS_AT)
            if self.kind not in KINDS_AT[self.op] and not KINDS[self.kind].anywhere:
                fitting = ", ".join(op for op, kinds in KINDS_AT.items() if self.kind in kinds)
                raise InputError(f"{self.kind} cannot strike at {self.op}, only at {fitting}")
        _check_integer("nth", self.nth, 0)
        declared = KINDS[self.kind]
        known = dict.fromkeys([*["by_ns"] * bool(declared.duration), *declared.parameters, *declared.counts])
        for name in self.params:
            check_choice(f"{self.kind} parameter", name, known)
        _check_integer("by_ns", self.by_ns, -MAX_DURATION_NS if declared.duration is Duration.JUMP else 0)
        for name in declared.counts:
            _check_integer(name, self.params.get(name, 1), 1)
        if declared.check is not None:
            declared.check(self.params)

    @property
    def by_ns(self) -> int:
        """How long the fault lasts: a second unless given, and no time at all for a duplicate."""
        duration: int = self.params.get("by_ns", 0 if KINDS[self.kind].duration is Duration.GAP else SECOND_NS)
        return duration

    def to_json(self) -> dict[str, Any]:
        """Return the draw as a JSON object, without the fields that were left out."""
        fields = {"kind": self.kind} | {name: value for name in _NAMES if (value := getattr(self, name)) is not None}
        return fields | ({"nth": self.nth} if self.nth else {}) | ({"params": dict(self.params)} if self.params else {})

    @classmethod
    def from_json(cls, fields: object) -> Self:
        """Read what `to_json` wrote. Null stands for a field left out."""
        if not isinstance(fields, Mapping):
            raise InputError(f"a draw must be an object, not {fields!r}")
        for name in fields:
            check_choice("draw field", name, attrs.fields_dict(FaultDraw))
        if fields.get("kind") is None:
            raise InputError("a draw needs a kind")
        return cls(**{name: value for name, value in fields.items() if value is not None})

    def __repr__(self) -> str:
        fields = self.to_json()
        kind = fields.pop("kind")
        return f"FaultDraw({_literal(kind)}{''.join(f', {name}={_literal(value)}' for name, value in fields.items())})"


Draws: TypeAlias = tuple[FaultDraw, ...]


def _literal(value: object) -> str:
    """Python source with the double quotes that formatters expect."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_literal(key)}: {_literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_literal, value)) + "]"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) and value.isprintable() else repr(value)
