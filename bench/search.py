"""How well the search finds and shrinks the bugs of the corpus: `python -m bench.search`.

Each search has default settings and is told only the bug's kinds of fault. Every figure counts worlds, not seconds, so
it is the same on any machine. The exit code is 1 if a target is missed.
"""

import argparse
import multiprocessing
import statistics
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import attrs

import elsewhen as ew
from bench.corpus import CORPUS, Bug
from bench.corpus.enumeration import failing_lists, is_one_minimal
from bench.samples import NO_PORT_ALERT, PORT_ALERT

WRONG_DECISION = "decision.consistent_with_truth"
SCENARIO_FAULTS = ("delay", "drop", "duplicate")
COLUMNS = "{:<24}{:>7}{:>7}{:>8}{:>8}{:>12}{:>8}{:>11}  {}"

Finding = tuple[bool, str]
"""Whether a target was met, and the figures."""


@attrs.frozen
class Trial:
    """One bug under one seed."""

    auto: int | None
    """Worlds to the first failure."""
    random: int | None
    twin: ew.Outcome
    smallest: int | None
    """The length of the shortest shrunk list. Other mechanisms may need more draws."""
    one_minimal: list[bool]


@attrs.frozen
class Result:
    bug: Bug
    trials: list[Trial]
    budget: int
    shorter_exists: bool | None
    """Whether enumeration found a failing list shorter than the corpus's; None if it was not run."""

    def median(self, strategy: str) -> float:
        return statistics.median(capped(getattr(trial, strategy), self.budget) for trial in self.trials)

    @property
    def found(self) -> list[bool]:
        return [trial.auto is not None for trial in self.trials]

    @property
    def twin_alarms(self) -> list[bool]:
        return [trial.twin is not ew.Outcome.PASS for trial in self.trials]

    @property
    def fewest(self) -> list[bool]:
        return [trial.smallest <= self.bug.fewest for trial in self.trials if trial.smallest is not None]

    @property
    def one_minimal(self) -> list[bool]:
        return [minimal for trial in self.trials for minimal in trial.one_minimal]


def capped(worlds: int | None, budget: int) -> int:
    """A search that found nothing counts as one world past the budget, which makes an average a lower bound."""
    return budget + 1 if worlds is None else worlds


def first_failure(failures: Sequence[ew.Failure]) -> int | None:
    return min((failure.found_at for failure in failures), default=None)


def run_trial(bug: Bug, seed: int, budget: int) -> Trial:
    explore = partial(ew.explore, faults=bug.faults, seed=seed, budget=budget)
    failures = explore(bug.buggy).failures
    return Trial(
        auto=first_failure(failures),
        random=first_failure(explore(bug.buggy, strategy="random", max_failures=1).failures),
        twin=explore(bug.fixed).outcome,
        smallest=min((len(failure.draws) for failure in failures), default=None),
        one_minimal=[is_one_minimal(bug.buggy, failure.draws, failure.seed) for failure in failures],
    )


def run_bug(bug: Bug, *, seeds: int, budget: int, enumerates: bool) -> Result:
    shorter = any(failing_lists(bug.buggy, bug.faults, bug.fewest - 1)) if enumerates else None
    return Result(bug, [run_trial(bug, seed, budget) for seed in range(seeds)], budget, shorter)


def tally(flags: Sequence[bool]) -> str:
    return f"{sum(flags)}/{len(flags)}"


def nearly_all(flags: Sequence[bool]) -> bool:
    return bool(flags) and 100 * sum(flags) >= 95 * len(flags)


def describe(result: Result) -> str:
    medians = [result.median(strategy) for strategy in ("auto", "random")]
    return COLUMNS.format(
        result.bug.name,
        result.bug.fewest,
        tally(result.found),
        *(f">{result.budget}" if median > result.budget else f"{median:g}" for median in medians),
        tally(result.twin_alarms),
        tally(result.fewest),
        tally(result.one_minimal),
        {None: "not run", False: "none", True: "FOUND"}[result.shorter_exists],
    )


