"""From a failure to its genome."""

from __future__ import annotations

import inspect
import os
import subprocess
from collections.abc import Iterable, Iterator
from hashlib import sha256

import attrs

from elsewhen.genome.attempts import Attempt
from elsewhen.genome.challenges import BUDGET
from elsewhen.genome.describing import describe, genome_of
from elsewhen.genome.genomes import Genome, Origin, WitnessShape
from elsewhen.genome.labs import Lab
from elsewhen.genome.places import name_of
from elsewhen.genome.preconditions import unmet_preconditions
from elsewhen.genome.surveys import Survey
from elsewhen.search.determinism import NotDeterministic
from elsewhen.search.mechanisms import Identity, failures_of
from elsewhen.search.reports import Failure
from elsewhen.world.core.errors import BackendDown
from elsewhen.world.run import trace_of
from elsewhen.world.runner import session
from elsewhen.world.setup import MAX_STEPS, Setup, StoreChoice, Subject, set_up, subject_name
from elsewhen_invariants import Invariant, Outcome, Verdict
from elsewhen_spi import EventStore, InputError, digest
from elsewhen_spi.canonical import encode
from elsewhen_stores.faults.draws import FaultDraw

_GIT_SECONDS = 5


def extract(
    subject: Subject,
    failure: Failure,
    *,
    invariants: Iterable[Invariant] | None = None,
    store: StoreChoice = "memory",
    max_steps: int = MAX_STEPS,
) -> Genome:
    """Say a failure's cause as structure, and check that this reproduces it on the same subject.

    The keywords are those of the search that found it.
    """
    if not isinstance(failure, Failure):
        raise InputError(f"extract needs a failure, such as report.failures[0], not {type(failure).__name__}")
    if not failure.draws:
        raise InputError("this failure needs no fault, so it has no mechanism to extract; fix the calm world first")
    if failure.invariant == "worker_killed":
        raise InputError("this failure kills the process that runs it, so its journal cannot be read")
    kinds = [draw.kind for draw in failure.draws]
    setup = set_up(subject, seed=failure.seed, invariants=invariants, store=store, max_steps=max_steps, kinds=kinds)
    commit = _commit_of(subject)
    if failure.run is not None:
        setup = attrs.evolve(setup, set_order=trace_of(failure.run).set_order)
    try:
        with session():
            return _extract(*_reproduce(setup, failure), commit)
    except (NotDeterministic, BackendDown) as error:
        raise InputError(str(error)) from None


def _reproduce(setup: Setup, failure: Failure) -> tuple[Lab, Survey, Identity]:
    """Return the failing world again, shrunk in case the failure was made by hand."""
    lab = Lab(setup)
    survey = lab.survey(failure.draws)
    judged = any(verdict.invariant == failure.invariant for verdict in survey.run.verdicts)
    if not judged and failure.run is not None and (verdict := _verdict_in(failure)) is not None:
        lab = Lab(attrs.evolve(setup, invariants=(*setup.invariants, _remembered(verdict, failure.run.digest))))
        survey = lab.survey(failure.draws)
    identity = next((each for each in survey.failures if each.invariant == failure.invariant), None)
    if identity is None:
        raise InputError(
            f"these draws do not make {subject_name(setup.subject)} fail {failure.invariant};"
            " pass the subject, invariants= and max_steps= that the search had"
        )
    if identity in lab.calm.failures:
        raise InputError(f"the calm world fails {failure.invariant} too, so the faults are not its cause")
    return lab, lab.survey(lab.shrunk(survey, identity)), identity


def _verdict_in(failure: Failure) -> Verdict | None:
    failures = {} if failure.run is None else failures_of(failure.run)
    return failures.get(Identity(failure.invariant))


def _remembered(verdict: Verdict, failing_digest: str) -> Invariant:
    """Stand in for an invariant that was not passed again. It reads only the store, so that store gets its verdict."""

    def check(store: EventStore) -> Verdict:
        return verdict if digest(store) == failing_digest else Verdict(verdict.invariant, Outcome.PASS)

    return check


def _extract(lab: Lab, failing: Survey, identity: Identity, commit: str | None) -> Genome:
    run, verdict = failing.run, failing.failures[identity]
    draws_hash = sha256(encode([draw.to_json() for draw in run.draws]).encode()).hexdigest()
    name = subject_name(lab.setup.subject)
    origin = Origin(name, run.seed, verdict.invariant, run.digest, run.draws, draws_hash, commit)
    struck = {firing.point.event for firing in failing.trace.firings if firing.point.row is not None}
    shape = WitnessShape(len(verdict.witness), len(struck.intersection(verdict.witness)))

    def is_the_same(index: int, draw: FaultDraw) -> bool:
        return draw == run.draws[index]

    def is_at_its_point(index: int, draw: FaultDraw) -> bool:
        return name_of(draw) == name_of(run.draws[index])

    for said in _ever_plainer(describe(lab.damage(failing), verdict)):
        genome = attrs.evolve(said, witness_shape=shape, origin=origin)
        if unmet_preconditions(genome, lab.calm, lab.decisions):
            continue
        if any(Attempt(genome, lab).run(BUDGET, wanted) for wanted in (is_the_same, is_at_its_point)):
            return genome
    raise InputError(f"no genome reproduces this failure on {name} itself, so none could be trusted elsewhere")


def _ever_plainer(genome: Genome) -> Iterator[Genome]:
    """Yield a genome, then without each sort of claim that an experiment may show to be a coincidence."""
    steps = genome.mechanism
    yield genome
    for claim in ("position", "timing", "relation"):
        if any(getattr(step, claim) for step in steps):
            steps = tuple(attrs.evolve(step, **{claim: None}) for step in steps)  # type: ignore[arg-type]
            yield genome_of(steps, genome.violates)


def _commit_of(subject: Subject) -> str | None:
    """Return the commit of the repository that holds a function's source, or else the current folder."""
    source = inspect.getsourcefile(subject) if inspect.isfunction(subject) else None
    command = ["git", "-C", os.path.dirname(source or "") or ".", "rev-parse", "--verify", "HEAD"]
    try:
        answer = subprocess.run(command, capture_output=True, text=True, timeout=_GIT_SECONDS, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return answer.stdout.strip()
