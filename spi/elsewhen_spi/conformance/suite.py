"""Run the clauses, as a pytest class or as one call."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from pathlib import Path

import pytest

from elsewhen_spi import EventStore, InputError
from elsewhen_spi.conformance import concurrency, data, model, subscribing, writing
from elsewhen_spi.conformance.rig import Clause, ContractBroken, NotClaimed, Rig

CLAUSES = {
    clause.__name__: clause for part in (writing, data, subscribing, concurrency, model) for clause in part.CLAUSES
}


def conformance_suite(
    factory: Callable[..., EventStore], *, durable: bool = False, shared: bool = False, timeout: float = 5.0
) -> type:
    """Return a class with one test for each clause. Give it a name that begins with `Test`.

    `factory()` returns an empty store. With `durable`, it is `factory(path)`: a new path gives an empty store, and
    the same path the same log again. `shared` says, besides, that several stores may have one log open at once.
    `timeout` is how many seconds a delivery may take.
    """

    def as_test(clause: Clause) -> Callable[[object], None]:
        def test(self: object) -> None:
            try:
                _run(clause, factory, durable, shared, timeout)
            except NotClaimed as reason:
                pytest.skip(str(reason))

        return test

    _check_factory(factory)
    return type("TestConformance", (), {f"test_{name}": as_test(clause) for name, clause in CLAUSES.items()})


def check_store(
    factory: Callable[..., EventStore],
    *,
    durable: bool = False,
    shared: bool = False,
    timeout: float = 5.0,
    clauses: Iterable[str] | None = None,
) -> None:
    """Run every clause that applies, or the named ones, and raise one `ContractBroken` for all that broke."""
    _check_factory(factory)
    names = list(CLAUSES if clauses is None else clauses)
    if not names or not set(names) <= set(CLAUSES):
        raise InputError(f"clauses must be a list of some of {', '.join(CLAUSES)}; got {clauses!r}")
    broken: dict[str, ContractBroken] = {}
    for name in names:
        if broken and CLAUSES[name] in model.CLAUSES:
            continue  # it would only find the same fault again, slowly
        try:
            with suppress(NotClaimed):
                _run(CLAUSES[name], factory, durable, shared, timeout)
        except ContractBroken as error:
            broken[name] = error
    if broken:
        raise ContractBroken("\n".join(map(str, broken.values())), broken) from next(iter(broken.values()))


def _check_factory(factory: object) -> None:
    if not callable(factory):
        raise InputError(f"the kit needs a function that makes stores, not {factory!r}")


def _run(clause: Clause, factory: Callable[..., EventStore], durable: bool, shared: bool, timeout: float) -> None:
    with (
        tempfile.TemporaryDirectory(prefix="elsewhen-", ignore_cleanup_errors=True) as folder,
        closing(Rig(factory, durable or shared, shared, timeout, Path(folder))) as rig,
    ):
        try:
            clause(rig)
        except NotClaimed:
            raise
        except Exception as error:
            finding = str(error) if isinstance(error, ContractBroken) else f"the store raised {error!r}"
            lines = [f"clause {clause.__name__} is broken: {clause.__doc__}", finding, *getattr(error, "__notes__", ())]
            raise ContractBroken("\n  ".join(lines), [clause.__name__]) from error
