import pytest

import elsewhen as ew
from elsewhen.samples import service
from tests.conftest import ROOT


def test_a_correct_outbox_passes(example):
    report = ew.explore(example("outbox").with_leases, budget=100)
    assert report.ok, report
    assert report.unknown_worlds == 0


def test_an_outbox_that_releases_its_claim_in_finally_fails_with_one_draw(example):
    outbox = example("outbox")
    assert len(ew.explore(outbox.with_finally, max_failures=1).failures[0].draws) == 1
    killed, refused = ([ew.FaultDraw(kind, process="worker-1", target="publish")] for kind in ("crash", "reject"))
    assert ew.replay(outbox.with_finally, killed).outcome == "FAIL"
    assert ew.replay(outbox.with_finally, refused).ok  # an error does run `finally`
    assert ew.replay(outbox.with_leases, killed).ok


def test_an_old_webhook_wins_unless_versions_are_compared(example):
    webhooks = example("webhooks")
    (failure,) = ew.explore(webhooks.last_to_arrive_wins, faults=["delay"], max_failures=1).failures
    assert [(draw.kind, draw.event) for draw in failure.draws] == [("delay", "created")]
    assert failure.witness == ("created",)
    assert ew.explore(webhooks.newest_wins, budget=100).ok


def test_a_late_retraction_escalates_unless_the_service_is_immune(example):
    approvals = example("approvals")
    (failure,) = ew.explore(approvals.approvals, max_failures=1).failures
    assert failure.witness == ("retraction",)
    assert ew.replay(approvals.immune_approvals, failure.draws).ok


def test_the_demos_subject_fails_and_its_immune_variant_passes():
    assert ew.explore(service.service_subject(), max_failures=1).failures[0].witness == ("only-steam",)
    assert ew.explore(service.service_subject(immune=True), budget=50).ok


def test_the_demos_subject_names_what_is_not_installed(monkeypatch):
    monkeypatch.setattr(service, "find_spec", lambda name: name != "fastapi" or None)
    with pytest.raises(ew.InputError, match="needs fastapi: pip install"):
        service.service_subject()


@pytest.mark.parametrize("app", ["src/elsewhen/samples/service_app.py", "docs/examples/webhooks_app.py"])
def test_the_applications_import_nothing_of_ours(app):
    imports = [line for line in (ROOT / app).read_text().splitlines() if line.strip().startswith(("import", "from"))]
    assert imports
    assert not any("elsewhen" in line for line in imports)
