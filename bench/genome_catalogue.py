"""Writes the catalogue that ships in the package, by extraction from the corpus: `python -m bench.genome_catalogue`."""

import argparse
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import attrs

import elsewhen as ew
from bench.corpus import CORPUS, Bug
from bench.corpus.bug import Subject
from elsewhen.genome.catalogue import FOLDER
from elsewhen.genome.files import as_text, genome_json
from elsewhen.scenario.samples import sample_path
from elsewhen_spi.files.output import write_atomically

# A genome fits more systems than the one that it came from, and so must its fix.
WIDER_FIXES = {"blind_retry": " For a call to another system, send an idempotency key."}


class Source(NamedTuple):
    """Where one entry of the catalogue comes from."""

    name: str
    buggy: Subject
    fixed: Subject
    search: Callable[[Subject], ew.Report]
    fix: str

    def genome(self) -> ew.Genome:
        genome = ew.extract(self.buggy, self.search(self.buggy).failures[0])
        return attrs.evolve(genome, origin=attrs.evolve(genome.origin, subject=self.name))


def sources() -> Iterator[Source]:
    for bug in CORPUS:
        fix = bug.fix + WIDER_FIXES.get(bug.name, "")
        yield Source(bug.name, bug.buggy, bug.fixed, partial(ew.minimize, draws=bug.draws), fix)
        for kind in other_triggers(bug):
            yield Source(f"{bug.name}_by_{kind}", bug.buggy, bug.fixed, partial(ew.explore, faults=[kind]), fix)
    buggy, fixed = (ew.load_scenario(sample_path(name)) for name in ("card_fraud", "card_fraud_immune"))
    fix = "Give a report time to be corrected before it counts, or ask for a second, independent sign."
    yield Source("late_correction", buggy, fixed, partial(ew.explore, faults=["delay"]), fix)


def other_triggers(bug: Bug) -> list[str]:
    """The kinds that show a one-fault bug as well as its known draw does."""
    return [kind for kind in bug.faults if bug.fewest == 1 and kind != bug.draws[0].kind]


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.genome_catalogue", description=__doc__)
    parser.add_argument("--out", type=Path, default=FOLDER, help="the folder to write to (default: the package's)")
    folder = parser.parse_args(argv).out
    for source in sources():
        genome = source.genome()
        write_atomically(folder / f"{source.name}.json", as_text(genome_json(genome) | {"x-fix": source.fix}))
        print(f"{genome.id}  {source.name}: {genome}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
