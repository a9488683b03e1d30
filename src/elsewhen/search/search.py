"""One search, from the calm world to the report."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

import attrs

from elsewhen.search.limits import Limits
from elsewhen.search.mechanisms import shape_of
from elsewhen.search.planning.enumeration import Enumeration, ExhaustiveProgress
from elsewhen.search.planning.settings import Settings
from elsewhen.search.planning.sizes import Sizes
from elsewhen.search.planning.strategies import Strategy
from elsewhen.search.plans import Baseline, Calm, Plan, Result, list_key
from elsewhen.search.results.determinism import (
    Auditor,
    NotDeterministic,
    RecordedRun,
    WorkerDiffers,
    check_again,
    explain,
    record_run,
    running,
)
from elsewhen.search.results.evidence import Evidence
from elsewhen.search.results.findings import Findings
from elsewhen.search.results.reports import INTERRUPTED, Bounds, Failure, Interrupted, Report
from elsewhen.search.runner import PlanRunner
from elsewhen.world.core.errors import BackendDown
from elsewhen.world.core.sightings import Sightings
from elsewhen.world.core.trace import Trace
from elsewhen.world.run import Run, trace_of
from elsewhen.world.runner import session
from elsewhen.world.set_orders import REVERSED, failing_order, reordered
from elsewhen.world.setup import ASSERTS_ARE_OFF, Setup, skips_asserts
from elsewhen_invariants import Outcome
from elsewhen_stores.faults.draws import Draws
from elsewhen_stores.faults.injector import Faults

if TYPE_CHECKING:
    from elsewhen.search.parallel import Workers

_POINT_MISSING = "a point that one run reached was missing from the next"
_LEARNING_BATCH, _LARGEST_BATCH = 32, 512
_QUIET_WORLDS = 200
"""Once it has a failure, `auto` stops after this many worlds with no new one."""


@attrs.frozen
class Hooks:
    """For the command line and the pytest plugin."""

    first: Sequence[Draws] = ()
    """Lists to try before any other. One that no longer fits the subject or the settings is harmless."""
    only_first: bool = False
    progress: Callable[[int, int], object] | None = None
    """Called after each world, and while a failure is shrunk, with the counts of worlds and failures."""
    watch: Callable[[Run], object] | None = None
    """Called with each searched world while its store is open. It keeps the search in this process."""
    needs_copies: bool = False
    """Whether to search in this process if workers cannot be forked, since new ones would lack what was set up here."""


class Search:
    def __init__(self, setup: Setup, settings: Settings) -> None:
        self._setup = setup
        self._settings = settings
        self._hooks = Hooks()
        self._limits = Limits(settings)
        self._evidence = Evidence(setup.sightings)
        self._worlds = 0
        self._undecided = 0
        self._causes: list[str] = []
        self._fatal: list[Failure] = []
        self._calm: RecordedRun | None = None
        self._findings: Findings | None = None
        self._strategy: Strategy | None = None
        self._exhaustive: ExhaustiveProgress | None = None
        self._reordered: tuple[int, Draws] | None = None
        """Another order of the subject's sets, and draws that fail in it."""

    def run(self, hooks: Hooks | None = None) -> Report:
        hooks, settings, limits = hooks or Hooks(), self._settings, Limits(self._settings)
        try:
            return self._run_in_any_order(hooks, limits)
        except WorkerDiffers as obstacle:
            cause = str(obstacle)
        limits.count_afresh()
        setup = attrs.evolve(self._setup, sightings=Sightings())
        alone = Search(setup, attrs.evolve(settings, workers=1, executor=None))
        report = alone._run_in_any_order(hooks, limits)
        return attrs.evolve(report, notes=(*report.notes, f"searched in one process, since {cause}"))

    def _run_in_any_order(self, hooks: Hooks, limits: Limits) -> Report:
        report = self._run(hooks, limits)
        if report.failures or self._causes or self._reordered is None or self._setup.sightings.escapes():
            return report
        order, draws = self._reordered
        again = Search(attrs.evolve(self._setup, set_order=order), self._settings)
        return again._run(attrs.evolve(hooks, first=[draws] if draws else []), self._limits)

    def _run(self, hooks: Hooks, limits: Limits) -> Report:
        self._hooks, self._limits = hooks, limits
        try:
            if (self._settings.workers > 1 or self._settings.executor is not None) and hooks.watch is None:
                self._search_on_workers()
            else:
                with session():
                    self._search(None)
        except NotDeterministic as error:
            self._causes.append(str(error))
            self._exhaustive = None
        except (BackendDown, KeyboardInterrupt) as stop:
            self._causes.append(str(stop) if isinstance(stop, BackendDown) else INTERRUPTED)
            if self._findings is not None:
                self._findings.keep_unfinished()
            if isinstance(stop, KeyboardInterrupt):
                raise Interrupted(self._report()) from None
        return self._report()

    def _search_on_workers(self) -> None:
        from elsewhen.search.forking import obstacle_to_forking
        from elsewhen.search.parallel import WorkerKilled, Workers

        executor, obstacle = self._settings.executor, obstacle_to_forking()
        if executor is None and obstacle is not None and self._hooks.needs_copies:
            raise WorkerDiffers(obstacle)
        workers = Workers(self._setup, self._settings.workers, executor, forks=executor is None and obstacle is None)
        try:
            with session():
                workers.check_calm()
                self._search(workers)
        except WorkerKilled as killed:
            self._worlds += self._calm is not None
            explanation = "this world kills the worker process that runs it"
            self._fatal.append(Failure(killed.draws, self._setup.seed, "worker_killed", (), explanation, self._worlds))
        finally:
            workers.close()

    def _search(self, workers: Workers | None) -> None:
        setup, hooks = self._setup, self._hooks
        calm = self._calm = record_run(setup, (), memory=True)
        trace = trace_of(calm.run)
        settings = self._settings = self._settings.fitted(trace.points)
        auditor = Auditor(setup, calm)
        shapes = frozenset(map(shape_of, trace.points))
        baseline = Baseline(settings.rates, Sizes(trace), shapes, len(trace.points), trace.steps)
        runner = PlanRunner(setup, baseline, settings.max_faults, hooks.watch and self._show)
        self._evidence.add(runner.summarise(calm.run, Plan()).facts)
        self._evidence.calm_visits = {point.name: point.nth + 1 for point in trace.points}
        findings = self._findings = Findings(setup, list(settings.rates), calm)
        if (progress := hooks.progress) is not None:
            findings.while_shrinking(lambda: progress(self._worlds, len(findings) + 1))
        if calm.run.error is not None and len(calm.run.verdicts) == 1:
            if not findings and findings.doubted is None:
                self._causes.append(calm.run.verdicts[0].explanation)
            return  # it breaks with no help, and there is no other invariant to search for
        self._try_other_orders(calm.run, ())
        for draws in hooks.first[: settings.budget]:
            if hooks.only_first or settings.allows(draws):
                self._absorb(runner.run(Plan(draws)), findings)
                if trace.follows_set_order and not findings:
                    self._try_other_orders(reordered(setup, setup.set_order, draws), draws)
        if hooks.only_first or not self._evidence.has_points_for(settings.rates):
            return
        if trace.uses_hashes:
            workers = None  # each has hashes of its own
        if workers is not None:
            workers.prepare(baseline, settings.max_faults)
        self._exhaustive = ExhaustiveProgress(
            Enumeration(trace, settings.rates, lambda draws: self._trace(draws, calm)), settings.max_faults
        )
        strategy = self._strategy = Strategy(
            settings, setup.seed, trace, baseline, self._exhaustive, lambda: self._watch_calm(runner, calm)
        )
        while plans := self._next_batch(strategy, findings, auditor):
            results = map(runner.run, plans) if workers is None else workers.run(plans)
            for plan, result in zip(plans, results, strict=True):
                if not result.applied:
                    raise explain(setup, calm, plan.listed, _POINT_MISSING)
                if not strategy.learn(plan, result):
                    self._evidence.add(result.facts)
                    continue
                auditor.audit(plan, result)
                self._absorb(result, findings)
                if self._has_enough(findings):
                    return  # the last failure has just been confirmed against the calm world
                if plan is not plans[-1] and self._limits.stops_search():
                    break
            else:
                strategy.end_batch()
        check_again(setup, calm)

    def _try_other_orders(self, run: Run, draws: Draws) -> None:
        if self._reordered is None and not self._setup.set_order and trace_of(run).follows_set_order:
            order = None if run.outcome is Outcome.FAIL else failing_order(self._setup, run, draws)
            self._reordered = None if order is None else (order, draws)

    def _next_batch(self, strategy: Strategy, findings: Findings, auditor: Auditor) -> list[Plan]:
        settings, worlds = self._settings, self._worlds
        size = min(max(worlds // 3, 2), max(worlds // 16, _LEARNING_BATCH), _LARGEST_BATCH, settings.budget - worlds)
        if size <= 0 or self._has_enough(findings):
            return []
        quiet = findings and worlds - findings.last_found_at >= max(_QUIET_WORLDS, findings.last_found_at)
        if quiet and settings.strategy == "auto" and not strategy.is_enumerating_singles(worlds):
            return []
        if self._limits.stopped_after is not None:  # planning would take a batch that was cut short to be done
            return []
        plans = strategy.batch(worlds, size, list(findings.known_steps), self._evidence.polling_ns)
        if plans and self._limits.stops_search():
            return []
        return [
            plan._replace(audited=True) if auditor.is_due(number) else plan
            for number, plan in enumerate(plans, worlds + 1)
        ]

    def _has_enough(self, findings: Findings) -> bool:
        """If the calm world escaped control, the verdict is UNKNOWN whatever follows, so one example is enough."""
        is_settled = findings.doubted is not None and self._calm is not None and trace_of(self._calm.run).has_escaped
        return is_settled or len(findings) >= self._settings.max_failures

    def _absorb(self, result: Result, findings: Findings) -> None:
        self._worlds += 1
        self._undecided += result.undecided
        self._evidence.add(result.facts)
        if result.unjudged:
            self._evidence.unjudged_worlds.update(result.unjudged)
        if result.reordered is not None and self._reordered is None:
            self._reordered = REVERSED, result.reordered
        if result.doubted is not None:
            findings.doubt(result.draws, result.doubted)
        for identity in result.failures:
            if len(findings) < self._settings.max_failures:
                findings.consider(identity, result, self._worlds)
        self._limits.count_world()
        if self._hooks.progress is not None:
            self._hooks.progress(self._worlds, len(findings))

    def _trace(self, draws: Draws, calm: RecordedRun) -> Trace:
        with running(self._setup, Faults(draws)) as run:
            trace = trace_of(run)
        if run.unapplied:
            raise explain(self._setup, calm, draws, _POINT_MISSING)
        return trace

    def _watch_calm(self, runner: PlanRunner, calm: RecordedRun) -> Calm:
        watched = runner.watch_calm()
        if len(watched.points) != len(trace_of(calm.run).points):
            raise explain(self._setup, calm, (), _POINT_MISSING)
        return watched

    def _show(self, run: Run) -> None:
        if self._hooks.watch is not None and not (self._strategy and self._strategy.has_run(list_key(run.draws))):
            self._hooks.watch(run)

    def _report(self) -> Report:
        settings, progress = self._settings, self._exhaustive
        found = [] if self._findings is None else self._findings.failures()
        failures = (self._fatal + found)[: settings.max_failures]
        causes = [*self._escapes(), *self._causes]
        if not (failures or self._causes or (self._findings is not None and self._findings.doubted)):
            causes += self._doubts()
        exhausted = (progress.exhausted or None) if progress and not self._setup.sightings.escapes() else None
        sizes = tuple(sorted(progress.durations_ns)) if progress and exhausted else ()
        return Report(
            outcome=Outcome.FAIL if failures else Outcome.UNKNOWN if causes else Outcome.PASS,
            worlds=self._worlds,
            failures=tuple(failures),
            exhausted=exhausted,
            bounds=Bounds(tuple(settings.rates), sizes, self._setup.seed, settings.max_faults, self._setup.max_steps),
            causes=tuple(causes),
            unknown_worlds=self._undecided,
            coverage=self._evidence.coverage(settings.rates),
            notes=tuple(self._evidence.notes()),
            calm=self._calm.run if self._calm else None,
            stopped_after=self._limits.stopped_after,
            has_brief_points=self._evidence.has_brief_points,
        )

    def _escapes(self) -> Iterator[str]:
        yield from self._setup.sightings.escapes()
        if self._findings is not None and self._findings.doubted is not None:
            draws, breakage = self._findings.doubted
            yield f"that may be why {list(draws) or 'the calm world'} fails with {breakage}"

    def _doubts(self) -> Iterator[str]:
        if skips_asserts(self._setup.subject):
            yield ASSERTS_ARE_OFF
        yield from self._evidence.doubts(self._settings.rates)
        if self._findings is not None:
            yield from self._findings.doubts.values()
        if self._worlds and self._undecided == self._worlds:
            yield "every faulted world ran out of steps; end the subject with world.settle, or raise max_steps"
