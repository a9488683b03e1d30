"""A specification as an invariant of a search."""

import pickle
import runpy
from pathlib import Path

import pytest

import elsewhen as ew
from docs.examples.safe_mode import FAULTS, SAFE_MODE, careful_agent, hopeful_agent
from tests.postconditions.support import file, fresh_field, python, write_spec

LOST_COMMAND = ew.FaultDraw("drop", process="craft", target="uplink")


def verdict_of(subject, spec, draws=()):
    (verdict,) = ew.replay(subject, list(draws), invariants=[spec]).verdicts
    return verdict


def test_the_search_finds_the_world_in_which_the_claim_is_false():
    report = ew.explore(hopeful_agent, faults=FAULTS, invariants=[SAFE_MODE], budget=100)
    (failure,) = report.failures
    assert [(draw.kind, draw.target) for draw in failure.draws] == [("drop", "uplink")]
    assert failure.invariant == "postcondition.enter-safe-mode"
    assert list(failure.witness[:2]) == ["agent:1", "observed:enter-safe-mode:mode-is-safe"]


def test_the_example_passes_only_the_careful_agent(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "docs/examples/safe_mode.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert "hopeful_agent: FAIL" in printed
    assert 'Reported was claimed, but mode-is-safe: mode is "science", expected "safe"' in printed
    assert "careful_agent: PASS" in printed


@pytest.mark.parametrize(("draws", "attempts", "finished"), [([], 2, 10), ([LOST_COMMAND], 7, 35)])
def test_waiting_is_on_virtual_time_and_the_world_runs_on(draws, attempts, finished):
    verification = SAFE_MODE.report(ew.replay(hopeful_agent, draws, invariants=[SAFE_MODE]).store)
    assert (verification.ok, verification.attempts, verification.finished) == (not draws, attempts, finished)


@pytest.mark.parametrize(("seconds", "outcome"), [(3600, "PASS"), (3600.001, "FAIL")])
def test_freshness_is_on_virtual_time(tmp_path, seconds, outcome):
    def subject(world):
        (world.enter(ew.fresh_root()) / "data").write_text('{"v": 1, "t": 0}')
        world.sleep(seconds)

    assert verdict_of(subject, ew.load_spec(write_spec(tmp_path, fresh_field(3600)))).outcome == outcome


def test_a_world_with_no_claim_is_neither_observed_nor_passed():
    draws = [ew.FaultDraw("drop", process="craft", nth=nth) for nth in range(3)]
    run = ew.replay(careful_agent, draws, invariants=[SAFE_MODE])
    assert [(verdict.outcome, verdict.missing) for verdict in run.verdicts] == [("UNKNOWN", ("claim",))]
    assert run.store.read("$observations") == []


def test_a_claim_that_is_never_made_keeps_the_search_from_passing():
    assert ew.explore(hopeful_agent, faults=FAULTS, invariants=[SAFE_MODE.when("Typo")], budget=5).outcome == "UNKNOWN"


def test_a_claim_of_the_wrong_type_is_an_error_and_not_the_subjects_failure():
    verdict = verdict_of(hopeful_agent, SAFE_MODE.when("Reported", where={"text": True}))
    assert (verdict.outcome, verdict.error) == ("UNKNOWN", True)


def test_a_claim_means_nothing_outside_a_search():
    with pytest.raises(ew.InputError, match="worlds of a search"):
        ew.verify(SAFE_MODE)


def test_a_pickled_specification_gives_the_same_world_and_judges_it_again():
    copy = pickle.loads(pickle.dumps(SAFE_MODE))
    first, second = (ew.replay(hopeful_agent, [LOST_COMMAND], invariants=[spec]) for spec in (SAFE_MODE, copy))
    assert first.digest == second.digest
    assert [copy(first.store)] == list(first.verdicts)


def test_files_in_a_shared_root_never_pass_a_world(tmp_path):
    (tmp_path / "data").write_text("left by an earlier world")
    spec = ew.load_spec(write_spec(tmp_path, file(exists=True)))
    assert verdict_of(lambda world: world.enter(ew.fresh_root()), spec).outcome == "FAIL"
    verdict = verdict_of(lambda world: None, spec)
    assert (verdict.outcome, verdict.error) == ("UNKNOWN", True)
    assert "ew.fresh_root()" in verdict.explanation


def test_a_fresh_root_at_a_fixed_place_deletes_only_what_it_made(tmp_path):
    with ew.fresh_root(at=tmp_path / "fixed") as root:
        (root / "data").touch()
        with pytest.raises(ew.InputError, match="cannot be made"), ew.fresh_root(at=root):
            pass
        assert (root / "data").exists()
    assert not root.exists()


@pytest.mark.parametrize(("allowed", "outcome"), [(False, "UNKNOWN"), (True, "PASS")])
def test_the_gates_hold_inside_a_world(tmp_path, server, allowed, outcome):
    for check in (python("pass", exit_code=0), {"type": "http", "url": server.url, "status": 200}):
        spec = ew.load_spec(write_spec(tmp_path, check), allow_command=allowed, allow_network=allowed)
        assert verdict_of(lambda world: None, spec).outcome == outcome
    assert len(server.requests) == allowed


def test_an_events_check_reads_the_worlds_store_and_names_the_event(tmp_path):
    check = {"type": "events", "path": "saved.db", "kind": "SetMode", "field": "mode", "operator": "eq", "value": "off"}
    verdict = verdict_of(hopeful_agent, ew.load_spec(write_spec(tmp_path, check)))
    assert (verdict.outcome, verdict.witness) == ("FAIL", ("uplink:1", "observed:task:c0"))
