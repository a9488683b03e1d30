"""The catalogue, the matrix and scan."""

import attrs
import pytest

import elsewhen as ew
from bench import genome_catalogue, genome_matrix
from elsewhen.genome.catalogue import FOLDER
from elsewhen.scenario.samples import sample_path
from elsewhen_files.documents import load_document
from tests.genome import systems
from tests.genome.systems import BUGS, known, twins


def test_the_catalogue_is_what_extraction_gives_today_with_no_search(tmp_path, monkeypatch):
    def entries(folder):
        files = {path.name: load_document(path).value for path in folder.glob("*.json")}
        return {name: (fields["id"], fields["sentence"], fields["x-fix"]) for name, fields in files.items()}

    for search in ("explore", "minimize"):
        monkeypatch.setattr(ew, search, None)
    assert genome_catalogue.main(["--out", str(tmp_path)]) == 0
    assert entries(FOLDER) == entries(tmp_path), "run python -m bench.genome_catalogue"


def test_each_entry_has_an_id_of_its_own():
    assert len({entry.genome.id for entry in ew.known_failures()}) == len(ew.known_failures()) > len(BUGS)


@pytest.mark.parametrize("name", BUGS)
def test_a_genome_reproduces_on_its_origin_and_not_on_its_twin(name):
    result = ew.challenge(known(name), BUGS[name].buggy)
    assert len(result.draws) == BUGS[name].fewest
    assert ew.challenge(known(name), BUGS[name].fixed, budget=40).outcome == "not_reproduced"


def test_the_matrix_lists_other_hits(capsys):
    assert genome_matrix.main(["double_charge", "blind_retry"]) == 0
    out = capsys.readouterr().out
    assert out.count("[X.]") == 2
    assert "blind_retry: double_charge\n" in out


def test_the_matrix_fails_if_a_twin_is_not_fixed(monkeypatch):
    source = next(genome_catalogue.sources())
    monkeypatch.setattr(genome_matrix, "sources", lambda: [attrs.evolve(source, fixed=source.buggy)])
    assert genome_matrix.main([]) == 1


def names(entries):
    return {entry.name for entry in entries}


def test_scan_says_which_known_failures_a_system_has():
    buggy, fixed = twins(systems.batch_mailer)
    found, clean = ew.scan(buggy, budget=30), ew.scan(fixed, budget=30)
    assert names(found.found) == {"double_charge", "double_charge_by_reject", "blind_retry"}
    assert (found.outcome, bool(found), clean.outcome, bool(clean)) == ("FAIL", False, "PASS", True)
    assert BUGS["double_charge"].fix in str(found)
    assert "claim: only these genomes" in str(clean)


def test_a_fault_that_is_off_by_default_is_reported_but_fails_only_when_asked_for():
    def subject(world):
        world.store.append("config", ew.Event("Set"))
        seen = []
        world.spawn("reader", lambda: seen.extend(world.store.read("config")))
        world.run()
        assert seen

    usual, asked = ew.scan(subject), ew.scan(subject, faults=["stale"])
    assert (usual.ok, names(usual.beyond), usual.skipped) == (True, {"job_outruns_replica"}, ())
    assert "job_outruns_replica, if stale can happen" in str(usual)
    assert (asked.ok, names(asked.found), list(asked.results)) == (False, names(usual.beyond), ["job_outruns_replica"])


def test_a_scenario_is_scanned_for_its_own_faults():
    result = ew.scan(ew.load_scenario(sample_path("cold_chain")))
    assert names(result.found) == {"late_correction"}
    assert "double_charge" in names(result.skipped)


def test_a_failure_that_is_not_in_the_catalogue_still_fails_the_scan():
    def subject(world):
        def increment(after):
            world.sleep(after)
            world.store.append("count", ew.Event("Set", {"to": len(world.store.read("count")) + 1}))

        world.spawn("early", increment, 0)
        world.spawn("late", increment, 5)
        world.run()
        assert world.store.read("count")[-1].payload["to"] == 2

    result = ew.scan(subject, faults=["pause"])
    assert (result.outcome, result.found, len(result.other_failures)) == ("FAIL", (), 1)


def test_scan_knows_work_that_a_crash_loses():
    assert names(ew.scan(systems.forgetful_mailer, faults=["crash_after"]).found) == {"forgotten_follow_up"}


@pytest.mark.parametrize("subject", [lambda world: None, lambda world: 1 / 0])
def test_a_scan_that_tried_nothing_is_no_pass(subject):
    assert ew.scan(subject).outcome == "UNKNOWN"
