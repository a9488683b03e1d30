"""Diagnoses each failure that a search finds in each subject, and scans it. It exits 1 on a wrong name or a miss."""

import argparse
import sys

import elsewhen as ew
from bench.corpus import CORPUS
from bench.diagnoses import held_out, independent, practice, twins
from bench.diagnoses.cases import Case
from elsewhen.genome.catalogue import PARTICULAR
from elsewhen.genome.diagnosis.api import diagnose
from elsewhen.report.muting import muted

GENERAL_NAMES = {
    "double_charge": {"double_charge", "double_charge_by_reject"},
    **{name: {general} for name, general in PARTICULAR.items() if general},
}
"""What is true of a bug of the corpus, where that is not just its own name."""

BATCHES = {
    "corpus": [Case(bug.name, bug.buggy, GENERAL_NAMES.get(bug.name, {bug.name}), list(bug.faults)) for bug in CORPUS],
    "practice": practice.BATCH,
    "held_out": held_out.BATCH,
    "independent": independent.BATCH,
    "twins": twins.BATCH,
}


def measure(label, cases, arguments):
    named = wrong = told = failures = missed = 0
    for case in cases:
        with muted():
            report = ew.explore(case.subject, case.faults, budget=arguments.budget)
            diagnoses = [diagnose(failure) for failure in report.failures]
            scan = ew.scan(case.subject, faults=case.faults, budget=10) if arguments.scan else None
        names = [each and each.name for each in diagnoses]
        scanned = [] if scan is None else [PARTICULAR.get(entry.name, entry.name) for entry in scan.found]
        false = sorted({*names, *scanned} - case.right - {None})
        is_missed = (
            scan is not None and scan.outcome != "FAIL" and any(len(each.draws) == 1 for each in report.failures)
        )
        named, wrong, missed = named + any(names[:1]), wrong + bool(false), missed + is_missed
        told, failures = told + sum(map(bool, names)), failures + len(names)
        remarks = [f"WRONG: {name}" for name in false] + ["MISSED BY SCAN"] * is_missed
        print(f"  {case.name}: {', '.join(name or '-' for name in names) or report.summary}", *remarks, sep="; ")
        for failure, diagnosis in zip(report.failures, diagnoses, strict=True) if arguments.verbose else ():
            print(f"      {failure.pin}", *(diagnosis.lines()[1:] if diagnosis else ()), sep="\n      ")
    print(
        f"{label}: the story names {named} of {len(cases)} subjects; {told} of {failures} failures have a diagnosis;"
        f" {wrong} subjects get a wrong one" + f"; scan misses {missed}" * arguments.scan,
        flush=True,
    )
    return wrong + missed


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.diagnoses", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="only these batches or subjects (default: all)")
    parser.add_argument("--budget", type=int, default=1000, help="worlds for each search (default: 1000)")
    parser.add_argument("--scan", action="store_true", help="also scan each subject, with a budget of 10")
    parser.add_argument("--verbose", action="store_true", help="show each failure, with its evidence and advice")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - {*BATCHES, *(case.name for batch in BATCHES.values() for case in batch)}:
        parser.error(f"no such batch or subject: {', '.join(sorted(unknown))}")
    troubles = 0
    for label, batch in BATCHES.items():
        if cases := [case for case in batch if not arguments.names or {label, case.name} & {*arguments.names}]:
            troubles += measure(label, cases, arguments)
    return 1 if troubles else 0


if __name__ == "__main__":
    sys.exit(main())