def corpus_findings(results: Sequence[Result]) -> Iterator[Finding]:
    reliable = [nearly_all(result.found) for result in results]
    yield all(reliable), f"{tally(reliable)} bugs are found in at least 95% of seeds"
    alarms = [alarm for result in results for alarm in result.twin_alarms]
    yield not any(alarms), f"{tally(alarms)} searches of a fixed twin do not pass"
    auto, random = (statistics.geometric_mean(each.median(name) for each in results) for name in ("auto", "random"))
    means = f"auto {auto:.1f} (at most 10), random {random:.1f}, ratio {random / auto:.1f}"
    yield auto <= 10, f"worlds to the first failure, geometric mean of medians: {means}"
    fewest = [flag for result in results for flag in result.fewest]
    confirmed = not any(result.shorter_exists for result in results)
    yield nearly_all(fewest) and confirmed, f"{tally(fewest)} searches shrink to the fewest draws (at least 95%)"
    minimal = [flag for result in results for flag in result.one_minimal]
    yield bool(minimal) and all(minimal), f"{tally(minimal)} reported failures are 1-minimal"


def port_alert_findings(seeds: int, budget: int) -> Iterator[Finding]:
    subject = ew.load_scenario(PORT_ALERT)

    def worlds_to_wrong_decision(strategy: str, seed: int) -> int:
        failures = ew.explore(subject, strategy=strategy, seed=seed, budget=budget).failures
        return capped(first_failure([failure for failure in failures if failure.invariant == WRONG_DECISION]), budget)

    auto, random = (
        statistics.mean(worlds_to_wrong_decision(name, seed) for seed in range(seeds)) for name in ("auto", "random")
    )
    yield auto <= 3, f"port_alert, mean worlds to a wrong decision: auto {auto:.1f} (at most 3), random {random:.1f}"

    brute = {
        (draws[0].kind, verdict.invariant)
        for draws, run in failing_lists(subject, SCENARIO_FAULTS, 1)
        for verdict in run.verdicts
        if verdict.outcome is ew.Outcome.FAIL
    }
    report = ew.explore(subject, strategy="exhaustive", max_faults=1, max_failures=1000, budget=100_000)
    listed = {(failure.draws[0].kind, failure.invariant) for failure in report.failures}
    figures = f"{len(brute & listed)}/{len(brute)} of brute force's pairs of fault kind and invariant"
    missing = "".join(f"; not {kind} against {invariant}" for kind, invariant in sorted(brute - listed))
    yield bool(brute) and brute <= listed, f"port_alert, exhaustive with one fault lists {figures}{missing}"


def main(argv: Sequence[str] | None = None) -> int:
    names = [*(bug.name for bug in CORPUS), "port_alert"]
    parser = argparse.ArgumentParser(prog="python -m bench.search", description=__doc__)
    parser.add_argument("bugs", nargs="*", metavar="BUG", help=f"any of {', '.join(names)} (default: all)")
    parser.add_argument("--seeds", type=int, default=20, help="seeds for each bug (default: 20)")
    parser.add_argument("--budget", type=int, default=1000, help="worlds for each search (default: 1000, as explore)")
    parser.add_argument("--jobs", type=int, default=1, help="bugs to measure at once (default: 1)")
    parser.add_argument("--no-enumeration", action="store_true", help="take the corpus's word for the fewest draws")
    arguments = parser.parse_args(argv)
    if unknown := [name for name in arguments.bugs if name not in names]:
        parser.error(f"no such bug: {', '.join(unknown)}")
    if min(arguments.seeds, arguments.budget, arguments.jobs) < 1:
        parser.error("--seeds, --budget and --jobs must be at least 1")
    chosen = arguments.bugs or names

    findings: list[Finding] = []
    if bugs := [bug for bug in CORPUS if bug.name in chosen]:
        headings = "bug", "faults", "found", "auto", "random", "twin fails", "fewest", "1-minimal", "shorter list"
        print(COLUMNS.format(*headings))
        run = partial(run_bug, seeds=arguments.seeds, budget=arguments.budget, enumerates=not arguments.no_enumeration)
        results = []
        with ProcessPoolExecutor(arguments.jobs, multiprocessing.get_context("spawn")) as pool:
            for result in map(run, bugs) if arguments.jobs == 1 else pool.map(run, bugs):
                print(describe(result), flush=True)
                results.append(result)
        print("\nauto and random are median worlds to the first failure.\n")
        findings += corpus_findings(results)
    if "port_alert" in chosen:
        if PORT_ALERT.exists():
            findings += port_alert_findings(arguments.seeds, arguments.budget)
        else:
            print(f"skipped {NO_PORT_ALERT}")
    for met, figures in findings:
        print(f"{'met' if met else 'MISSED':<8}{figures}")
    return 0 if all(met for met, _ in findings) else 1


if __name__ == "__main__":
    sys.exit(main())
