"""A process is paused or cut off, or its bytes are late. Does something expire, take over, or give up waiting?"""

from __future__ import annotations

from collections import Counter

import attrs

from elsewhen.genome.analysis.operations import Name, doing, lasts, name_of, reads, resource_of, sort_of
from elsewhen.genome.analysis.run_facts import RunFacts
from elsewhen.genome.diagnosis.comparison import Comparison, Tally
from elsewhen.genome.diagnosis.inquiry import Finding, Inquiry
from elsewhen.genome.diagnosis.interruptions import diagnose_interruption
from elsewhen.genome.diagnosis.races import diagnose_race
from elsewhen.genome.diagnosis.remedies import ClocksStopped, GoneForGood
from elsewhen_stores.faults.draws import FaultDraw
from elsewhen_stores.faults.kinds import APPEND, CONNECT, CRASH, LOST_ACK, PARTITION, PAUSE, REJECT, SEND
from elsewhen_stores.faults.points import Point

_INSTANT_NS = 1000
"""A hold this short only changes who goes first."""
_NEAREST = 3


def diagnose_hold(inquiry: Inquiry) -> Finding | None:
    """A shrunk hold ends at, or even before, the event that it must outlast. So try it a little longer too."""
    if finding := _diagnose(inquiry):
        return finding
    others = (each.time_ns for each in inquiry.usual.trace.history if each.process != inquiry.point.process)
    next_ns = next((each for each in others if each >= inquiry.end_ns), inquiry.end_ns)
    for instant_ns in dict.fromkeys([inquiry.end_ns, next_ns]):
        longer = inquiry.swapped(_lasting(inquiry.draw, instant_ns - inquiry.point.time_ns + 1))
        if longer and (finding := _diagnose(longer)):
            return finding
    return None


def _lasting(draw: FaultDraw, by_ns: int) -> FaultDraw:
    return attrs.evolve(draw, params={**draw.params, "by_ns": by_ns})


def _diagnose(inquiry: Inquiry) -> Finding | None:
    if inquiry.draw.by_ns <= _INSTANT_NS:
        return _race(inquiry)
    stopped = inquiry.remedied(ClocksStopped(inquiry.fault))
    finding = _expired_lease(inquiry, stopped) or _split_brain(inquiry) or _stale_reply(inquiry) or _timeout(inquiry)
    return finding or (_race(inquiry) if inquiry.fails(stopped) else None)


def _race(inquiry: Inquiry) -> Finding | None:
    """Late bytes only hold their process up, if a pause makes everyone do the very same work and breaks that check."""
    if inquiry.draw.kind == PAUSE.name:
        return diagnose_race(inquiry)
    work = _work(inquiry.failing)
    nearest = [point for place, point in inquiry.own if place >= inquiry.place and PAUSE.name in point.kinds]
    for point in nearest[:_NEAREST]:
        paused = inquiry.swapped(point.draw(PAUSE.name, {"by_ns": inquiry.draw.by_ns}))
        if paused and _work(paused.failing) == work and (finding := diagnose_race(paused)):
            shown = f"A pause before {doing(point)} does the same damage."
            return finding._replace(evidence=f"{shown} {finding.evidence}")
    return None


def _work(world: RunFacts) -> Counter[tuple[object, ...]]:
    tally = Tally(world)
    return Counter(point.name for point in tally.done if name_of(point) not in tally.polled)


def _expired_lease(inquiry: Inquiry, stopped: RunFacts) -> Finding | None:
    """Only because time passes does a rival do this process's sort of work."""
    anyway = {point[:4] for point in inquiry.meanwhile_in(stopped)}
    rival = next((point for point in _rival_work(inquiry, inquiry.meanwhile) if point[:4] not in anyway), None)
    if rival is None or not inquiry.passes(stopped) or not _goes_on(inquiry, rival):
        return None
    evidence = f"{rival.process} starts {doing(rival)} while {inquiry.point.process} is held up, and both go on."
    # Between peers, what runs out is the wait for a heartbeat, and not a lease that a third party keeps.
    cause = "split_brain" if rival.process in _hearers(inquiry) else "two_lease_owners"
    if cause == "two_lease_owners" and not _holds_what_is_sought(inquiry, rival):
        return None
    return Finding(cause, rival, f"{evidence} With the clocks stopped meanwhile, the world passes.")


def _holds_what_is_sought(inquiry: Inquiry, rival: Point) -> bool:
    """A rival goes for something that this process has taken. If not, its work may just have come due."""
    taken = [point for _, point in inquiry.done if lasts(point)]
    resources, sorts = set(map(resource_of, taken)), set(map(sort_of, taken))
    tries = (point for point in inquiry.meanwhile if point.process == rival.process)
    return any(resource_of(each) in resources or sort_of(each) in sorts for each in tries)


