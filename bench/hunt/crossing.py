"""Tries the genome of each finding on the other packages' subjects: `python -m bench.hunt.crossing`.

A case meets only the genomes whose faults it is held to. The exit code is 1 if one breaks a case that has no finding.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import elsewhen as ew
from bench.hunt.cases import CASES, draws_of
from bench.pinned.releases import ROOT, environment_with
from elsewhen.report.muting import muted
from elsewhen.search.results.reports import failure_in


def extract(name: str, folder: Path) -> bool:
    subject = CASES[name].load()
    with muted():
        genome = ew.extract(subject, failure_in(ew.replay(subject, *ew.load_draws(draws_of(name)))))
    ew.save_genome(folder / f"{name}.json", genome)
    print(f"{name}: {genome.id}, {genome}", flush=True)
    return True


def cross(name: str, folder: Path, budget: int) -> bool:
    case, is_clean = CASES[name], True
    sources: dict[ew.Genome, list[str]] = {}
    for path in sorted(folder.glob("*.json")):
        if CASES[path.stem].package != case.package:
            sources.setdefault(ew.load_genome(path), []).append(path.stem)
    for genome, origins in sources.items():
        if case.faults is None or all({*step.kinds} & {*case.faults} for step in genome.mechanism):
            with muted():
                result = ew.challenge(genome, case.load(), budget=budget)
            failures = [each for each in (result.failure, *result.other_failures) if each]
            tried = f"{result.bindings} bindings" + " of more" * result.bounded
            print(f"{name}, from {', '.join(origins)}: {result.outcome} in {tried}", flush=True)
            print(*(f"  {each.pin}\n" for each in failures), sep="", end="", flush=True)
            is_clean &= not failures
    return is_clean or draws_of(name).exists()


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.hunt.crossing", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help="try the genomes only on these (default: all)")
    parser.add_argument("--budget", type=int, default=20, help="worlds for each genome on each case (default: 20)")
    parser.add_argument("--keep", type=Path, help="keep the releases and genomes in this folder, or find them there")
    parser.add_argument("--here", choices=("extract", "cross"), help=argparse.SUPPRESS)
    arguments = parser.parse_args(argv)
    if unknown := [name for name in arguments.cases if name not in CASES]:
        parser.error(f"no such case: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = (arguments.keep or Path(scratch)).resolve()
        genomes = folder / "genomes"
        genomes.mkdir(parents=True, exist_ok=True)
        if arguments.here:
            (name,) = arguments.cases
            is_done = extract(name, genomes) if arguments.here == "extract" else cross(name, genomes, arguments.budget)
            return 0 if is_done else 1
        findings = [name for name in CASES if draws_of(name).exists() and not (genomes / f"{name}.json").exists()]
        jobs = [("extract", name) for name in findings] + [("cross", name) for name in arguments.cases or CASES]
        shared = [sys.executable, "-m", "bench.hunt.crossing", "--keep", str(folder), "--budget", str(arguments.budget)]
        codes = [
            subprocess.call(
                [*shared, "--here", step, name], cwd=ROOT, env=environment_with(CASES[name].requirements, folder)
            )
            for step, name in jobs
        ]
    return 1 if any(codes) else 0


if __name__ == "__main__":
    sys.exit(main())
