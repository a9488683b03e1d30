"""The one table of fault kinds, and of the operations that they strike. All else reads it, and compares no names."""

from __future__ import annotations

import enum
from collections.abc import Iterable

import attrs

from elsewhen_spi import InputError

SECOND_NS = 10**9


class Phase(enum.Enum):
    """When a fault takes effect."""

    BEFORE = enum.auto()
    """The operation has not begun."""
    DURING = enum.auto()
    """The operation's own code is handed the draw, and gives it its meaning."""
    AFTER = enum.auto()
    """The operation has happened, and its caller does not know yet."""


class Action(enum.Enum):
    """What a fault does, as far as code that does not know its kind needs to know."""

    HOLD = enum.auto()
    """The caller stands still for `by_ns`, and then goes on."""
    KILL = enum.auto()
    RAISE = enum.auto()
    """The caller gets the operation's error."""
    OTHER = enum.auto()


class Duration(enum.Enum):
    """What a kind's `by_ns` measures."""

    HOLD = enum.auto()
    """How long something is held back. `settle` cuts it short."""
    GAP = enum.auto()
    """The time between two things, which is none unless given."""
    JUMP = enum.auto()
    """How far a clock moves, either way."""


class Access(enum.Enum):
    """What an operation does to state that outlives its caller."""

    NONE = enum.auto()
    READ = enum.auto()
    WRITE = enum.auto()
    """A change that a crash takes back, as inside a transaction."""
    COMMIT = enum.auto()
    """A change that stays."""


@attrs.frozen(kw_only=True)
class FaultKind:
    name: str = attrs.field(kw_only=False)
    phase: Phase = Phase.DURING
    action: Action = Action.OTHER
    default: bool = False
    """Whether a search tries it unasked, in a subject that passes one of its points."""
    duration: Duration | None = None
    parameters: tuple[str, ...] = ()
    """The names that a draw's `params` may hold, besides the `by_ns` of a kind that has a duration."""
    partners: tuple[str, ...] = ()
    """Kinds that may strike at the same point as well. A hold before the operation goes with any."""


def _set_of(kinds: Iterable[str]) -> frozenset[str]:
    return frozenset(kinds)


@attrs.frozen(eq=False, kw_only=True)
class Operation:
    """A sort of fault point. Several may share a name, which is a draw's `op`, as SQL and HTTP share "call"."""

    name: str = attrs.field(kw_only=False)
    kinds: frozenset[str] = attrs.field(converter=_set_of)
    access: Access = Access.NONE
    event_is_shape: bool = False
    """Whether a point's `event` says what sort of work it is, as "INSERT orders" does, and not whose, as a key does."""
    matches_unnamed: bool = False
    """Whether a draw with no `op` can strike here. Never so for a new op, so that old draws keep their meaning."""

    def __attrs_post_init__(self) -> None:
        if missing := sorted(self.kinds - KINDS.keys()):
            raise InputError(f"operation {self.name!r} names the fault kind {missing[0]!r}, which is not declared")
        KINDS_AT[self.name] = KINDS_AT.get(self.name, frozenset()) | self.kinds

    def only(self, kinds: Iterable[str]) -> Operation:
        """Return the same operation, open to fewer kinds."""
        return attrs.evolve(self, kinds=self.kinds.intersection(kinds))


KINDS: dict[str, FaultKind] = {}
"""In the order in which a report prefers them. Seeds depend on it, so a new kind goes last."""
KINDS_AT: dict[str, frozenset[str]] = {}
"""By op, the kinds that can strike some operation of that name."""


def declare(kind: FaultKind) -> FaultKind:
    if KINDS.setdefault(kind.name, kind) != kind:
        raise InputError(f"another fault kind is named {kind.name!r}")
    return kind


CRASH_AFTER = declare(FaultKind("crash_after", phase=Phase.AFTER, action=Action.KILL, default=True))
CRASH = declare(FaultKind("crash", phase=Phase.BEFORE, action=Action.KILL, default=True))
REJECT = declare(FaultKind("reject", phase=Phase.BEFORE, action=Action.RAISE, default=True))
LOST_ACK = declare(FaultKind("lost_ack", phase=Phase.AFTER, action=Action.RAISE, default=True))
PAUSE = declare(FaultKind("pause", phase=Phase.BEFORE, action=Action.HOLD, default=True, duration=Duration.HOLD))
DELAY = declare(FaultKind("delay", default=True, duration=Duration.HOLD, partners=("duplicate",)))
DUPLICATE = declare(FaultKind("duplicate", default=True, duration=Duration.GAP, partners=("delay",)))
DROP = declare(FaultKind("drop"))
CORRUPT = declare(FaultKind("corrupt", parameters=("field", "value")))
REVOKE = declare(FaultKind("revoke"))
STALE = declare(FaultKind("stale", parameters=("count",)))
LATE_COMMIT = declare(FaultKind("late_commit", duration=Duration.HOLD))
SKEW = declare(FaultKind("skew", duration=Duration.JUMP))

DEFAULT_KINDS = tuple(kind.name for kind in KINDS.values() if kind.default)
"""Those that are on in every subject."""

_ANY_CHANGE = ("crash", "crash_after", "reject", "lost_ack", "pause")

APPEND = Operation(
    "append", kinds=(*_ANY_CHANGE, "late_commit"), access=Access.COMMIT, event_is_shape=True, matches_unnamed=True
)
READ = Operation("read", kinds=("crash", "reject", "pause", "stale"), access=Access.READ, matches_unnamed=True)
CALL = Operation("call", kinds=_ANY_CHANGE, access=Access.COMMIT, matches_unnamed=True)
DELIVER = Operation(
    "deliver", kinds=("crash", "pause", "delay", "duplicate", "drop", "corrupt", "revoke"), matches_unnamed=True
)
RESUME = Operation("resume", kinds=("pause",), matches_unnamed=True)
CLOCK = Operation("clock", kinds=("skew",), matches_unnamed=True)
