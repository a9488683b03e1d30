"""The worlds of a page, as the JSON that its script draws.

No number from a world goes in as a number, since a browser would round it: times and payloads are text.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from elsewhen.report.answers import answer_fields, answer_words
from elsewhen.report.details import is_stale, is_warning, log_text
from elsewhen.report.fields import differing_fields, fields_words
from elsewhen.report.page.alignment import Row, aligned, moved
from elsewhen.report.page.cases import Case, Timeline
from elsewhen.report.page.markup import visible
from elsewhen.report.sentences import source_words
from elsewhen.report.timeline import Moment
from elsewhen.search.results.reports import counted
from elsewhen.world.core.details import FileRead, Logged, StoreRead
from elsewhen.world.core.sites import Site
from elsewhen_invariants.reading.journal import Acknowledged, Decided, Delivery, Spawned, Subscribed, entries
from elsewhen_spi.canonical import encode
from elsewhen_spi.values import as_record
from elsewhen_stores.faults.kinds import KINDS, Action

MOST_EVENTS = 50_000
"""In one world. Past it, only the events that explain the failure are kept."""
MOST_CHARACTERS = 2_000
"""In one payload."""

_TRUTH, _OUTSIDE = 0, 1
_SHARED_MARKS = {"statement": "call", "request": "message"}
_FAULT_MARKS = {Action.KILL: "crash", Action.HOLD: "pause"}


class PageData:
    def __init__(self, cases: Sequence[Case]) -> None:
        self._lanes: dict[str, int] = {}
        self._worlds: list[dict[str, Any]] = []
        self._calm_places: dict[Timeline, int] = {}
        self._cases = list(map(self._case, cases))

    def to_json(self) -> dict[str, Any]:
        lanes = ["truth", "(outside)", *map(visible, self._lanes)]
        return {"lanes": lanes, "worlds": self._worlds, "cases": self._cases}

    def _case(self, case: Case) -> dict[str, Any] | None:
        if case.world is None or not case.world.woven:
            return None
        keys = {each.moment.record.position: each.again for each in case.highlights}
        for claim in case.claims:
            if claim.name in ("extra", "changed"):
                keys.setdefault(claim.moment.record.position, False)
        shown = _kept(case.world.woven, keys)
        title = "Failing world" if case.failure else "Faulted world" if case.world.run.draws else "Calm world"
        place = self._add_world(title, case.world, shown, keys, case.witnessed)
        if case.calm is None:
            rows = [([at], True) for at in range(len(shown))]
            return {"worlds": [place], "rows": rows, "missed": [], "remarks": _remarks(case, [shown], [])}
        calm = case.calm.woven[:MOST_EVENTS]
        if case.calm not in self._calm_places:  # every case shares it
            self._calm_places[case.calm] = self._add_world("Calm world", case.calm, calm, {}, ())
        pairs, claimed = list(aligned(calm, shown, case.changes)), {claim.moment for claim in case.claims}
        return {
            "worlds": [self._calm_places[case.calm], place],
            "rows": [(row[:2], row.alike) for row in pairs],
            "missed": [at for at, moment in enumerate(calm) if moment in claimed],
            "remarks": _remarks(case, [calm, shown], pairs),
        }

    def _add_world(
        self, title: str, world: Timeline, shown: Sequence[Moment], keys: dict[int, bool], lit: Collection[int]
    ) -> int:
        follows: dict[int, list[str]] = {}
        acknowledged = {(told.stream, told.version) for told in entries(world.run.store, Acknowledged)}
        starts: Iterator[Spawned | Subscribed] = entries(world.run.store, Spawned, Subscribed)
        for entry in starts:
            streams = follows.setdefault(self._lane(entry.process), [])
            streams += [visible(entry.stream)] if isinstance(entry, Subscribed) else []
        events = list(map(self._event, shown))
        for moment, event in zip(shown, events, strict=True):
            position = moment.record.position
            flags = {"key": position in keys, "again": keys.get(position), "witness": position in lit}
            flags["told"] = (moment.record.stream, moment.record.version) in acknowledged
            event |= {name: True for name, holds in flags.items() if holds}
        _link_receipts(shown, events)
        _end_spans(shown, events)
        whole = min(len(shown), MOST_EVENTS)
        self._worlds.append(
            {"title": title, "outcome": world.run.outcome, "events": events, "follows": follows, "whole": whole}
        )
        return len(self._worlds) - 1

    def _event(self, moment: Moment) -> dict[str, Any]:
        record, lane = moment.record, self._lane(moment.process)
        facts = {name: _limited(text) for name, text in _facts(moment).items() if text and text not in ("{}", "[]")}
        words = visible(moment.words + answer_words(moment.answer))
        event = {"mark": _mark(moment), "lane": lane, "ns": str(record.time_ns), "words": words}
        if moment.strand is not None:
            event["strand"] = visible(moment.strand)
        if moment.sort == "append":
            event |= {"lane": _TRUTH, "version": record.version} | ({"writer": lane} if moment.process else {})
        elif isinstance(read := moment.detail, StoreRead) and read.stream is not None:
            if read.returned.size or read.missed.size:  # so `after` is a version that exists, and no huge number
                event["read"] = visible(read.stream), read.after, read.returned.size, read.missed.size
        elif is_warning(moment):
            event["warning"] = True
        elif moment.sort == "receive":
            event |= {name: True for name in ("copy", "corrupted") if getattr(Delivery(record), name)}
        return event | {"facts": facts}

    def _lane(self, process: str | None) -> int:
        return _OUTSIDE if process is None else self._lanes.setdefault(process, len(self._lanes) + 2)


def _remarks(case: Case, worlds: Sequence[Sequence[Moment]], rows: Sequence[Row]) -> list[dict[int, dict[str, Any]]]:
    """For each world, by place, what is said of an event only beside this other world."""
    fields = dict(case.distinctions)
    for pair in case.changes.items():
        for moment, differing in zip(pair, differing_fields(pair), strict=True):
            if not all(moment.shows(name, text) for name, text in differing.items()):
                fields[moment] = f" [{fields_words(differing)}]"
    remarks: list[dict[int, dict[str, Any]]] = [
        {at: {"fields": visible(fields[moment])} for at, moment in enumerate(world) if moment in fields}
        for world in worlds
    ]
    for places in moved(worlds[0], worlds[-1], rows):
        for side, at in enumerate(places):
            remarks[side].setdefault(at, {})["twin"] = places[1 - side]
    return remarks


def _kept(moments: Sequence[Moment], keys: Collection[int]) -> list[Moment]:
    later = (each for each in moments[MOST_EVENTS:] if each.record.position in keys or each.sort == "fault")
    return [*moments[:MOST_EVENTS], *later]


def _mark(moment: Moment) -> str:
    record = moment.record
    if moment.sort == "fault":
        return _FAULT_MARKS.get(KINDS[record.kind].action, "fault")
    if moment.sort == "life":
        return "restart" if record.kind == "Restarted" else "crash"
    if moment.sort == "decide" and Decided(record).is_wrong:
        return "wrong"
    if is_stale(moment):
        return "stale"
    return _SHARED_MARKS.get(moment.sort, moment.sort)


def _facts(moment: Moment) -> dict[str, str]:
    record = moment.record
    if moment.firing is not None:
        site = moment.firing.site
        return {"draw": repr(moment.firing.draw), "source": "" if site is None else source_words(site)}
    if moment.detail is not None:
        return _detail_facts(moment.detail)
    if moment.sort == "decide":
        made = Decided(record)
        shown = {"actor": made.actor, "chose": made.option, "truth gives": made.truth_option, "witness": made.witness}
        return {"id": record.id} | {name: encode(value) for name, value in shown.items()}
    if moment.answer is not None and moment.answer.size is not None:
        returned = (f"{name}={text}" for name, text in answer_fields(moment.answer).items())
        return {"returned": ", ".join(returned)}
    stream, meta = record.stream, record.meta_json
    if moment.sort == "receive":
        stream, meta = Delivery(record).stream, encode(Delivery(record).meta)
    return {"id": record.id, "stream": stream, "payload": record.payload_json, "meta": meta}


def _detail_facts(detail: Logged | StoreRead | FileRead) -> dict[str, str]:
    if isinstance(detail, Logged):
        source = str(Site(detail.file, detail.line))
        return {"logger": detail.logger, "level": detail.level_name, "text": log_text(detail), "source": source}
    if isinstance(detail, FileRead):
        return {"file": detail.path}
    facts = {"returned": counted(detail.returned.size, "record")}
    for name, rows in (("newest returned", detail.returned), ("newest missed", detail.missed)):
        if rows.newest is not None:
            newest = as_record(rows.newest)
            facts |= {"missed": counted(rows.size, "record")} if rows is detail.missed else {}
            facts[name] = f"{newest.id} {newest.kind} {newest.payload_json}"
    return facts


def _limited(text: str) -> str:
    rest = len(text) - MOST_CHARACTERS
    return visible(text if rest <= 0 else f"{text[:MOST_CHARACTERS]}… and {rest:,} more characters, left out")


def _link_receipts(moments: Sequence[Moment], events: Sequence[dict[str, Any]]) -> None:
    """Give each receipt the place of its record of truth. Ids need not be unique, so they would not do."""
    places = {}
    for at, (moment, event) in enumerate(zip(moments, events, strict=True)):
        record = moment.record
        if moment.sort == "append":
            places[record.stream, record.version] = at
        elif moment.sort == "receive" and (sent := (Delivery(record).stream, Delivery(record).version)) in places:
            event["source"] = places[sent]


def _end_spans(moments: Sequence[Moment], events: Sequence[dict[str, Any]]) -> None:
    """Give each crash and pause the place of its process's first moment afterwards, or None if there is none."""
    unended: dict[str | None, list[tuple[int, dict[str, Any]]]] = {}
    for at, (moment, event) in enumerate(zip(moments, events, strict=True)):
        now_ns, spans = moment.record.time_ns, unended.get(moment.process, [])
        for end_ns, span in spans:
            if end_ns <= now_ns:
                span["until"] = at
        unended[moment.process] = spans = [each for each in spans if each[0] > now_ns]
        if event["mark"] in ("crash", "pause"):
            event["until"] = None
            lasts_ns = moment.firing.draw.by_ns if moment.firing and event["mark"] == "pause" else 0
            spans.append((now_ns + lasts_ns, event))
