import json

import pytest

import elsewhen as ew
from elsewhen.cli.main import main
from elsewhen_invariants import integrity
from elsewhen_invariants.integrity import judge_saved
from elsewhen_spi import Record
from elsewhen_stores.sqlite import save_copy
from tests.stores.files import contents, sql
from tests.stores.saved import DOUBLE_CHARGE, LATE_ORDER, auditor, save, shop

CHARGED_ONCE = "- {id: charged_once, version: 1, kind: effects_at_most_once}"
NO_REPEATS = "- {id: no_repeats, version: 1, kind: steps_at_most_once, params: {kind: Charged, step: payload.order}}"
ENDED = "kind = 'Ended'"
SWAP = """
UPDATE events SET position = -position WHERE position IN (1, 2);
UPDATE events SET position = 3 + position WHERE position < 0
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.db"


@pytest.fixture
def check(path, capsys):
    def check(*options):
        code = main(["check", str(path), "--json", *map(str, options)])
        result = json.loads(capsys.readouterr().out)
        assert (result["outcome"], result["ok"]) == (["PASS", "FAIL", "UNKNOWN"][code], code == 0)
        return code, {verdict["invariant"]: verdict for verdict in result["verdicts"]}

    return check


def test_an_untouched_run_passes_and_stays_untouched(path, check):
    run = save(path)
    before = contents(path.parent)
    code, verdicts = check()
    assert code == 0
    assert run.digest in verdicts["integrity"]["explanation"]
    assert {"subject", "no_acknowledged_write_lost"} < set(verdicts)
    assert contents(path.parent) == before


def test_a_recorded_failure_is_reported(path, check):
    save(path, shop, DOUBLE_CHARGE)
    code, verdicts = check()
    assert (code, verdicts["integrity"]["outcome"], verdicts["subject"]["outcome"]) == (1, "PASS", "FAIL")
    assert "each order is charged once" in verdicts["subject"]["explanation"]


def test_a_verdict_that_cannot_be_reached_again_is_reported_as_recorded(path, check):
    stale = ew.FaultDraw("drop", event="nowhere")
    save_copy(ew.replay(shop, [stale], invariants=[lambda store: ew.Verdict("mine", "FAIL")]).store, path)
    code, verdicts = check()
    assert (code, verdicts["mine"]["outcome"], verdicts["draws"]["outcome"]) == (1, "FAIL", "UNKNOWN")


def test_a_wrong_decision_is_found_from_the_log_alone(path, check):
    save(path, auditor, LATE_ORDER)
    code, verdicts = check()
    assert (code, verdicts["decision.consistent_with_truth"]["witness"]) == (1, ["orders:2"])


def test_declared_invariants_are_judged_too(path, check, tmp_path):
    save(path, shop, DOUBLE_CHARGE)
    (tmp_path / "rules.yaml").write_text(CHARGED_ONCE)
    assert check("--invariants", tmp_path / "rules.yaml")[1]["charged_once"]["outcome"] == "FAIL"


@pytest.mark.parametrize(("draws", "code"), [([], 1), ([ew.FaultDraw("pause", params={"by_ns": 10**15})], 2)])
def test_a_world_that_ran_out_of_steps_gets_the_outcome_that_it_had(path, check, draws, code):
    def restless(world):
        def poll():
            while True:
                world.sleep(1)

        world.spawn("poller", poll)
        world.spawn("reader", world.store.read, "a")
        world.run()

    run = save(path, restless, *draws, max_steps=50)
    assert check()[0] == code == ["PASS", "FAIL", "UNKNOWN"].index(run.outcome)


@pytest.mark.parametrize(
    ("edit", "code", "cause"),
    [
        ("""UPDATE events SET payload = '{"order":7}' WHERE id = 'order-1:1'""", 1, "records were edited"),
        ("DELETE FROM events WHERE id = 'orders:2'", 1, "version 3 of 'orders' does not follow version 2"),
        ("DELETE FROM events WHERE stream = '$faults'", 1, "records were edited"),
        (SWAP, 1, "reordered"),
        ("UPDATE events SET position = 999 WHERE id = 'order-2:1'", 1, "after the closing record"),
        ("INSERT INTO events VALUES (999, 'new', 1, 0, 'x', 'Added', '{}', '{}')", 1, "after the closing record"),
        (f"UPDATE events SET payload = json_set(payload, '$.failure', NULL) WHERE {ENDED}", 1, "seal"),
        (f"UPDATE events SET payload = json_set(payload, '$.digest', 'x') WHERE {ENDED}", 1, "seal"),
        (f"UPDATE events SET payload = '[]' WHERE {ENDED}", 1, "seal"),
        (f"""UPDATE events SET payload = '{{"failure":NaN}}' WHERE {ENDED}""", 1, "seal"),
        ("UPDATE events SET payload = '{' WHERE id = 'order-1:1'", 1, "not JSON"),
        (f"DELETE FROM events WHERE {ENDED}", 2, "incomplete"),
        ("DELETE FROM events WHERE position > 9", 2, "incomplete"),
        ("DELETE FROM events WHERE stream = '$world'", 2, "incomplete"),
        ("DELETE FROM events", 2, "nothing was judged"),
        ("UPDATE events SET payload = json_set(payload, '$.format', 2) WHERE kind = 'Started'", 2, "format 2"),
    ],
)
def test_tampering_is_named(path, check, edit, code, cause):
    save(path, shop, DOUBLE_CHARGE)
    sql(path, edit)
    found, verdicts = check()
    assert found == code
    assert cause in verdicts["integrity"]["explanation"]


def test_no_single_edit_removal_or_swap_goes_unseen():
    def holding(rows):
        rows = [(*row[:2], position, *row[3:]) for position, row in enumerate(rows, 1)]
        return ew.MemoryStore.adopting(rows, {row[0]: [other for other in rows if other[0] == row[0]] for row in rows})

    log = [tuple(record) for record in ew.replay(shop).store.scan()]
    assert judge_saved(holding(log))[0].outcome == "PASS"
    for index, row in enumerate(log):
        before, after = log[:index], log[index + 1 :]
        logs = [before + after, before, [*before, row, row, *after]]
        logs += [[*before, after[0], row, *after[1:]]] if after else []
        for field, name in enumerate(Record._fields):
            value = '{"a":1}' if name.endswith("_json") else row[field] + (1 if isinstance(row[field], int) else "x")
            logs += [[*before, (*row[:field], value, *row[field + 1 :]), *after]] if name != "position" else []
        assert all(judge_saved(holding(changed))[0].outcome != "PASS" for changed in logs), row


def test_a_plain_store_passes_only_when_something_was_judged(path, check, tmp_path):
    with ew.SqliteStore(path) as store:
        store.append("order-1", ew.Event("Charged", {"order": 1}))
    (tmp_path / "rules.yaml").write_text(NO_REPEATS)
    (tmp_path / "effects.yaml").write_text(CHARGED_ONCE)
    assert check()[0] == 2
    assert check("--invariants", tmp_path / "rules.yaml")[0] == 0
    assert check("--invariants", tmp_path / "rules.yaml", "--invariants", tmp_path / "effects.yaml")[0] == 2
    with ew.SqliteStore(path) as store:
        store.append("order-1", ew.Event("Charged", {"order": 1}))
    assert check("--invariants", tmp_path / "rules.yaml")[0] == 1


@pytest.mark.parametrize("remembered", [1, 1000])
def test_gaps_are_found_however_few_streams_are_remembered(path, check, monkeypatch, remembered):
    monkeypatch.setattr(integrity, "_STREAMS_REMEMBERED", remembered)
    with ew.SqliteStore(path) as store:
        store.commit(*(ew.Write(stream, ew.Event("A")) for stream in "abcabcabc"))
    assert check()[0] == 2
    sql(path, "DELETE FROM events WHERE id = 'b:2'")
    code, verdicts = check()
    assert (code, verdicts["integrity"]["witness"]) == (1, ["b:3"])


@pytest.mark.parametrize("command", ["check", "log"])
def test_a_missing_store_is_named_and_not_created(path, capsys, command):
    assert main([command, str(path)]) == 2
    assert "run.db: no such file" in capsys.readouterr().err
    assert contents(path.parent) == {}


def test_the_text_form_gives_each_verdict_and_its_witness(path, capsys):
    save(path, auditor, LATE_ORDER)
    assert main(["check", str(path)]) == 1
    output = capsys.readouterr().out
    assert all(part in output for part in ("PASS", "integrity", "FAIL", "decision.consistent_with_truth", "orders:2"))
