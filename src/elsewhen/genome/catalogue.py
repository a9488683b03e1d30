"""The known failures that ship with elsewhen. `python -m bench.genome_catalogue` writes their files."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import NamedTuple

from elsewhen.genome.describing import describe
from elsewhen.genome.files import read_genome
from elsewhen.genome.genomes import Genome
from elsewhen.genome.harms import Damage
from elsewhen.genome.surveys import Survey, work_at
from elsewhen.search.reports import Failure
from elsewhen.world.run import Run
from elsewhen.world.runner import session
from elsewhen_files.documents import load_document
from elsewhen_stores.faults.kinds import KINDS

FOLDER = Path(__file__).with_name("known")


class KnownFailure(NamedTuple):
    name: str
    genome: Genome
    fix: str
    """The usual fix."""


@functools.cache
def known_failures() -> tuple[KnownFailure, ...]:
    """Return the catalogue, the shortest mechanisms first."""
    roots = {path.stem: load_document(path).root for path in sorted(FOLDER.glob("*.json"))}
    entries = (KnownFailure(name, read_genome(root), root.find("x-fix").as_text()) for name, root in roots.items())
    return tuple(sorted(entries, key=lambda entry: len(entry.genome.mechanism)))


def recognise(failure: Failure, calm: Run) -> KnownFailure | None:
    """Return the entry with the same genome as a shrunk failure. It reads the two worlds, and runs no other."""
    if failure.run is None or not failure.draws:
        return None
    usual, failing = Survey(calm), Survey(failure.run)
    verdict = next(each for each in failing.failures.values() if each.invariant == failure.invariant)
    readings = [failing.work_beyond(usual)]
    if any(KINDS[draw.kind].interrupts for draw in failure.draws):
        # Only another world could show whether a repeated append is bookkeeping, so both readings must agree.
        struck = {work_at(firing.point) for firing in failing.trace.firings}
        readings.append({work for work in readings[0] if work.is_call or work in struck})
    with session():
        genomes = {describe(Damage(usual, failing, repeated), verdict) for repeated in readings}
    return next((entry for entry in known_failures() if genomes == {entry.genome}), None)
