import subprocess
import sys

import pytest
from hypothesis import Phase, settings

from elsewhen_spi import InputError, StoreError
from elsewhen_spi.conformance import ContractBroken, check_store, model
from elsewhen_spi.conformance.suite import CLAUSES
from elsewhen_stores import MemoryStore, SqliteStore
from tests.stores.broken import BROKEN, HalfAppliedCommit


@pytest.mark.parametrize(("store", "clause"), BROKEN, ids=[store.__name__ for store, _ in BROKEN])
def test_a_broken_store_fails_the_clause_that_it_breaks(store, clause, monkeypatch):
    monkeypatch.setattr(model, "_SETTINGS", settings(model._SETTINGS, phases=[Phase.generate]))  # shrinking is slow
    with pytest.raises(ContractBroken, match=f"clause {clause} is broken") as caught:
        check_store(store, shared=issubclass(store, SqliteStore), timeout=0.05, clauses=[clause])
    assert caught.value.clauses == (clause,)
    finding = caught.value.__cause__.__cause__
    assert isinstance(finding, ContractBroken | StoreError), "the store should be quietly wrong, not crash"


def test_every_clause_has_a_store_that_fails_it():
    assert {clause for _, clause in BROKEN} == set(CLAUSES)


def test_check_store_reports_every_broken_clause_and_no_other():
    with pytest.raises(ContractBroken) as caught:
        check_store(HalfAppliedCommit, timeout=0.05, clauses=["numbering", "atomic_commit", "writes_in_order"])
    assert caught.value.clauses == ("atomic_commit", "writes_in_order")


def test_the_suite_fails_a_users_pytest_run_by_clause(pytester):
    pytester.makepyfile(
        """
        from elsewhen_spi.conformance import conformance_suite
        from tests.stores.broken import HalfAppliedCommit

        TestMine = conformance_suite(HalfAppliedCommit)
        """
    )
    result = pytester.runpytest_inprocess("-k", "numbering or atomic_commit or reopening", "-p", "no:asyncio")
    result.assert_outcomes(passed=1, failed=1, skipped=1)
    result.stdout.fnmatch_lines(["*clause atomic_commit is broken: A commit is applied whole or not at all*"])


def test_a_factory_that_gives_no_fresh_store_is_named():
    used = MemoryStore()
    with pytest.raises(ContractBroken, match="fresh from the factory"):
        check_store(lambda: used, clauses=["numbering", "times"])
    with pytest.raises(ContractBroken, match="gave a dict, not an EventStore"):
        check_store(dict, clauses=["numbering"])
    with pytest.raises(InputError, match="needs a function"):
        check_store(used)


@pytest.mark.parametrize("clauses", [[], ["numberin"], "numbering"])
def test_choosing_no_real_clause_is_not_a_pass(clauses):
    with pytest.raises(InputError, match="clauses must be"):
        check_store(MemoryStore, clauses=clauses)


def test_a_service_loads_neither_the_kit_nor_sqlite():
    code = "import sys, elsewhen_spi, elsewhen_stores; print({'pytest', 'hypothesis', 'apsw'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
