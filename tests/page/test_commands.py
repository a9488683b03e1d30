"""`elsewhen report`, `--html` and `ew.write_page`, judged by the files that they write."""

import html
import json
import re
import shutil
from pathlib import Path

import apsw
import pytest

import elsewhen as ew
from elsewhen.cli.main import main
from elsewhen.report.page import data, summary
from tests.cli.conftest import elsewhen  # noqa: F401
from tests.page import subjects
from tests.subjects import CRASH

TARGET = "shop.py:orders"
DRAWS = json.dumps([CRASH.to_json()])
QUICK = ["--faults=crash_after", "--budget=20"]
CAUSE = "when worker crashes just after calling charge(0)"


@pytest.fixture(autouse=True)
def project(elsewhen):  # noqa: F811
    shutil.copy(subjects.__file__, "shop.py")


def prose(path):
    page = Path(path).read_text(encoding="utf-8")
    return html.unescape(re.sub("<[^>]*>", "", page[page.index("<body>") : page.index("<template")]))


def worlds(path):
    found = re.search('type="application/json">(.*?)</script>', Path(path).read_text(encoding="utf-8"))
    return {world["title"]: world["events"] for world in json.loads(found[1])["worlds"]}


def edit(path, old, new):
    Path(path).write_text(Path(path).read_text().replace(old, new))


def save_run(statement=None):
    main(["replay", TARGET, DRAWS, "--save=run.db"])
    if statement is not None:
        connection = apsw.Connection("run.db")
        for (trigger,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").fetchall():
            connection.execute(f"DROP TRIGGER {trigger}")
        connection.execute(statement)
        connection.close()


@pytest.mark.parametrize(
    "words",
    [
        ["explore", TARGET, *QUICK],
        ["replay", TARGET, DRAWS],
        ["replay", TARGET, DRAWS, "--json"],
        ["minimize", TARGET, DRAWS],
        ["report", TARGET, *QUICK],
        ["report", TARGET, DRAWS],
    ],
)
def test_each_command_writes_both_worlds_and_how_to_repeat_them(words):
    assert main([*words, "--html=new/page.html"]) == 1
    assert list(worlds("new/page.html")) == ["Failing world", "Calm world"]
    for expected in (CAUSE, '@ew.pin(ew.FaultDraw("crash_after"', f"elsewhen replay {TARGET} '[{{"):
        assert expected in prose("new/page.html")


def test_the_pages_command_holds_no_absolute_path():
    main(["report", str(Path(TARGET).absolute()), DRAWS])
    assert f"elsewhen replay {TARGET} '[{{" in prose("orders.html")


def test_the_page_is_named_after_its_subject(capfd):
    assert main(["report", "shop.py:safe_orders", *QUICK]) == 0
    assert capfd.readouterr().out == "PASS: wrote safe_orders.html\n"
    assert "Nothing broke" in prose("safe_orders.html")
    main(["report", "shop.py:hostile", "[]"])
    assert len(list(Path().glob("script_img*.html"))) == 1


def test_a_draw_that_never_fires_is_no_pass():
    assert main(["report", TARGET, '[{"kind": "crash", "process": "nobody"}]']) == 2
    assert re.search("Could not tell.*never fired", prose("orders.html"))


def test_a_record_gives_the_same_page_as_its_search():
    main(["explore", TARGET, "--budget=100", "--report=search.json", "--html=first.html"])
    assert main(["report", "search.json"]) == main(["report", TARGET, "search.json", "--out=named.html"]) == 1
    assert Path("first.html").read_text() == Path("orders.html").read_text() == Path("named.html").read_text()


def test_a_scenario_is_found_by_its_id():
    shutil.copy(subjects.sample("cold_chain"), "fridge.yaml")
    main(["explore", "fridge.yaml", "--faults=drop", "--report=search.json"])
    assert main(["report", "search.json"]) == 1
    assert "elsewhen replay fridge.yaml" in prose("cold_chain.html")
    assert "@ew.pin" not in prose("cold_chain.html")


@pytest.mark.parametrize(
    ("old", "new", "notice"),
    [
        ("idempotent=False", "idempotent=True", "Failure 1 no longer breaks assertion"),
        ("orders=10", "orders=10, busy=True", "Failure 1 still fails, but its world is not the one in the record"),
    ],
)
def test_a_record_of_a_subject_that_has_changed_says_so(old, new, notice, capfd):
    main(["explore", TARGET, *QUICK, "--report=search.json"])
    edit("shop.py", old, f"{new}  ")  # a new size, or Python might trust its cached bytecode
    main(["report", "search.json"])
    assert notice in prose("orders.html")
    assert notice in capfd.readouterr().out


@pytest.mark.parametrize(
    ("spoil", "words", "cause"),
    [
        (lambda: Path("shop.py").unlink(), [], "its target, shop.py:orders, is not found from here"),
        (lambda: edit("search.json", '"FAIL"', '"PASS"'), [], "has been changed"),
        (lambda: None, ["shop.py:safe_orders"], "a search of orders, not of safe_orders"),
        (lambda: None, ["--seed=3"], "--seed does not apply to a search record"),
    ],
)
def test_a_record_that_cannot_be_trusted_or_placed_is_refused(spoil, words, cause, capfd):
    main(["explore", TARGET, *QUICK, "--report=search.json"])
    spoil()
    assert main(["report", *words, "search.json"]) == 2
    assert cause in capfd.readouterr().err
    assert not list(Path().glob("*.html"))


def test_a_record_runs_the_target_that_it_names_and_no_namesake():
    main(["explore", f"{Path.cwd()}/{TARGET}", *QUICK, "--report=search.json"])
    Path("a_twin.py").write_text("raise SystemExit\ndef orders(world): ...")
    assert f'"target": "{TARGET}"' in Path("search.json").read_text()
    assert main(["report", "search.json"]) == 1


def test_a_saved_run_needs_no_code_and_is_left_as_it_was():
    save_run()
    main(["report", TARGET, DRAWS])
    Path("shop.py").unlink()
    before = Path("run.db").read_bytes()
    assert main(["report", "run.db"]) == 1
    assert Path("run.db").read_bytes() == before
    assert CAUSE in prose("run.html")
    assert re.search("PASS integrity.*records match the digest", prose("run.html"))
    (saved,) = worlds("run.html").values()
    journalled = [each for each in worlds("orders.html")["Failing world"] if each["mark"] != "read"]
    assert [each["words"] for each in saved] == [each["words"] for each in journalled]
    assert "A saved run keeps no log records" in prose("run.html")


def test_an_edited_run_shows_no_events():
    save_run("UPDATE events SET kind = 'Cancelled' WHERE kind = 'Placed'")
    assert main(["report", "run.db"]) == 1
    assert "This saved run has been changed" in prose("run.html")
    assert worlds("run.html") == {}


def test_a_run_that_was_cut_short_is_no_pass():
    save_run("DELETE FROM events WHERE kind = 'Ended'")
    assert main(["report", "run.db"]) == 2
    assert re.search("Could not tell.*incomplete", prose("run.html"))


@pytest.mark.parametrize("stream", ["$faults", "$effects", "$view/worker"])
def test_a_journal_in_another_form_is_named(stream):
    with ew.SqliteStore("odd.db") as store:
        store.append(stream, ew.Event("Spawned"))
    assert main(["report", "odd.db"]) == 2
    assert "not in a form that this elsewhen can show" in prose("odd.html")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["report", "missing.db"], "missing.db"),
        (["report", "run.db", "[]"], "takes draws"),
        (["report", "run.db", "--budget=3"], "--budget does not apply to a saved run"),
        (["report", "run.db", "--out=run.db"], "would replace"),
        (["report", TARGET, DRAWS, "--budget=3"], "--budget does not apply"),
        (["report", TARGET, DRAWS, "--out=."], "this is a folder"),
        (["report", TARGET, "--out=shop.py"], "would replace"),
        (["explore", TARGET, "--html=shop.py"], "would replace"),
        (["minimize", TARGET, DRAWS, "--html=same", "--out=same"], "would replace"),
        (["replay", TARGET, DRAWS, "--html=shop.py"], "would replace"),
    ],
)
def test_bad_arguments_are_named(words, cause, capfd):
    save_run()
    assert main(words) == 2
    assert cause in capfd.readouterr().err


