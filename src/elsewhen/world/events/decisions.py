"""A decision beside what truth would have given, and the events that make the difference."""

from __future__ import annotations

import enum
import heapq
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, TypeAlias, TypeVar

import attrs

from elsewhen.world.core.kernel import Kernel
from elsewhen.world.core.strands import Aside
from elsewhen.world.core.trace import Decision
from elsewhen.world.events.subscriptions import Subscriptions
from elsewhen_spi import InputError, Record, Row
from elsewhen_spi.canonical import decode, encode
from elsewhen_spi.journal import DECISIONS
from elsewhen_spi.values import as_record, check_name

Rule: TypeAlias = Callable[[list[Record]], Any]
Received: TypeAlias = Sequence[tuple[Row, Row, int]]
Item = TypeVar("Item")

BY_RULE: Any = object()
_MOST_SINGLED_OUT = 32
"""Each culprit costs several runs of the rule. Past this many, the suspects that are left are named untested."""


def decide(kernel: Kernel, name: str, rule: Rule, *, actor: str | None = None, option: Any = BY_RULE) -> Any:
    """Journal a decision of the running process. Pass `option` if something other than `rule` has chosen it."""
    life = kernel.strands.life
    if life is None:
        raise InputError("world.decide needs a process's view, so call it inside a process")
    if kernel.scheduler.closed:
        kernel.strands.park_for_good()
    actor = actor or life.name
    decision_id = check_name(f"decision:{actor}:{check_name(name, 'the name of a decision')}", "a decision's id")
    mailbox = kernel.state[Subscriptions].mailbox(life)
    known, view_to = len(mailbox.view), life.process.received
    truth = [
        row
        for stream in {feed.stream for feed in mailbox.feeds}
        for row in kernel.journal.truth.select(stream, 0, None)
    ]
    truth.sort(key=lambda row: row[2])
    if option is BY_RULE:
        option = rule(stamped(mailbox.view))
    chosen = plain(option)
    right = plain(_asked(kernel, rule, list(map(as_record, truth))))
    witness = (
        [] if chosen == right else _culprits(lambda view: plain(_asked(kernel, rule, view)), mailbox.view, truth, right)
    )
    payload = {"process": life.name, "actor": actor, "rule": name, "option": chosen, "truth_option": right}
    payload |= {"witness": witness, "view_from": view_to - known, "view_to": view_to}
    kernel.journal.note(kernel.scheduler.now_ns, "decision", payload, DECISIONS, decision_id)
    kernel.trace.decisions.append(Decision(life.name, name, kernel.scheduler.now_ns, chosen, rule, mailbox.view, known))
    return option


def stamped(received: Iterable[tuple[Row, Row, int]]) -> list[Record]:
    """Return deliveries as a rule sees them: each with its receipt time."""
    return [
        as_record((row[0], row[1], row[2], time_ns, row[4], row[5], row[6], row[7])) for _, row, time_ns in received
    ]


def plain(option: Any) -> Any:
    """Return an option as the JSON value that the journal holds."""
    if type(option) is str and option.isascii():
        return option
    return decode(encode(_as_json(option), "a decision's option"))


def _as_json(option: Any) -> Any:
    if isinstance(option, enum.Enum):
        return option.value if isinstance(option, str | int) else option.name
    if isinstance(option, list | tuple):
        return [_as_json(item) for item in option]
    if isinstance(option, set | frozenset):
        return sorted((_as_json(item) for item in option), key=encode)
    if isinstance(option, dict):
        return {key if isinstance(key, str) else encode(_as_json(key)): _as_json(item) for key, item in option.items()}
    if attrs.has(type(option)) or hasattr(type(option), "__dataclass_fields__"):
        names = getattr(option, "__dataclass_fields__", None) or attrs.fields_dict(type(option))
        return {name: _as_json(getattr(option, name)) for name in names}
    return option


def _asked(kernel: Kernel, rule: Rule, view: list[Record]) -> Any:
    """Ask a what-if question. It is not the process that asks, so it passes no fault point."""
    strand = kernel.strands.current
    kernel.strands.switch(Aside(strand))
    try:
        return rule(view)
    finally:
        kernel.strands.switch(strand)


def _culprits(rule: Rule, received: Received, truth: Sequence[Row], right: Any) -> list[str]:
    """Return the fewest events whose repair gives the right option, and the fewest whose damage alone loses it."""
    copies: dict[int, list[tuple[Row, Row, int]]] = {}
    for delivery in received:
        copies.setdefault(delivery[0][2], []).append(delivery)
    rows = {row[2]: row for row, _, _ in received} | {row[2]: row for row in truth}
    true = {row[2] for row in truth}

    def is_intact(position: int) -> bool:
        got = copies.get(position, [])
        return len(got) == 1 and got[0][0] is got[0][1] and position in true

    # Events that merely came late are blamed last, and the latest of them first.
    suspects = sorted(rows, key=lambda at: (1, rows[at][3] - copies[at][0][2], at) if is_intact(at) else (0, 0, at))

    def is_right(repaired: Collection[int]) -> bool:
        kept = stamped(delivery for delivery in received if delivery[0][2] not in repaired)
        mended = [as_record(row) for row in truth if row[2] in repaired]
        try:
            return bool(rule(list(heapq.merge(kept, mended, key=lambda r: (r.time_ns, r.position)))) == right)
        except Exception:
            return False  # the rule never met this view, so its trouble with it is not the subject's failure

    repairs = _fewest(suspects, lambda some: is_right(set(some)))
    blamed = repairs + [at for at in suspects if at not in repairs]
    damage = _fewest(blamed, lambda some: not is_right(rows.keys() - some))
    return list(dict.fromkeys(rows[position][4] for position in sorted({*repairs, *damage})))


def _fewest(items: list[Item], suffices: Callable[[list[Item]], bool]) -> list[Item]:
    """Return a small sufficient subset, preferring early items: bisect for the shortest prefix, keep its last."""
    needed: list[Item] = []
    while items and not suffices(needed):
        if len(needed) == _MOST_SINGLED_OUT:
            return needed + items
        low, high = 1, len(items)
        while low < high:
            middle = (low + high) // 2
            low, high = (low, middle) if suffices(needed + items[:middle]) else (middle + 1, high)
        needed.append(items[low - 1])
        items = items[: low - 1]
    return needed
