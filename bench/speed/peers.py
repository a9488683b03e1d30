"""Drives the ten-order worker with each peer, through the entry point and the randomness that its docs describe.

A driver searches up to `worlds` worlds from `seed`. It returns how many it ran, or None once it has found the double
charge, and shrunk it if the tool can.
"""

import asyncio
import random
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from bench.speed.peer_worker import FAULT_PERCENT, Draw, work
from bench.speed.sampling import require

RATE = FAULT_PERCENT / 100


def draw_from(rng: random.Random) -> Draw:
    return lambda kinds: rng.choice(kinds) if rng.random() < RATE else None


def require_double_charge(error: BaseException | None) -> None:
    require("each order is charged once" in str(error), f"the failure is the double charge, not {error!r}")


def drive_seedloop(worlds: int, seed: int, *, idempotent: bool) -> int | None:
    import seedloop

    async def scenario(world: seedloop.World) -> None:
        await work(draw_from(world.rng), asyncio.sleep, idempotent=idempotent)

    result = seedloop.check(scenario, seeds=range(seed * worlds, (seed + 1) * worlds), on_failure="return")
    if result.failing_seed is None:
        return int(result.checked)
    require_double_charge(result.error)
    return None


def drive_detangle(worlds: int, seed: int, *, idempotent: bool) -> int | None:
    import detangle

    def draw(kinds: Sequence[str]) -> str | None:
        return detangle.choice(kinds) if detangle.flip(RATE) else None

    async def scenario() -> None:
        await work(draw, asyncio.sleep, idempotent=idempotent)

    try:
        return int(detangle.explore(scenario, runs=worlds, seed=seed, database=False).runs)
    except detangle.BugFound as found:
        require_double_charge(found)
        return None


def drive_simloop(worlds: int, seed: int, *, idempotent: bool) -> int | None:
    import simloop

    async def scenario() -> None:
        await work(draw_from(simloop.sim.random), asyncio.sleep, idempotent=idempotent)

    report = simloop.explore(scenario, range(seed * worlds, (seed + 1) * worlds))
    if report is None:
        return worlds
    require_double_charge(report.exception)
    return None


def drive_simloom(worlds: int, seed: int, *, idempotent: bool) -> int | None:
    import simloom

    # `simloom.sometimes` fires on low numbers, so its shrinker would add faults. Here zero means none.
    def draw(kinds: Sequence[str]) -> str | None:
        return kinds[simloom.draw("kind", len(kinds))] if simloom.draw("fault", 100) >= 100 - FAULT_PERCENT else None

    async def scenario() -> None:
        await work(draw, asyncio.sleep, idempotent=idempotent)

    exploration = simloom.explore(scenario, runs=worlds, start_seed=seed * worlds)
    if exploration.first_failure is None:
        return int(exploration.runs)
    require_double_charge(simloom.shrink(scenario, exploration.first_failure).result.error)
    return None


def drive_hypothesis(worlds: int, seed: int, *, idempotent: bool) -> int | None:
    import hypothesis
    from hypothesis import Phase, strategies

    last_face = 100 // FAULT_PERCENT - 1
    die = strategies.integers(0, last_face)
    ran = 0

    async def no_wait(seconds: float) -> None:
        """Hypothesis has no scheduler, so its worker runs straight through, with no event loop to pay for."""

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=worlds,
        database=None,
        deadline=None,
        phases=[Phase.generate, Phase.shrink],
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(strategies.data())
    def scenario(data: Any) -> None:
        nonlocal ran
        ran += 1

        def draw(kinds: Sequence[str]) -> str | None:
            return data.draw(strategies.sampled_from(kinds)) if data.draw(die) == last_face else None

        with suppress(StopIteration):
            work(draw, no_wait, idempotent=idempotent).send(None)

    try:
        scenario()
    except AssertionError as error:
        require_double_charge(error)
        return None
    return ran


DRIVERS: dict[str, Callable[..., int | None]] = {
    "seedloop": drive_seedloop,
    "detangle": drive_detangle,
    "simloop": drive_simloop,
    "simloom": drive_simloom,
    "hypothesis": drive_hypothesis,
}
