"""How cost grows with a world's events, a search's worlds, a subject's fault points and the cores."""

import tracemalloc
from functools import partial

import elsewhen as ew
from bench.speed.measuring import Contender, Row, Target
from bench.speed.sampling import Stopwatch, require, scaled
from bench.speed.worker import blocking_worker
from elsewhen.world.core.kernel import real_world

POINTS_AN_ORDER = 4
SEARCH_SECONDS = 10
NO_STEP_LIMIT = 10**9


def seconds_a_calm_world(orders: int, worlds: int) -> float:
    subject = partial(blocking_worker, orders=orders)
    with Stopwatch() as watch:
        passed = all(ew.replay(subject, [], max_steps=NO_STEP_LIMIT).ok for _ in range(worlds))
    require(passed, "the calm worker passes")
    return watch.seconds / worlds


def seconds_an_order(orders: int, worlds: int) -> float:
    return seconds_a_calm_world(orders, worlds) / orders


def events(effort: float) -> Row:
    base = scaled(100, effort)
    small, *larger = contenders = [
        Contender(f"{base * times:,} orders", partial(seconds_an_order, base * times, 100 // times))
        for times in (1, 10, 100)
    ]
    targets = [Target(contender.name, (small.name,), 1.3) for contender in larger]
    return Row("Growth: one calm world at 10 and 100 times the events", "CPU µs an order", contenders, targets)


def passing_search(budget: int, *, strategy: str = "auto", workers: int = 1) -> int:
    report = ew.explore(blocking_worker, budget=budget, strategy=strategy, workers=workers)
    require(report.ok, "the correct worker passes")
    return report.worlds


def bytes_a_world(strategy: str, budget: int) -> float:
    """The slope of peak memory between a search and one five times as long."""

    def worlds_and_peak(budget: int) -> tuple[int, int]:
        tracemalloc.start()
        try:
            return passing_search(budget, strategy=strategy), tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    passing_search(min(budget, 200), strategy=strategy)  # Imports and caches are not growth.
    (few, low), (many, high) = worlds_and_peak(budget), worlds_and_peak(5 * budget)
    return (high - low) / (many - few)


def memory(effort: float) -> Row:
    contenders = [Contender(name, partial(bytes_a_world, name, scaled(2000, effort))) for name in ("auto", "random")]
    targets = [Target(contender.name, margin=32) for contender in contenders]
    return Row("Growth: a search's peak memory for each further world", "bytes", contenders, targets, 1, most_rounds=1)


def seconds_to_first_fault(orders: int) -> float:
    """From the call of `explore` to the start of the third world, since the first two are the calm one."""
    starts: list[float] = []

    def subject(world: ew.World) -> None:
        with real_world():  # a subject's clocks are virtual
            starts.append(watch.elapsed())
        blocking_worker(world, orders=orders)

    with Stopwatch() as watch:
        report = ew.explore(subject, budget=2, max_steps=NO_STEP_LIMIT)
    require(report.ok, "the correct worker passes")
    return starts[2]


def first_fault(effort: float) -> Row:
    orders = scaled(10_000 // POINTS_AN_ORDER, effort)
    contenders = [
        Contender("first faulted world", partial(seconds_to_first_fault, orders)),
        Contender("one calm world", partial(seconds_a_calm_world, orders, 1)),
    ]
    # The calm world runs twice, which leaves as long again for planning.
    targets = [Target("first faulted world", ("one calm world",), 4)]
    title = f"Growth: time until a search of {orders * POINTS_AN_ORDER:,} fault points starts a faulted world"
    return Row(title, "CPU ms", contenders, targets, scale=1e3)


def seconds_a_searched_world(budget: int, workers: int) -> float:
    with Stopwatch(wall=True) as watch:
        worlds = passing_search(budget, workers=workers)
    return watch.seconds / worlds


def cores(effort: float) -> Row:
    seconds = SEARCH_SECONDS * effort
    passing_search(2)  # Imports would spoil the estimate.
    budget = scaled(SEARCH_SECONDS, effort / seconds_a_searched_world(scaled(1000, effort), 1))
    contenders = [Contender(f"workers={count}", partial(seconds_a_searched_world, budget, count)) for count in (2, 1)]
    title = f"Cores: {budget:,} worlds, about {seconds:g} s on one, start-up included"
    return Row(title, "µs a world", contenders, [Target("workers=2", ("workers=1",), 1 / 1.7)], most_rounds=3)
