"""The one table of fault kinds, and of the operations that they strike.

The engine, the search, the shrinker, genomes and reports read these declarations and compare no names. So this is all
that a new fault needs, besides the code that passes its points and acts on its draws:

    SHORT = declare(FaultKind("short_write", counts=("missing",), sizes=({"missing": 1}, {"missing": 512})))
    SEND = Operation("send", kinds=("crash", "short_write"), doing="sending to {target}")
"""

from __future__ import annotations

import copy
import enum
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import attrs

from elsewhen_spi import InputError, Row
from elsewhen_stores.faults import power_losses
from elsewhen_stores.faults.corruption import check_corruption, corruptions
from elsewhen_stores.faults.partitions import check_partition, describe_partition

SECOND_NS = 10**9
DEFAULT = "default"
"""In a search's `faults=`, the word for the subject's default kinds."""

Params: TypeAlias = Mapping[str, Any]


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
    DELAY = enum.auto()
    """A message arrives `by_ns` late, and its receiver goes on meanwhile."""
    DROP = enum.auto()
    """A message never arrives."""
    REPEAT = enum.auto()
    """A message arrives again."""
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
    """It neither reads nor changes it."""
    READ = enum.auto()
    """It only reads."""
    WRITE = enum.auto()
    """A change that a crash takes back, as inside a transaction."""
    COMMIT = enum.auto()
    """A change that stays."""


class Sort(enum.Enum):
    """What a process deals with in an operation."""

    CALL = enum.auto()
    """Something outside the world's store, such as an effect, a database or a service."""
    STORE = enum.auto()
    MESSAGE = enum.auto()
    """A delivery. Its point has the record as `row`."""
    TURN = enum.auto()
    """A place where one thread can give way to another."""
    TASK = enum.auto()
    """The turn of one of its own tasks, which the point's target names."""
    CLOCK = enum.auto()


class Wording(NamedTuple):
    """Templates for telling of a fault. The first two take the same fields."""

    sentence: str = "{process} suffers {kind}{size} when {doing}"
    """For the story. It may use `{process}`, `{target}`, `{event}`, `{doing}`, `{span}` and each parameter."""
    in_timeline: str = "suffers {kind}{size} when {doing}"
    """It follows the process's name, in a table that shows the operation itself."""
    in_genome: str = "{thing} suffers {kind}"
    """It names nothing of the subject. `thing` is such as "a write"."""


