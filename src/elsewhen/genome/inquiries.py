"""What a decision depends on, and which messages correct that, found by asking its rule about altered views."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TypeAlias

from elsewhen.genome.references import Reference, References, edited, extremes, restated
from elsewhen.world.core.trace import Decision
from elsewhen.world.events.decisions import plain, stamped
from elsewhen_spi import Record
from elsewhen_spi.canonical import encode

View: TypeAlias = Sequence[Record]

_CLONES, _MOST_CLONED, _MOST_PEERS = 4, 4, 3


class Inquiry:
    def __init__(self, decision: Decision, missed: Record | None = None) -> None:
        """`missed` is a message to put back in the view, in place of whatever arrived of it."""
        self.effort = 0
        """How many records the rule has been shown."""
        self._rule = decision.rule
        self._responds: dict[str, bool] = {}
        self.view = stamped(decision.received[: decision.known])
        if missed is not None:
            self.view = sorted([*_without(self.view, missed), missed], key=lambda each: (each.time_ns, each.position))

    def depends_on(self, kind: str) -> bool:
        """A rule that no experiment moves, such as an immune one, may depend on anything that it has received."""
        kinds = dict.fromkeys(record.kind for record in self.view)
        return kind in kinds and (self._responds_to(kind) or not any(map(self._responds_to, kinds)))

    def is_corrected_by(self, message: Record) -> bool:
        references = self._references.of(message)
        if not references:
            return False
        decisive = self._differ([self.view, _without(self.view, message)])
        return any(self._corrects(message, reference, decisive) for reference in references)

    def _corrects(self, message: Record, reference: Reference, decisive: bool) -> bool:
        earlier = reference.earlier
        restates = bool(restated(message, earlier))
        if not (self._counts_alone(message, reference) if decisive else self.depends_on(earlier.kind)):
            return False
        if reference.by == "place" and decisive:
            # A place is easily shared by chance, so the message must undo the earlier one: both are as good as neither.
            return not self._differ([self.view, _without(_without(self.view, message), earlier)])
        if message.kind == earlier.kind and reference.by == "key":
            # A second reading of one sensor corrects the first only if it replaces it, and does not add to it.
            return restates and not self._counts_beside(message, reference)
        # A message that changes nothing, about one that still matters, is a remark on it.
        return decisive or restates or not self._differ([self.view, _without(self.view, earlier)])

    def _counts_alone(self, message: Record, reference: Reference) -> bool:
        """Whether the earlier message can sway the rule by itself. One that awaits an acknowledgement cannot."""
        return self._differ(self._variations(_without(self.view, message), message, reference))

    def _counts_beside(self, message: Record, reference: Reference) -> bool:
        """Whether it can still sway the rule. Peers are left out by turns, since enough of them may settle it."""
        pair = (message.position, reference.earlier.position)
        peers = [each.position for each in self.view if each.kind == message.kind and each.position not in pair]
        for kept in dict.fromkeys([len(peers), *range(min(len(peers), _MOST_PEERS))]):
            absent = set(peers[: len(peers) - kept])
            thinned = [record for record in self.view if record.position not in absent]
            for version in (message, *extremes(message, reference.keys)):
                if self._differ(self._variations(_swapped(thinned, version), message, reference)):
                    return True
        return False

    def _variations(self, view: View, message: Record, reference: Reference) -> Iterator[View]:
        """Yield a view as it is, without the earlier message, and with other values in it."""
        earlier = reference.earlier
        yield view
        yield _without(view, earlier)
        versions = extremes(earlier, reference.keys)
        if news := restated(message, earlier):
            versions.append(edited(earlier, payload=earlier.payload | news))
        for version in versions:
            yield _swapped(view, version)
            yield _swapped(view, edited(version, time_ns=message.time_ns))  # it may have left the rule's window

    def _responds_to(self, kind: str) -> bool:
        if kind not in self._responds:
            alike = [record for record in self.view if record.kind == kind]
            others = [record for record in self.view if record.kind != kind]
            self._responds[kind] = any(self._differ(self._probes(base, alike)) for base in (others, []))
        return self._responds[kind]

    def _probes(self, others: View, alike: View) -> Iterator[View]:
        """Yield views with none of a kind, with all of it, and with more of it than there ever was."""
        yield others
        extras = [[edited(record, id=f"{record.id}~{n}") for record in alike[-_MOST_CLONED:]] for n in range(_CLONES)]
        clones = [clone for each in extras for clone in each]
        for more in ([], clones, *zip(*filter(None, map(extremes, clones)), strict=False)):
            yield sorted([*others, *alike, *more], key=lambda record: (record.time_ns, record.position))

    def _differ(self, views: Iterable[View]) -> bool:
        options = set()
        for view in views:
            self.effort += len(view) + 1
            try:
                options.add(encode(plain(self._rule(list(view)))))
            except Exception:
                continue  # the rule never met this view, so its trouble with it says nothing
            if len(options) > 1:
                return True
        return False

    @cached_property
    def _references(self) -> References:
        return References(self.view)


def _without(view: View, gone: Record) -> list[Record]:
    return [record for record in view if record.position != gone.position]


def _swapped(view: View, version: Record) -> list[Record]:
    return [version if record.position == version.position else record for record in view]
