"""The known failures that ship with elsewhen. `python -m bench.genome_catalogue` writes their files."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import Any, NamedTuple

from elsewhen.genome.diagnosis.causes import CAUSES
from elsewhen.genome.formats import read_genome
from elsewhen.genome.model import Genome
from elsewhen_files.documents import load_document

FOLDER = Path(__file__).with_name("known")

PARTICULAR = {
    "version_hole": "dropped_on_error",
    "read_below_quorum": "dropped_on_error",
    "forgotten_void": "forgotten_follow_up",
    "old_webhook_wins": "out_of_order",
    "job_outruns_replica": "stale_read",
    "early_switch_to_live": "race_condition",
    "writes_race_checkpoint": None,
    "zombie_row": None,
}
"""The entries that are named after one bug, each with that bug's diagnosis."""


class KnownFailure(NamedTuple):
    """An entry of the catalogue."""

    name: str
    """Its name, such as `double_charge`."""
    genome: Genome
    """The genome that looks for it."""
    fix: str
    """The usual fix."""

    @property
    def meaning(self) -> str:
        """Its cause in a sentence, or for an entry that no diagnosis names, its genome's."""
        return CAUSES[self.name].meaning if self.name in CAUSES else str(self.genome)


@functools.cache
def known_failures() -> tuple[KnownFailure, ...]:
    """Return the catalogue, the shortest mechanisms first."""
    roots = {path.stem: load_document(path).root for path in sorted(FOLDER.glob("*.json"))}
    entries = (KnownFailure(name, read_genome(root), root.find("x-fix").as_text()) for name, root in roots.items())
    return tuple(sorted(entries, key=lambda entry: len(entry.genome.mechanism)))


def entry_json(entry: KnownFailure) -> dict[str, Any]:
    names = {"name": entry.name, "id": entry.genome.id}
    return names | {"sentence": str(entry.genome), "meaning": entry.meaning, "fix": entry.fix}