@attrs.frozen(kw_only=True)
class FaultKind:
    """A kind of fault. Pass it to `declare`, and name it in the `kinds` of an `Operation`."""

    name: str = attrs.field(kw_only=False)
    """A draw's `kind`."""
    phase: Phase = Phase.DURING
    action: Action = Action.OTHER
    default: bool = False
    """Whether a search tries it unasked, in a subject that passes one of its points."""
    default_at: Sort | None = None
    """If given, only a point of this sort turns it on."""
    anywhere: bool = False
    """Whether a draw can strike at any point. A search tries it where it is offered, as with `Seam.offer`."""
    duration: Duration | None = None
    """What its `by_ns` measures, if it has one."""
    parameters: tuple[str, ...] = ()
    """The names that a draw's `params` may hold, besides the `by_ns` of a kind that has a duration."""
    counts: tuple[str, ...] = ()
    """Parameters that are integers from 1, and 1 unless given. The shrinker cuts each to the least that fails."""
    check: Callable[[Params], None] | None = None
    """Raises `InputError` for parameters that make no sense."""
    sizes: Sequence[Params] = attrs.field(default=({},), hash=False)
    """The parameters that a search tries, mildest first. It works out `by_ns` itself, from the world's timers."""
    variants: Callable[[Row], Sequence[Params]] | None = None
    """In place of `sizes` at a delivery: parameters made from the record, of which none is milder than another."""
    shrinks: Callable[[Params], Iterable[Params]] | None = None
    """In place of milder `sizes`: smaller parameters than these, of which the shrinker keeps the first that fails."""
    partners: tuple[str, ...] = ()
    """Kinds that may strike at the same point as well. A hold before the operation goes with any."""
    after_previous: str | None = None
    """A kind that has much the same effect at the process's previous point. The shrinker prefers that form."""
    milder: str | None = None
    """A kind that does only part of what this one does. The shrinker tries it at the same point."""
    wording: Wording = attrs.Factory(Wording)
    """How stories and genomes tell of it."""
    describe: Callable[[Params], str] | None = None
    """Gives the `{how}` of its wording."""
    summary: str = ""
    """What it does, in a few words, for `--help`."""

    @property
    def interrupts(self) -> bool:
        """Whether the caller dies or gets an error, and so has to recover."""
        return self.action in (Action.KILL, Action.RAISE)

    @property
    def postpones(self) -> bool:
        """Whether the operation that it strikes happens `by_ns` later."""
        return self.action in (Action.HOLD, Action.DELAY)

    def candidates(self, operation: Operation, row: Row | None) -> Sequence[Params]:
        """Return the parameters to try at a point, apart from `by_ns`."""
        if self.name in operation.choices:
            return operation.choices[self.name]
        return self.sizes if self.variants is None or row is None else self.variants(row)

    def simpler(self, params: Params) -> list[Params]:
        """Return simpler parameters than these, simplest first: milder sizes, and then no gap."""
        if self.shrinks is not None:
            return list(self.shrinks(params))
        own = {name: value for name, value in params.items() if name != "by_ns"}
        timing = {name: value for name, value in params.items() if name == "by_ns"}
        if own in self.sizes:
            milder = self.sizes[: self.sizes.index(own)]
        else:
            milder = [{}] if {} in self.sizes and self.variants is None else []
        gapless: list[Params] = [own] if timing and self.duration is Duration.GAP else []
        return [*({**timing, **size} for size in milder), *gapless]

    def precedes(self, other: FaultKind) -> bool:
        """Whether both can strike at one point, with this one first: a hold first, and partners by name."""
        if Action.HOLD in (self.action, other.action):
            return other.action is not Action.HOLD
        return self.name < other.name and (other.name in self.partners or self.name in other.partners)


def _set_of(kinds: Iterable[str]) -> frozenset[str]:
    return frozenset(kinds)


@attrs.frozen(eq=False, kw_only=True)
class Operation:
    """A sort of fault point. Several may share a name, which is a draw's `op`, as SQL and HTTP share "call"."""

    name: str = attrs.field(kw_only=False)
    """A draw's `op`."""
    kinds: frozenset[str] = attrs.field(converter=_set_of)
    """The kinds of fault that can strike it."""
    sort: Sort = Sort.CALL
    access: Access = Access.NONE
    """What it does to state that outlives its caller."""
    target_is_shape: bool = True
    """Whether a point's `target` is fixed in the code, as an effect's name is. A stream such as "order-7" is not."""
    event_is_shape: bool = False
    """Whether a point's `event` says what sort of work it is, as "INSERT orders" does, and not whose, as a key does."""
    matches_unnamed: bool = False
    """Whether a draw with no `op` can strike here. Never so for a new op, so that old draws keep their meaning."""
    is_brief: bool = False
    """Whether a search makes a hold here only long enough for all else that is ready to go first."""
    system: str = ""
    """What is behind a call, such as "redis", if its op does not say. A diagnosis fits its advice to that."""
    doing: str = "calling {call}"
    """A template, as in `Wording`, for what the process is doing."""
    noun: str = "turn"
    """What one visit is called, as in "at its 2nd delivery"."""
    choices: Mapping[str, Sequence[Params]] = attrs.Factory(dict)
    """By kind, the parameters to try here in place of its `sizes`."""
    wordings: Mapping[str, Wording] = attrs.Factory(dict)
    """By kind, or by kind and parameter, how a story tells of it here if the kind's own words do not fit."""

    def __attrs_post_init__(self) -> None:
        if missing := sorted(self.kinds - KINDS.keys()):
            raise InputError(f"operation {self.name!r} names the fault kind {missing[0]!r}, which is not declared")
        KINDS_AT[self.name] = KINDS_AT.get(self.name, frozenset()) | self.kinds
        OPERATIONS.setdefault(self.name, self)

    @property
    def may_write(self) -> bool:
        """Any call may, since what one system keeps in the store another keeps behind a call."""
        return self.sort is Sort.CALL or self.access in (Access.WRITE, Access.COMMIT)

    def only(self, kinds: Iterable[str]) -> Operation:
        """Return the same operation, open to fewer kinds."""
        return attrs.evolve(self, kinds=self.kinds.intersection(kinds))

    def offering(self, kind: str, choices: Sequence[Params]) -> Operation:
        """Return the same operation for one visit, at which a search can also try a kind with these parameters."""
        offering = copy.copy(self)  # which, unlike a new one, is not entered in the tables
        object.__setattr__(offering, "kinds", self.kinds | {kind})
        object.__setattr__(offering, "choices", {**self.choices, kind: choices})
        return offering

    def wording_of(self, kind: str, params: Params) -> Wording:
        names = (*(f"{kind} {name}" for name in params), kind)
        return next((self.wordings[name] for name in names if name in self.wordings), KINDS[kind].wording)


