"""Deciding what strikes at each point. Exploring and replaying take the same path."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol, Self

from elsewhen_spi import InputError
from elsewhen_stores.faults.draws import FaultDraw
from elsewhen_stores.faults.kinds import KINDS, FaultKind
from elsewhen_stores.faults.points import Point, Trail
from elsewhen_stores.faults.rates import Odds, RateChooser, check_rates
from elsewhen_stores.unapplied import Watch

_NEVER = 2**62


class Chooser(Protocol):
    def gap(self) -> int:
        """Return how many points to let by before the next one that `choose` is asked about."""

    def choose(self, point: Point) -> Sequence[FaultDraw]:
        """Return what strikes at a point, if anything."""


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
            (draw.kind not in point.kinds and not KINDS[draw.kind].anywhere)
            or draw.process not in (None, process)
            or (draw.op != point.op and not (draw.op is None and point.operation.matches_unnamed))
            or draw.target not in (None, point.target)
            or draw.event not in (None, point.event)
        ):
            return False
        seen = self.seen.get(process, 0)
        self.seen[process] = seen + 1
        return seen == draw.nth


class Faults:
    """The faults of one run: listed draws, and once they have all fired, whatever a chooser adds."""

    draws: list[FaultDraw]
    """What has fired, in order, with each point spelt out in full."""
    explored: Sequence[str] = ()
    """The kinds that `explore` was given."""
    asked = False
    """Whether `unapplied` was read since a `FaultyStore` last did anything."""
    watch: Watch | None = None

    def __init__(self, listed: Iterable[FaultDraw] = (), chooser: Chooser | None = None, most: int = _NEVER) -> None:
        self.draws = []
        self.trail = Trail()
        self.watched: dict[str, list[_Armed]] = {}
        """Listed draws by their event, or failing that their target."""
        self.quiet_visits = 0
        """Until the trail is longer than this, only a point with a watched event or target can be struck."""
        self._chooses_after = 0
        self._armed = [_Armed(order, draw) for order, draw in enumerate(check_draws(listed))] if listed else []
        self._anywhere: list[_Armed] = []
        for armed in self._armed:
            name = armed.draw.target if armed.draw.event is None else armed.draw.event
            (self._anywhere if name is None else self.watched.setdefault(name, [])).append(armed)
        self._waiting = len(self._armed)
        self._chooser = chooser
        self._most = most
        self.calm = not self._armed and chooser is None
        self._look_ahead()

    @classmethod
    def explore(cls, seed: int, rates: Mapping[str, float] | Iterable[str]) -> Self:
        """Strike at random, the same way for the same seed, and record each strike in `draws`."""
        if isinstance(seed, bool) or not isinstance(seed, int):
            raise InputError(f"a seed must be an integer, not {seed!r}")
        checked = check_rates(rates)
        faults = cls((), RateChooser(seed, Odds(checked)) if checked else None)
        faults.explored = list(checked)
        return faults

    @classmethod
    def replay(cls, draws: Iterable[FaultDraw]) -> Self:
        """Strike exactly where `draws` say, with no randomness."""
        return cls(check_draws(draws))

    @property
    def unapplied(self) -> list[FaultDraw]:
        """The listed draws that have not fired."""
        self.asked = True
        return [armed.draw for armed in self._armed if not armed.fired]

    @property
    def listed(self) -> list[tuple[FaultDraw, bool]]:
        """Each listed draw, and whether it has fired."""
        return [(armed.draw, armed.fired) for armed in self._armed]

    def strike(self) -> Sequence[FaultDraw]:
        """Return what strikes at the trail's latest visit, a pause first. One name must always bring the same kinds."""
        point = self.trail.latest()
        if self._waiting or self._chooser is None:
            struck = self._listed_at(point)
            if not struck:
                return ()
        elif len(self.trail.visits) > self._chooses_after:
            struck = self._chooser.choose(point)[: self._most - len(self.draws)]
        else:
            return ()
        self.draws.extend(struck)
        self._look_ahead()
        return struck

    def forget(self) -> None:
        """Drop the trail so far, so that a long run takes no more memory than its points have names."""
        self.quiet_visits -= len(self.trail.visits)
        self._chooses_after -= len(self.trail.visits)
        self.trail.forget()

    def _look_ahead(self) -> None:
        if self._waiting or self._chooser is None:
            self._chooses_after = 0 if self._anywhere else _NEVER
        elif len(self.draws) < self._most:
            self._chooses_after = len(self.trail.visits) + self._chooser.gap()
        else:
            self._chooses_after = _NEVER
        self.quiet_visits = self._chooses_after

    def _listed_at(self, point: Point) -> Sequence[FaultDraw]:
        target, event, candidates = point.target, point.event, self._anywhere
        if target in self.watched:
            candidates = candidates + self.watched[target]
        if event in self.watched and event != target:
            candidates = candidates + self.watched[event]
        due = [armed for armed in candidates if armed.is_due(point)]
        if len(due) > 1:
            due = _winners(sorted(due, key=lambda armed: armed.order))
        for armed in due:
            self._waiting -= not armed.fired
            armed.fired = True
        return [point.draw(armed.draw.kind, armed.draw.params) for armed in due]


def _winners(due: list[_Armed]) -> list[_Armed]:
    """Of the draws due at one point, keep each that can strike together with those kept before it."""
    kept: list[tuple[FaultKind, _Armed]] = []
    for armed in due:
        kind = KINDS[armed.draw.kind]
        if all(kind.precedes(other) or other.precedes(kind) for other, _ in kept):
            kept.insert(sum(other.precedes(kind) for other, _ in kept), (kind, armed))
    return [armed for _, armed in kept]


def check_draws(draws: Iterable[FaultDraw | Mapping[str, object]]) -> list[FaultDraw]:
    """Return a list of draws from draws or their JSON objects."""
    if isinstance(draws, str | Mapping) or not isinstance(draws, Iterable):
        raise InputError(f"expected a list of FaultDraws, not {draws!r}")
    return [draw if isinstance(draw, FaultDraw) else FaultDraw.from_json(draw) for draw in draws]
