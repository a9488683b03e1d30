"""Runs a row's contenders in turn, each in a process of its own, and compares their medians.

Taking turns spreads a machine's slow spells over all of them. Separate processes keep one tool's imports and garbage
from slowing another.
"""

import importlib.util
import multiprocessing
import statistics
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack

import attrs

from bench.speed.sampling import Sample


class Absent(Exception):
    """A row cannot be measured here, for the reason given."""


@attrs.frozen
class Contender:
    name: str
    sample: Sample
    needs: str | None = None
    """A module without which it is reported as absent."""

    @property
    def installed(self) -> bool:
        return self.needs is None or importlib.util.find_spec(self.needs) is not None


@attrs.frozen
class Target:
    """`ours` may cost `ratio` times the cheapest of `beside`, plus `margin`. With nobody beside, `margin` alone."""

    ours: str
    beside: tuple[str, ...] = ()
    ratio: float = 1
    margin: float = 0


@attrs.frozen
class Row:
    title: str
    unit: str
    contenders: list[Contender]
    targets: list[Target]
    scale: float = 1e6
    """Converts a sample to `unit`."""
    most_rounds: int | None = None
    """Set on a slow row, which then has no warm-up either."""

    def judged_only(self) -> "Row":
        named = {name for target in self.targets for name in (target.ours, *target.beside)}
        return attrs.evolve(self, contenders=[contender for contender in self.contenders if contender.name in named])


RowMaker = Callable[[float], Row]
"""Takes the effort: 1 for the full amount of work in each sample, 0.1 for a tenth."""


def measure(row: Row, rounds: int) -> dict[str, list[float]]:
    """Return each installed contender's costs, one a round, in the row's unit."""
    present = [contender for contender in row.contenders if contender.installed]
    costs: dict[str, list[float]] = {contender.name: [] for contender in present}
    spawn = multiprocessing.get_context("spawn")
    with ExitStack() as stack:
        turns = [(contender, stack.enter_context(ProcessPoolExecutor(1, spawn))) for contender in present]
        if row.most_rounds is None:
            for contender, process in turns:
                process.submit(contender.sample).result()
        for _ in range(min(rounds, row.most_rounds or rounds)):
            for contender, process in turns:
                costs[contender.name].append(process.submit(contender.sample).result() * row.scale)
            turns.reverse()
    return costs


def judge(target: Target, costs: Mapping[str, list[float]], unit: str) -> str:
    """Say whether the medians meet the target. One that lacks any of its peers is never called met."""
    medians = {name: statistics.median(values) for name, values in costs.items()}
    absent = [name for name in (target.ours, *target.beside) if name not in medians]
    if absent:
        return f"not judged  {target.ours}: {', '.join(absent)} absent"
    ours = medians[target.ours]
    if not target.beside:
        limit, finding = target.margin, f"{ours:,.1f} {unit} (at most {target.margin:g})"
    else:
        peer = min(target.beside, key=medians.__getitem__)
        limit = target.ratio * medians[peer] + target.margin
        if target.margin:
            finding = f"{ours - medians[peer]:+,.1f} {unit} beside {peer} (at most {target.margin:+g})"
        else:
            finding = f"{ours / medians[peer]:.2f}× the cost of {peer} (at most {target.ratio:.2f}×)"
    return f"{'met' if ours <= limit else 'MISSED':<10}  {target.ours}: {finding}"


def describe(row: Row, costs: Mapping[str, list[float]]) -> list[str]:
    """One line for each contender, then one for each target."""
    lines = [f"{row.title} [{row.unit}]"]
    for contender in row.contenders:
        if values := costs.get(contender.name):
            median = statistics.median(values)
            rate = f"  {row.scale / median:,.0f} worlds/s" if row.unit.endswith("a world") else ""
            lines.append(f"  {contender.name:<28}{median:>12,.2f}  ({min(values):,.2f} to {max(values):,.2f}){rate}")
        else:
            lines.append(f"  {contender.name:<28}{'absent':>12}  ({contender.needs} is not installed)")
    return lines + [f"  {judge(target, costs, row.unit)}" for target in row.targets]