KINDS: dict[str, FaultKind] = {}
"""In the order in which a report prefers them. Seeds depend on it, so a new kind goes last."""
KINDS_AT: dict[str, frozenset[str]] = {}
"""By op, the kinds that can strike some operation of that name."""
OPERATIONS: dict[str, Operation] = {}
"""By op, the first operation of that name. It stands for the others where only the name is known."""


def declare(kind: FaultKind) -> FaultKind:
    """Register a new kind of fault, and return it. No other kind may have its name."""
    if kind.name == DEFAULT:
        raise InputError(f"{DEFAULT!r} stands for a subject's default kinds, so no kind can have that name")
    if KINDS.setdefault(kind.name, kind) != kind:
        raise InputError(f"another fault kind is named {kind.name!r}")
    return kind


def with_action(names: Iterable[str], action: Action) -> list[FaultKind]:
    return [KINDS[name] for name in names if KINDS[name].action is action]


_WORDINGS = {
    "crash_after": Wording("{process} crashes just after {doing}", "crashes", "a process dies"),
    "crash": Wording("{process} crashes just before {doing}", "crashes before {doing}", "a process dies"),
    "reject": Wording(
        "{process} gets an error instead of {doing}",
        "gets an error instead of {doing}",
        "{thing} is refused",
    ),
    "lost_ack": Wording(
        "{process} gets an error after {doing}, though it worked",
        "gets an error, though that worked",
        "{thing} lands but its acknowledgement is lost",
    ),
    "pause": Wording(
        "{process} stands still for {span} just before {doing}",
        "stands still for {span} before {doing}",
        "a process stands still",
    ),
    "delay": Wording(
        "{event} reaches {process} {span} late", "should receive {event} now, but it is held up", "{thing} is late"
    ),
    "duplicate": Wording(
        "{event} reaches {process} twice{apart}", "is sent {event} twice{apart}", "{thing} arrives twice"
    ),
    "drop": Wording("{event} never reaches {process}", "should receive {event} now, but it is lost", "{thing} is lost"),
    "corrupt": Wording(
        "{event} reaches {process} with {field} changed to {value:json}",
        "is sent {event} with {field} changed to {value:json}",
        "{thing} is corrupted",
    ),
    "revoke": Wording(
        "the feed of {target} to {process} ends silently at {event}",
        "is cut off from {target} at {event}",
        "a feed ends at {thing}",
    ),
    "stale": Wording(
        "{process} misses the newest {count:record} when {doing}",
        "misses the newest {count:record} when {doing}",
        "{thing} misses the newest records",
    ),
    "late_commit": Wording(
        "{process} commits {span} late when {doing}",
        "has its next write hidden from read_all for {span}",
        "{thing} becomes visible after a later one",
    ),
    "terminate": Wording(
        "{process} gets SIGTERM just before {doing}", "gets SIGTERM before {doing}", "a process is told to stop"
    ),
    "skew": Wording("the clock of {process} jumps {span} {way}", "sees its clock jump {span} {way}", "a clock is off"),
    "partition": Wording(
        "{process} is cut off {how} for {span} just before {doing}",
        "is cut off {how} for {span}",
        "a process is cut off",
    ),
    "split": Wording(
        "the bytes arrive in two reads when {process} is {doing}",
        "has {what} reach {target} in two reads",
        "{thing} arrives in two parts",
    ),
    "power_loss": Wording(
        "the power fails just before {process} is {doing}, and the disk loses {how}",
        "loses power before {doing}",
        "the power fails",
    ),
}


