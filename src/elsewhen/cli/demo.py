"""`elsewhen demo`: find and shrink a bug in a system that ships with elsewhen, and carry it to another."""

from __future__ import annotations

import argparse
import textwrap

import attrs

from elsewhen.cli import postcondition_forms
from elsewhen.cli.console import say
from elsewhen.cli.running import search
from elsewhen.genome.challenges.api import challenge
from elsewhen.genome.extraction import extract
from elsewhen.report.sentences import duration_words
from elsewhen.report.story import Repeating, tell
from elsewhen.scenario.loading import load_scenario
from elsewhen.scenario.samples import sample_path
from elsewhen.search.results.reports import INTERRUPTED, Failure, Report
from elsewhen.world.replay import replay
from elsewhen.world.setup import Subject
from elsewhen_invariants import Outcome
from elsewhen_spi import InputError

_WIDTH = 100


class _WentWrong(Exception):
    """A step did not show what the demo says that it shows."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    add("--service", action="store_true", help="search a real HTTP service instead of a scenario")
    add("--scenario", choices=postcondition_forms.DEMO_SCENARIOS, help="check postconditions instead, as verify does")
    parser.add_argument("--json", action="store_true", help="with --scenario: print the report instead of text")


def run(arguments: argparse.Namespace) -> int:
    if arguments.scenario is not None:
        return postcondition_forms.run_demo(arguments.scenario, as_json=arguments.json)
    if arguments.json:
        raise InputError("--json goes with --scenario; for a search as JSON, use explore")
    try:
        (_service_demo if arguments.service else _scenario_demo)()
    except _WentWrong as wrong:
        say(f"\nFAIL: the demo expected {wrong}")
        return 1
    _narrate("Try it on code: `elsewhen init --test` writes a pytest file with a bug to find.")
    return 0


def _scenario_demo() -> None:
    subject = load_scenario(sample_path("cold_chain"))
    failure = _find(
        subject,
        "A vaccine depot destroys a batch if two probes say that it got warm. One of the two readings was false,"
        " and is withdrawn two minutes before the pharmacist decides. With no fault, all is well. What if messages"
        " are late?",
    )
    _replay(subject, failure)
    _carry_over(subject, failure)


def _service_demo() -> None:
    from elsewhen.samples.service import service_subject

    subject = service_subject()
    failure = _find(
        subject,
        "A FastAPI service calls out the fire brigade on two reports of smoke. One of them was only steam, and is"
        " withdrawn a minute before the decision. With no fault, all is well. What if requests are late?",
    )
    _replay(subject, failure)
    _narrate("The same search of the repaired service:")
    report = _search(service_subject(immune=True))
    say(tell(report))
    _expect(report.ok, "the repaired service to pass")


def _find(subject: Subject, setting: str) -> Failure:
    _narrate(setting, first=True)
    report = _search(subject)
    say(tell(report, repeating=Repeating(pin=False)))
    _expect(bool(report.failures) and len(report.failures[0].draws) == 1, "one late message to break it")
    return report.failures[0]


def _replay(subject: Subject, failure: Failure) -> None:
    _narrate("That one fault is the whole failure. It replays exactly, and it was cut to the least delay that fails:")
    (draw,) = failure.draws
    again = replay(subject, [draw], failure.seed)
    sooner = replay(subject, [attrs.evolve(draw, params={"by_ns": draw.by_ns - 1})], failure.seed)
    for run in (again, sooner):
        say(f"{run.outcome}: {duration_words(run.draws[0].by_ns)} late (digest {run.digest[:12]})")
    same = failure.run is not None and again.digest == failure.run.digest
    _expect(same and again.outcome is Outcome.FAIL, "the replay to fail with the same digest")
    _expect(sooner.ok, "a nanosecond less to pass")


def _carry_over(subject: Subject, failure: Failure) -> None:
    _narrate("The fault names a probe and a pharmacy. Its genome says the same cause with no names at all:")
    genome = extract(subject, failure)
    say(f"{genome.id}: {genome}")
    _narrate(
        "So it can challenge a system that shares nothing with the depot: a bank that freezes a card after three risky"
        " charges. As a control, the same bank with a safer rule must have what the genome needs, and yet hold."
    )
    bank, control = (load_scenario(sample_path(name)) for name in ("card_fraud", "card_fraud_immune"))
    result = challenge(genome, bank, [control])
    say("\n".join(result.findings()))
    _expect(result.ok, "the bank to have the bug, and the control not to")


def _search(subject: Subject) -> Report:
    report = search(subject, {"faults": ["delay"], "max_failures": 1, "budget": 200})
    if INTERRUPTED in report.causes:
        raise KeyboardInterrupt
    return report


def _narrate(text: str, *, first: bool = False) -> None:
    print(("" if first else "\n") + textwrap.fill(text, _WIDTH, initial_indent="# ", subsequent_indent="# ") + "\n")


def _expect(held: bool, what: str) -> None:
    if not held:
        raise _WentWrong(what)