def _split_brain(inquiry: Inquiry) -> Finding | None:
    """After a silence, a rival does work that it usually leaves to this process."""
    point, usual = inquiry.point, {(each.process, sort_of(each)) for each in inquiry.usual.trace.history}
    hearers = _hearers(inquiry)
    rivals = (
        each
        for each in _rival_work(inquiry, inquiry.afterwards)
        if (each.process, sort_of(each)) not in usual and each.time_ns > point.time_ns
        if inquiry.draw.kind == PARTITION.name or each.process in hearers
    )
    rival = next(rivals, None)
    if rival is None or CRASH.name not in point.kinds or not _goes_on(inquiry, rival):
        return None
    if not inquiry.cured_by(GoneForGood(point)):
        return None
    evidence = f"{rival.process} takes over {doing(rival)}, and {point.process} carries on too."
    return Finding("split_brain", rival, f"{evidence} If {point.process} is really dead, the world passes.")


def _hearers(inquiry: Inquiry) -> set[str | None]:
    """Return the processes that this one sends to, over a socket or through a stream."""
    streams = {point.target for _, point in inquiry.own if point.op == APPEND.name}
    deliveries = (point for point in inquiry.usual.trace.history if point.row is not None)
    subscribers = {point.process for point in deliveries if point.target in streams}
    return subscribers | {point.target for _, point in inquiry.own if point.op == SEND.name}


def _rival_work(inquiry: Inquiry, points: list[Point]) -> list[Point]:
    own = {sort_of(point) for _, point in inquiry.own if lasts(point)}
    return [each for each in points if each.process != inquiry.point.process and sort_of(each) in own]


def _goes_on(inquiry: Inquiry, rival: Point) -> bool:
    """Whether the process still acts once its rival has."""
    if inquiry.end_ns >= rival.time_ns:
        return True
    return any(each.process == inquiry.point.process and each.time_ns >= rival.time_ns for each in inquiry.afterwards)


def _requests(inquiry: Inquiry) -> list[Point]:
    """Return the requests that the fault may hold up: the process's own latest, and others' to it."""
    points, process = inquiry.failing.trace.history, inquiry.point.process
    asked = [each for each in points[: inquiry.place + 1] if LOST_ACK.name in each.kinds]
    own = [each for each in asked if each.process == process][-1:]
    waiting = [each for each in inquiry.meanwhile if LOST_ACK.name in each.kinds and each.target == process][:1]
    return [*own, *[each for each in asked if each.target == process][-1:], *waiting]


def _stale_reply(inquiry: Inquiry) -> Finding | None:
    """A client gives up on a request, and asks something else on the same connection."""
    points = inquiry.failing.trace.history
    for request in _requests(inquiry):
        later = points[points.index(request) + 1 :]
        ways = (each for each in later if (each.process, each.target) == (request.process, request.target))
        following = next((each for each in ways if each.op == CONNECT.name or LOST_ACK.name in each.kinds), None)
        is_connected = any(each.op == CONNECT.name and each.process == request.process for each in points)
        if not is_connected or following is None or following.op == CONNECT.name:
            continue
        if following.time_ns == request.time_ns or REJECT.name not in following.kinds:
            continue
        longer = _lasting(inquiry.draw, inquiry.draw.by_ns + _INSTANT_NS)
        times = {each.address: each.time_ns for each in inquiry.instead(longer).trace.history}
        if (
            times.get(following.address) == following.time_ns  # so it did not wait for the reply
            and inquiry.passes(inquiry.instead(request.draw(LOST_ACK.name, {})))
            and inquiry.passes(inquiry.instead(inquiry.draw, following.draw(REJECT.name, {})))
        ):
            evidence = f"{request.process} gives up on {doing(request)}, and uses that connection again."
            return Finding("stale_reply", request, f"{evidence} If it is broken first, the world passes.")
    return None


def _timeout(inquiry: Inquiry) -> Finding | None:
    """A wait that runs out is an error. If a plain error does the very same damage, diagnose that."""
    damage = _damage(inquiry, inquiry.failing)
    if not any(damage):
        return None
    draws = [request.draw(LOST_ACK.name, {}) for request in _requests(inquiry)]
    if inquiry.draw.kind == PARTITION.name and REJECT.name in inquiry.point.kinds:
        draws.append(inquiry.point.draw(REJECT.name, {}))
    for draw in draws:
        simpler = inquiry.swapped(draw)
        if simpler is None or _damage(inquiry, simpler.failing) != damage:
            continue
        if _has_stopped_waiting(inquiry, simpler.point) and (finding := diagnose_interruption(simpler)):
            shown = f"An error on {doing(simpler.point)} does the same damage."
            return finding._replace(evidence=f"{shown} {finding.evidence}")
    return None


def _has_stopped_waiting(inquiry: Inquiry, request: Point) -> bool:
    """A pause causes no error in the paused process, and in a caller only if that calls again by itself."""
    if inquiry.draw.kind != PAUSE.name:
        return True
    again = [each for each in inquiry.afterwards if each[:4] == request[:4] and each.nth > request.nth]
    return request.process != inquiry.point.process and bool(again) and not reads(request)


def _damage(inquiry: Inquiry, world: RunFacts) -> tuple[set[Name], set[Name]]:
    comparison = Comparison(world, [inquiry.usual])
    missing, repeated = (
        {name_of(each) for each in points if each.event != "TLS handshake"}
        for points in (comparison.missing, comparison.repeated)
    )
    return missing, repeated