_SUMMARIES = {
    "crash_after": "a process dies just after an operation, and restarts",
    "crash": "a process dies just before an operation, and restarts",
    "reject": "an operation raises an error, and has no effect",
    "lost_ack": "an operation raises an error, though it took effect",
    "pause": "a process, thread or task stands still",
    "delay": "a message arrives late",
    "duplicate": "a message arrives twice",
    "drop": "a message never arrives",
    "corrupt": "an event arrives with one field changed",
    "revoke": "a subscription ends, and its process is not told",
    "stale": "a read misses the newest records",
    "late_commit": "an append becomes visible after a later one",
    "skew": "a process's clock jumps",
    "terminate": "a process gets SIGTERM",
    "partition": "a process is cut off from others for a time",
    "split": "bytes that were sent together arrive in two reads",
    "power_loss": "the power fails, and the disk loses what was not synced",
}


def _check_split(params: Params) -> None:
    if type(at := params.get("at", 1)) is not int or not at:
        raise InputError(f"a split's at must be a number of bytes from the start, or below 0 from the end, not {at!r}")


def _check_reject(params: Params) -> None:
    for name, value in params.items():
        if value is not True:
            raise InputError(f"a reject's {name} must be true or left out, not {value!r}")


def _describe_reject(params: Params) -> str:
    return "only the first half is written" if params else "nothing is written"


def _built_in(name: str, **fields: Any) -> FaultKind:
    return declare(FaultKind(name, wording=_WORDINGS[name], summary=_SUMMARIES[name], **fields))


CRASH_AFTER = _built_in("crash_after", phase=Phase.AFTER, action=Action.KILL, default=True)
CRASH = _built_in("crash", phase=Phase.BEFORE, action=Action.KILL, default=True, after_previous="crash_after")
REJECT = _built_in(
    "reject",
    phase=Phase.BEFORE,
    action=Action.RAISE,
    default=True,
    parameters=("short", "accepted"),  # which only a write to a file heeds, and only a send
    check=_check_reject,
    describe=_describe_reject,
)
LOST_ACK = _built_in("lost_ack", phase=Phase.AFTER, action=Action.RAISE, default=True)
PAUSE = _built_in("pause", phase=Phase.BEFORE, action=Action.HOLD, default=True, duration=Duration.HOLD)
DELAY = _built_in("delay", action=Action.DELAY, default=True, duration=Duration.HOLD, partners=("duplicate",))
DUPLICATE = _built_in("duplicate", action=Action.REPEAT, default=True, duration=Duration.GAP, partners=("delay",))
DROP = _built_in("drop", action=Action.DROP)
CORRUPT = _built_in("corrupt", parameters=("field", "value"), check=check_corruption, variants=corruptions)
REVOKE = _built_in("revoke")
STALE = _built_in("stale", parameters=("count",), counts=("count",), sizes=({}, {"count": 10**6}))
LATE_COMMIT = _built_in("late_commit", duration=Duration.HOLD)
SKEW = _built_in("skew", duration=Duration.JUMP)
TERMINATE = _built_in("terminate", phase=Phase.BEFORE, action=Action.KILL, parameters=("by_ns",))

DEFAULT_KINDS = tuple(kind.name for kind in KINDS.values() if kind.default)
"""Those that are on in every subject."""

PARTITION = _built_in(
    "partition",
    default=True,
    default_at=Sort.CALL,  # a store's points alone do not turn it on
    duration=Duration.HOLD,
    parameters=("peers", "direction"),
    check=check_partition,
    describe=describe_partition,
)
SPLIT = _built_in("split", default=True, parameters=("at",), check=_check_split, sizes=({}, {"at": 1}, {"at": -1}))
POWER_LOSS = _built_in(
    "power_loss",
    phase=Phase.BEFORE,
    action=Action.KILL,
    default=True,
    anywhere=True,
    parameters=power_losses.PARAMETERS,
    check=power_losses.check_power_loss,
    shrinks=power_losses.smaller_losses,
    milder="crash",
    describe=power_losses.describe_power_loss,
)

