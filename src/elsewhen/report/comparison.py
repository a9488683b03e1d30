"""What a world does that the calm one does not, and the other way round. Stories and pages claim nothing else.

A step is one deed by one process. Equal steps of the two worlds are matched in order, those of one strand first. What
is left over is paired, as a step that has changed or one that another process takes, or else it is extra or missing.
"""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from elsewhen.report.answers import answer_fields, answer_words
from elsewhen.report.fields import differences, differing_fields, fields_words
from elsewhen.report.sentences import duration_words, time_words
from elsewhen.report.timeline import DEEDS, Moment
from elsewhen.world.core.details import Answer
from elsewhen_invariants.reading.journal import Statement

_OF_THE_FAULTS = ("fault", "life", "loss")


class Claim(NamedTuple):
    name: Literal["extra", "changed", "missing", "put off"]
    moment: Moment
    """Of the calm world if it is missing or put off, and otherwise of the failing one."""
    remark: str
    others: int
    """How many more steps the same could be said of."""
    ours: Moment | None
    """The step as the failing world takes it, if it does."""


class Comparison:
    """Its numbers are places in `failing` and `calm`. Each mapping leads from the first to the second."""

    def __init__(self, failing: Sequence[Moment], calm: Sequence[Moment]) -> None:
        self.failing, self.calm = failing, calm
        self.extra = [at for at, moment in enumerate(failing) if moment.sort not in _OF_THE_FAULTS]
        self.missing = [at for at, moment in enumerate(calm) if moment.sort not in _OF_THE_FAULTS]
        self.same = self._pair(lambda at: _on_its_strand(failing[at]), lambda at: _on_its_strand(calm[at]))
        self.same |= self._pair(lambda at: failing[at].step, lambda at: calm[at].step)
        self.changed = self._pair_changes()
        self.handed_on = self._pair(lambda at: failing[at].deed, lambda at: calm[at].deed)
        self.again = repeats(
            failing, (moment for at, moment in enumerate(calm) if moment.sort not in _OF_THE_FAULTS), self.changed
        )

    @property
    def has_same_steps(self) -> bool:
        """Whether the faults themselves are all that differs, even in order and in time."""
        ours = [(moment.step, moment.record.time_ns) for moment in self.failing if moment.sort != "fault"]
        return ours == [(moment.step, moment.record.time_ns) for moment in self.calm]

    def claims(self) -> list[Claim]:
        """Return the most telling claim of each name."""
        failing, calm, claims = self.failing, self.calm, []
        if extra := _marks(failing, self.extra):
            at = next(iter(_marks(failing, sorted(self.again))), extra[0])
            remark = " again" if at in self.again else self._tally(failing[at])
            claims.append(Claim("extra", failing[at], remark, len(extra) - 1, failing[at]))
        if changed := sorted(_marks(failing, self.changed), key=self._has_same_payload):
            at = changed[0]
            claims.append(Claim("changed", failing[at], self.remark(at), len(changed) - 1, failing[at]))
        if missing := _marks(calm, self.missing) or self.missing:
            claims.append(Claim("missing", calm[missing[0]], self._tally(calm[missing[0]]), len(missing) - 1, None))
        struck = {moment.process for moment in failing if moment.sort == "fault"}
        for ours, theirs in sorted(self.same.items(), key=lambda pair: pair[1]):
            then_ns, now_ns = calm[theirs].record.time_ns, failing[ours].record.time_ns
            if calm[theirs].process in struck and now_ns > then_ns:
                is_brief = time_words(now_ns) == time_words(then_ns)
                remark = f" (by {duration_words(now_ns - then_ns)})" if is_brief else f" (until {time_words(now_ns)})"
                claims.append(Claim("put off", calm[theirs], remark, 0, failing[ours]))
                break
        return claims

    def remark(self, at: int) -> str:
        """Return what to say after a step of the failing world, if it has a counterpart that is not the same."""
        moment = self.failing[at]
        if at in self.handed_on:
            return f" (with no fault, {self.calm[self.handed_on[at]].process or 'the outside world'} does this)"
        if at in self.same and moment.only_reads:
            return _other_answer(moment.answer, self.calm[self.same[at]].answer)
        if at not in self.changed:
            return ""
        ours, theirs = differing_fields([moment, self.calm[self.changed[at]]])
        return _contrast({name: text for name, text in ours.items() if not moment.shows(name, text)}, theirs)

    def _tally(self, moment: Moment) -> str:
        here, there = (sum(each.step == moment.step for each in world) for world in (self.failing, self.calm))
        return f" ({_times(here)}, but {_times(there)} with no fault)" if here and there else ""

    def _has_same_payload(self, at: int) -> bool:
        return self.failing[at].record.payload_json == self.calm[self.changed[at]].record.payload_json

    def _pair(
        self,
        our_key: Callable[[int], Hashable],
        their_key: Callable[[int], Hashable],
        fits: Callable[[Moment, Moment], bool] = lambda ours, theirs: True,
    ) -> dict[int, int]:
        """Pair in order what is left over and has equal keys. A key of None has no equal."""
        waiting: dict[Hashable, deque[int]] = {}
        for at in self.missing:
            waiting.setdefault(their_key(at), deque()).append(at)
        waiting.pop(None, None)
        pairs = {}
        for at in self.extra:
            if (queue := waiting.get(our_key(at))) and fits(self.failing[at], self.calm[queue[0]]):
                pairs[at] = queue.popleft()
        taken = set(pairs.values())
        self.extra = [at for at in self.extra if at not in pairs]
        self.missing = [at for at in self.missing if at not in taken]
        return pairs

    def _pair_changes(self) -> dict[int, int]:
        """A change is the same process doing the same sort of thing, about the same delivery, with other values."""
        failing, calm = self.failing, self.calm
        here, there = (Counter(moment.deed for moment in world) for world in (failing, calm))
        shares = Counter((moment.process, moment.shape) for moment in failing)
        shares.subtract((moment.process, moment.shape) for moment in calm)
        altered = {moment.shape for moment in failing if here[moment.deed] != there[moment.deed]}
        steady = altered - {shape for (_, shape), more in shares.items() if more}

        def fits(ours: Moment, theirs: Moment) -> bool:
            """Work that has only gone to another process has not changed. A call's key says which work it is."""
            is_new, is_lost = not there[ours.deed], here[theirs.deed] < there[theirs.deed]
            if ours.sort == "call":
                return is_new and is_lost
            return is_new or ours.shape in steady or (is_lost and here[ours.deed] > there[ours.deed])

        ours, theirs = list(_likenesses(failing)), list(_likenesses(calm))
        firsts = {_on_its_strand(moment): at for at, moment in reversed(list(enumerate(failing)))}
        pairs: dict[int, int] = {}
        for level in range(3):
            our_keys = [
                each[level] if firsts[_on_its_strand(failing[at])] == at else None for at, each in enumerate(ours)
            ]
            pairs |= self._pair(our_keys.__getitem__, [each[level] for each in theirs].__getitem__, fits)
        return dict(sorted(pairs.items()))


