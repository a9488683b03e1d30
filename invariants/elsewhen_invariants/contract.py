"""Invariants that carry their name, and the decorator that makes them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, overload

import attrs

from elsewhen_invariants.reading.rows import absent_kinds
from elsewhen_invariants.verdicts import Invariant, Verdict, name_of, passed, signed, unknown
from elsewhen_spi import EventStore, InputError


@attrs.frozen(repr=False)
class NamedInvariant:
    """An invariant whose every verdict bears its `id`."""

    id: str
    """The name in its verdicts."""
    check: Invariant
    """The function that judges."""
    kind: str = attrs.field(default=attrs.Factory(lambda self: self.id, takes_self=True), kw_only=True)
    """What sort of invariant this is, whatever it has been called."""
    version: str = attrs.field(default="1", kw_only=True)
    """The `version` of its declaration."""
    description: str = attrs.field(default="", kw_only=True)
    """The `description` of its declaration."""
    required_signals: tuple[str, ...] = attrs.field(default=(), kw_only=True)
    """Event kinds without which the verdict is UNKNOWN."""
    _passed: Verdict = attrs.field(
        init=False, eq=False, default=attrs.Factory(lambda self: signed(passed(), self.id), takes_self=True)
    )

    def __call__(self, store: EventStore) -> Verdict:
        absent = absent_kinds(store, self.required_signals) if self.required_signals else ()
        verdict: object = unknown(absent) if absent else self.check(store)
        if verdict is passed():
            return self._passed
        if not isinstance(verdict, Verdict):
            raise TypeError(f"{self.id} returned {verdict!r}; return passed(), failed(...) or unknown(...)")
        return signed(verdict, self.id)

    def __repr__(self) -> str:
        return f"<invariant {self.id}>"

    @property
    def observe(self) -> Any:
        """The `observe` method of the check. This attribute is absent where the check has none."""
        return self.check.observe  # type: ignore[attr-defined]

    def named(self, id: str) -> NamedInvariant:
        """Return this invariant under another id, to tell two of one kind apart."""
        return attrs.evolve(self, id=_checked_name(id))

    def requiring(self, *kinds: str) -> NamedInvariant:
        """Return this invariant, made UNKNOWN wherever the store lacks one of these event kinds."""
        return attrs.evolve(self, required_signals=(*self.required_signals, *map(_checked_name, kinds)))


@overload
def invariant(check: Invariant, /) -> NamedInvariant: ...
@overload
def invariant(id: str = ..., /) -> Callable[[Invariant], NamedInvariant]: ...
def invariant(target: Invariant | str | None = None, /) -> NamedInvariant | Callable[[Invariant], NamedInvariant]:
    """Turn a function of a store into an invariant. Its id is the function's name, or the one given."""
    if callable(target):
        return _wrap(target, name_of(target))
    id = None if target is None else _checked_name(target)
    return lambda check: _wrap(check, id or name_of(check))


def _wrap(check: Invariant, id: str) -> NamedInvariant:
    if isinstance(check, NamedInvariant):
        return check.named(id)
    return NamedInvariant(id, check, description=(check.__doc__ or "").strip())


def _checked_name(name: object) -> str:
    if not isinstance(name, str) or not name.strip():
        raise InputError(f"an invariant's id, like an event's kind, must be a non-empty string, not {name!r}")
    return name
