"""The few reads and log records that a story has room for."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice, takewhile

from elsewhen.report.details import is_stale, is_warning
from elsewhen.report.highlights import Highlight
from elsewhen.report.timeline import Moment
from elsewhen.world.core.details import Logged
from elsewhen.world.core.sites import is_users
from elsewhen_invariants.reading.journal import Statement

_MOST_READS, _MOST_LOGS = 3, 4


def with_chosen_details(chosen: Sequence[Highlight], woven: Sequence[Moment]) -> list[Highlight]:
    """Add to a world's highlights. `woven` has all its moments, with the details among them."""
    by_moment = {each.moment: each for each in chosen}
    shown = [at for at, moment in enumerate(woven) if moment in by_moment]
    stale = (at for at, moment in enumerate(woven) if is_stale(moment))
    reads = list(dict.fromkeys(chain(islice(stale, _MOST_READS), _reads_behind(woven, shown))))[:_MOST_READS]
    places = sorted({*shown, *reads, *_logs(woven, [*shown, *reads])})
    return [by_moment.get(woven[at]) or Highlight(woven[at]) for at in places]


def _reads_behind(woven: Sequence[Moment], shown: Sequence[int]) -> Iterator[int]:
    """What a strand last read before each thing that it is shown to do, if it did nothing else in between."""
    for at in shown:
        if woven[at].sort in ("receive", "life"):
            continue
        who = woven[at].process, woven[at].strand
        own = (i for i in range(at - 1, -1, -1) if (woven[i].process, woven[i].strand) == who)
        before = next((i for i in own if woven[i].sort not in ("log", "fault")), None)
        if before is not None and woven[before].sort == "read":
            yield before
        elif before is not None and (firing := woven[at].firing) is not None:
            # What a server told it may lie behind other work, such as a request to a third party.
            earlier = takewhile(lambda i: woven[i].sort != "life", chain([before], own))
            asked = (i for i in earlier if woven[i].sort == "statement")
            for last in islice((i for i in asked if Statement(woven[i].record).database == firing.point.target), 1):
                if woven[last].only_reads and last not in shown:
                    yield last


def _logs(woven: Sequence[Moment], shown: Sequence[int]) -> list[int]:
    """Warnings since the first fault go first, then the user's own lines, each by how near a shown step it is.

    A line of the user's is shown at most twice, and a library once, so that a chatty one cannot crowd out the rest.
    """
    first_fault = next((at for at, moment in enumerate(woven) if moment.sort == "fault"), 0)
    steps = [0]
    for moment in woven:  # distance is counted in steps, of which a flood of logs is none
        steps.append(steps[-1] + (moment.detail is None))
    ranks = {}
    for at, moment in enumerate(woven):
        if isinstance(logged := moment.detail, Logged):
            own = [each for each in shown if woven[each].process == moment.process]
            # The last thing before a step is 0 away, and so is the first thing after it.
            away = min((abs(steps[at] - steps[each + (each < at)]) for each in own), default=len(woven))
            is_alarm = is_warning(moment) and at > first_fault
            if is_alarm or away == 0 or not shown:
                nearest = min((abs(at - each) for each in own), default=-at)
                ranks[at] = (not is_alarm, not is_users(logged.file), away, at < first_fault, nearest), logged
    chosen: list[int] = []
    taken: Counter[object] = Counter()
    for at, (_, logged) in sorted(ranks.items(), key=lambda item: item[1][0]):
        is_own = is_users(logged.file)
        source = (logged.file, logged.line) if is_own else logged.logger.partition(".")[0]
        if taken[source] < (2 if is_own else 1) and len(chosen) < _MOST_LOGS:
            taken[source] += 1
            chosen.append(at)
    return chosen
