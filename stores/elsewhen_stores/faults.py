"""Deciding what strikes at each point. Exploring and replaying take the same path."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Self, TypeAlias

from elsewhen_spi import InputError, Row
from elsewhen_stores.draws import FaultDraw
from elsewhen_stores.points import Point
from elsewhen_stores.rates import RateChooser, check_rates

Chooser: TypeAlias = Callable[[Point], Sequence[FaultDraw]]

_COMBINING = {"delay": "duplicate", "duplicate": "delay"}
_new = tuple.__new__


class _Armed:
    """A listed draw, and how many matching points it has seen in each process."""

    __slots__ = ("draw", "fired", "order", "seen")

    def __init__(self, order: int, draw: FaultDraw) -> None:
        self.order = order
        self.draw = draw
        self.seen: dict[str | None, int] = {}
        self.fired = False

    def is_due(self, point: Point) -> bool:
        draw, process = self.draw, point.process
        if (
            draw.kind not in point.kinds
            or draw.process not in (None, process)
            or draw.op not in (None, point.op)
            or draw.target not in (None, point.target)
        ):
            return False
        seen = self.seen.get(process, 0)
        self.seen[process] = seen + 1
        return seen == draw.nth


class Faults:
    """The faults of one run: listed draws, and once they have all fired, whatever a chooser adds."""

    def __init__(self, listed: Iterable[FaultDraw] = (), chooser: Chooser | None = None, most: int | None = None):
        self.draws: list[FaultDraw] = []
        """What has fired, in order, with each point spelt out in full."""
        self.points: list[Point] | None = None
        """Set this to a list to have every visit added to it."""
        self._armed = [_Armed(order, draw) for order, draw in enumerate(check_draws(listed))]
        self._waiting = len(self._armed)
        self._by_event: dict[str, list[_Armed]] = {}
        self._by_target: dict[str | None, list[_Armed]] = {}
        for armed in self._armed:
            if armed.draw.event is not None:
                self._by_event.setdefault(armed.draw.event, []).append(armed)
            else:
                self._by_target.setdefault(armed.draw.target, []).append(armed)
        self._chooser = chooser
        self._most = most
        self._visits: dict[tuple[str | None, ...], int] = {}
        self.calm = not self._armed and chooser is None

    @classmethod
    def explore(cls, seed: int, rates: Mapping[str, float] | Iterable[str]) -> Self:
        """Strike at random, the same way for the same seed, and record each strike in `draws`."""
        if isinstance(seed, bool) or not isinstance(seed, int):
            raise InputError(f"a seed must be an integer, not {seed!r}")
        checked = check_rates(rates)
        return cls((), RateChooser(seed, checked) if checked else None)

    @classmethod
    def replay(cls, draws: Iterable[FaultDraw]) -> Self:
        """Strike exactly where `draws` say, with no randomness."""
        return cls(draws)

    @property
    def unapplied(self) -> list[FaultDraw]:
        """The listed draws that have not fired."""
        return [armed.draw for armed in self._armed if not armed.fired]

    def visit(
        self,
        process: str | None,
        op: str,
        target: str | None,
        event: str | None,
        kinds: frozenset[str],
        time_ns: int = 0,
        row: Row | None = None,
    ) -> Sequence[FaultDraw]:
        """Pass a point and return what strikes there, a pause first. One name must always bring the same `kinds`."""
        name = (process, op, target, event)
        nth = self._visits.get(name, 0)
        self._visits[name] = nth + 1
        point = _new(Point, (process, op, target, event, nth, kinds, time_ns, row))
        if self.points is not None:
            self.points.append(point)
        if self._waiting or self._chooser is None:
            listed = event in self._by_event or target in self._by_target or None in self._by_target
            struck = self._listed_at(point) if listed else ()
        elif self._most is None or len(self.draws) < self._most:
            struck = self._chooser(point)
            if len(struck) > 1 and self._most is not None:
                struck = struck[: self._most - len(self.draws)]
        else:
            return ()
        if struck:
            self.draws.extend(struck)
        return struck

    def _listed_at(self, point: Point) -> Sequence[FaultDraw]:
        candidates = [*self._by_target.get(None, ())]
        if point.target is not None:
            candidates += self._by_target.get(point.target, ())
        if point.event is not None:
            candidates += self._by_event.get(point.event, ())
        due = [armed for armed in candidates if armed.is_due(point)]
        if len(due) > 1:
            due = _winners(sorted(due, key=lambda armed: armed.order))
        for armed in due:
            self._waiting -= not armed.fired
            armed.fired = True
        return [point.draw(armed.draw.kind, armed.draw.params) for armed in due]


def _winners(due: list[_Armed]) -> list[_Armed]:
    pauses = [armed for armed in due if armed.draw.kind == "pause"]
    others = [armed for armed in due if armed.draw.kind != "pause"]
    partners = [armed for armed in others if armed.draw.kind == _COMBINING.get(others[0].draw.kind)]
    return pauses[:1] + sorted(others[:1] + partners[:1], key=lambda armed: armed.draw.kind)


def check_draws(draws: Iterable[FaultDraw | Mapping[str, object]]) -> list[FaultDraw]:
    """Return a list of draws from draws or their JSON objects."""
    if isinstance(draws, str | Mapping) or not isinstance(draws, Iterable):
        raise InputError(f"expected a list of FaultDraws, not {draws!r}")
    return [draw if isinstance(draw, FaultDraw) else FaultDraw.from_json(draw) for draw in draws]