def repeats(moments: Sequence[Moment], calm: Iterable[Moment] = (), changed: Iterable[int] = ()) -> set[int]:
    """Return the places of what has been done before, by anybody, and by then more often than in the calm world."""
    allowed, done, passed_over = Counter(moment.deed for moment in calm), Counter[Hashable](), set(changed)
    places = set()
    for at, moment in enumerate(moments):
        if moment.sort not in _OF_THE_FAULTS and at not in passed_over:
            done[moment.deed] += 1
            if done[moment.deed] > max(allowed[moment.deed], 1):
                places.add(at)
    return places


def leaves_a_mark(moment: Moment) -> bool:
    return moment.sort in (*DEEDS, "file") or (moment.sort == "statement" and Statement(moment.record).commits)


def _other_answer(ours: Answer | None, theirs: Answer | None) -> str:
    """Statements are matched by name, so only two that ask the very same thing can be said to differ."""
    if ours is None or theirs is None or None in (ours.asked, ours.size, theirs.size) or ours.asked != theirs.asked:
        return ""
    here, there = differences([answer_fields(ours), answer_fields(theirs)])
    words, other_words = answer_words(ours), answer_words(theirs)
    if words != other_words and not (ours.is_table and ours.size == theirs.size):
        return f" (with no fault, {other_words.removeprefix(' -> ')})"
    unseen = {name: text for name, text in here.items() if f" {name}={text}," not in f"{words},"}
    return _contrast(unseen, there) if there else ""


def _contrast(unseen: Mapping[str, str], calm: Mapping[str, str]) -> str:
    return f" ({f'{fields_words(unseen)}; ' * bool(unseen)}with no fault, {fields_words(calm)})"


def _on_its_strand(moment: Moment) -> Hashable:
    return moment.step, moment.strand


def _marks(moments: Sequence[Moment], places: Iterable[int]) -> list[int]:
    return sorted((at for at in places if leaves_a_mark(moments[at])), key=lambda at: moments[at].sort not in DEEDS)


def _likenesses(moments: Sequence[Moment]) -> Iterator[tuple[Hashable, Hashable, Hashable]]:
    """For each moment, three ever looser things that its counterpart may share with it."""
    handling: dict[str | None, Hashable] = {}
    received: Counter[Hashable] = Counter()
    for moment in moments:
        if moment.sort == "receive":
            handling[moment.process] = moment.process, moment.shape
            received[handling[moment.process]] += 1
        alike, cause = (moment.process, moment.shape), handling.get(moment.process)
        if moment.shape is None:
            yield None, None, None
        elif moment.sort == "decide":  # which has a name of its own, whatever led to it
            yield None, None, alike
        else:
            yield (alike, moment.record.payload_json), (alike, cause, received[cause]), (alike, cause)


def _times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count:,} times")