_ANY_CHANGE = ("crash", "crash_after", "reject", "lost_ack", "pause", "terminate")
_ANY_DELIVERY = ("crash", "pause", "delay", "duplicate", "drop", "corrupt", "revoke", "terminate", "partition")
_core_operation = partial(Operation, target_is_shape=False, matches_unnamed=True)

APPEND = _core_operation(
    "append",
    kinds=(*_ANY_CHANGE, "late_commit", "partition"),
    sort=Sort.STORE,
    access=Access.COMMIT,
    event_is_shape=True,
    doing="appending {event} to {target}",
)
READ = _core_operation(
    "read",
    kinds=("crash", "reject", "pause", "stale", "terminate", "partition"),
    sort=Sort.STORE,
    access=Access.READ,
    doing="reading {target}",
)
CALL = Operation("call", kinds=_ANY_CHANGE, access=Access.COMMIT, matches_unnamed=True)
DELIVER = _core_operation("deliver", kinds=_ANY_DELIVERY, sort=Sort.MESSAGE, doing="receiving {event}", noun="delivery")
RESUME = _core_operation("resume", kinds=("pause", "terminate"), sort=Sort.TASK, doing="resuming its task {target}")
CLOCK = _core_operation("clock", kinds=("skew",), sort=Sort.CLOCK, doing="reading its clock", noun="reading")
SYNC = Operation(
    "sync", kinds=("pause", "terminate"), sort=Sort.TURN, event_is_shape=True, doing="`{event}` in {target}"
)
LINE = attrs.evolve(SYNC, name="line")
SERVER_CALL = attrs.evolve(CALL, kinds=(*_ANY_CHANGE, "partition"), event_is_shape=True, system="postgres")
CONNECT = Operation(
    "connect",
    kinds=("crash", "reject", "pause", "delay", "terminate", "partition"),
    doing="connecting to {target}",
    wordings={
        "reject": Wording("{process} is refused when {doing}", "is about to be refused by {target}"),
        "delay": Wording("{process} waits {span} for an answer when {doing}", "takes {span} to reach {target}"),
    },
)
SEND = Operation(
    "send",
    kinds=(*_ANY_CHANGE, "delay", "duplicate", "drop", "partition", "split"),
    access=Access.COMMIT,
    event_is_shape=True,
    doing="sending {what} to {target}",
    wordings={
        "reject": Wording("{process} gets an error instead of {doing}", "gets an error instead of {doing}"),
        "reject accepted": Wording(
            "the bytes are lost in a reset, though the call succeeds, when {process} is {doing}",
            "has {what} never reach {target}, though sending it succeeds",
        ),
        "lost_ack": Wording(
            "{process} loses its connection after {doing}, before the answer comes", "will never get the answer to that"
        ),
        "delay": Wording(
            "the bytes arrive {span} late when {process} is {doing}", "has {what} reach {target} {span} late"
        ),
        "duplicate": Wording(
            "the datagram arrives twice{apart} when {process} is {doing}", "has {what} reach {target} twice{apart}"
        ),
        "drop": Wording("the datagram is lost when {process} is {doing}", "has {what} never reach {target}"),
    },
)
RECEIVE = Operation("receive", kinds=("crash", "terminate"), event_is_shape=True, doing="handling {what} from {target}")
REPLY = Operation(
    "reply",
    kinds=("delay", "split"),
    event_is_shape=True,
    doing="awaiting the reply to {event} from {target}",
    wordings={
        "delay": Wording("the bytes arrive {span} late when {process} is {doing}", "will get the reply {span} late"),
        "split": Wording("the bytes arrive in two reads when {process} is {doing}", "will get the reply in two reads"),
    },
)
FILE = Operation(
    "file",
    kinds=("crash", "crash_after", "reject", "pause", "terminate", "power_loss"),
    access=Access.COMMIT,
    event_is_shape=True,
    doing="doing {event} on {target}",
)