def test_write_page_takes_a_lone_failure_with_or_without_its_subject():
    (failure,) = ew.explore(subjects.orders, faults=["crash_after"], budget=20).failures
    ew.write_page(failure, "alone.html")
    ew.write_page(failure, "beside.html", subject=subjects.orders)
    assert (len(worlds("alone.html")), len(worlds("beside.html"))) == (1, 2)
    with pytest.raises(ew.InputError, match="takes a Report"):
        ew.write_page(subjects.orders, "no.html")
    with pytest.raises(ew.InputError, match="a subject is a function"):
        ew.write_page(failure, "no.html", subject="shop.py")


def test_the_calm_world_is_held_to_the_same_invariants():
    never = [lambda store: ew.Verdict("never", "FAIL")]
    run = ew.replay(subjects.safe_orders, [CRASH], invariants=never)
    ew.write_page(run, "page.html", subject=subjects.safe_orders, invariants=iter(never))
    assert "the calm world fails too" in prose("page.html")


def test_the_genome_is_shown_with_its_usual_fix():
    report = ew.explore(subjects.orders, faults=["crash_after"], budget=20)
    genome = ew.extract(subjects.orders, report.failures[0])
    (known,) = (entry for entry in ew.known_failures() if entry.genome == genome)
    ew.write_page(report, "page.html", subject=subjects.orders)
    for expected in (str(genome), genome.id, known.meaning, "Tested:", known.fix):
        assert expected in prose("page.html")


def test_trouble_with_the_genome_leaves_the_rest_of_the_page(monkeypatch):
    monkeypatch.setattr(summary, "extract", lambda *args, **keywords: 1 / 0)
    assert main(["report", TARGET, DRAWS]) == 1
    assert "No genome could be extracted: division by zero" in prose("orders.html")
    assert CAUSE in prose("orders.html")


def test_a_long_payload_says_how_much_is_left_out():
    run = ew.replay(lambda world: world.store.append("s", ew.Event("Big", "x" * (data.MOST_CHARACTERS + 98))))
    ew.write_page(run, "page.html")
    assert worlds("page.html")["Calm world"][0]["facts"]["payload"].endswith("and 100 more characters, left out")
