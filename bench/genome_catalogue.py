"""Writes the catalogue that ships in the package, by extraction from the corpus: `python -m bench.genome_catalogue`."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import attrs

import elsewhen as ew
from bench.corpus import Bug
from bench.genome_sources import sources
from elsewhen.genome.catalogue import FOLDER
from elsewhen.genome.formats import as_text, genome_json
from elsewhen.search.results.reports import failure_in
from elsewhen_files.output import write_atomically


def genome_of(bug: Bug) -> ew.Genome:
    """Extract from the known draws as they are, so that tuning the search cannot change the catalogue."""
    failure = failure_in(ew.replay(bug.buggy, bug.draws))
    if failure is None:
        raise SystemExit(f"the known draws of {bug.name} no longer fail")
    genome = ew.extract(bug.buggy, failure)
    return attrs.evolve(genome, origin=attrs.evolve(genome.origin, subject=bug.name))


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.genome_catalogue", description=__doc__)
    parser.add_argument("--out", type=Path, default=FOLDER, help="the folder to write to (default: the package's)")
    folder = parser.parse_args(argv).out
    for source in sources():
        genome = genome_of(source)
        write_atomically(folder / f"{source.name}.json", as_text(genome_json(genome) | {"x-fix": source.fix}))
        print(f"{genome.id}  {source.name}: {genome}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
