"""elsewhen genome, and genomes in the other commands."""

import pytest

import elsewhen as ew
from elsewhen.scenario.samples import sample_path
from tests.cli.conftest import elsewhen  # noqa: F401
from tests.conftest import ROOT

DEPOT, BANK, SAFE_BANK = map(sample_path, ("cold_chain", "card_fraud", "card_fraud_immune"))
CHARGES = ROOT / "bench" / "corpus" / "double_charge.py"


@pytest.fixture
def genome(elsewhen):  # noqa: F811
    return lambda *words: elsewhen("genome", *words)


def test_extract_then_challenge_then_replay(genome, elsewhen):  # noqa: F811
    extracted = genome("extract", DEPOT, "--faults", "delay", "--out", "late.json")
    assert extracted.code == 0
    assert "known as late_correction" in extracted.out
    assert f"genome {ew.load_genome('late.json').id}, 1 step" in elsewhen("validate", "late.json").out
    tried = genome("challenge", "late.json", BANK, "--immune", SAFE_BANK, "--out", "draws.json", "--json")
    assert (tried.code, tried.json["ok"], tried.json["outcome"]) == (0, True, "reproduced")
    assert [control["outcome"] for control in tried.json["controls"]] == ["not_reproduced"]
    assert elsewhen("replay", BANK, "draws.json").code == 1


def test_extract_takes_draws(genome):
    done = genome("extract", f"{CHARGES}:buggy", '[{"kind": "reject", "op": "append"}]', "--seed=4", "--json")
    assert (done.json["mechanism"][0]["fault"], done.json["origin"]["seed"]) == ("reject", 4)


@pytest.mark.parametrize(
    ("targets", "code", "words"),
    [
        ([BANK], 0, "succeeds"),
        ([SAFE_BANK], 1, "did not carry over"),
        ([BANK, "--immune", SAFE_BANK, DEPOT], 1, "FAILS: control cold_chain is not immune"),
        ([BANK, "--immune", f"{CHARGES}:fixed"], 1, "FAILS: control fixed does not meet"),
        ([f"{CHARGES}:buggy"], 2, "could not tell"),
    ],
)
def test_a_challenges_exit_code(genome, targets, code, words):
    done = genome("challenge", "late_correction", *targets)
    assert done.code == code
    assert words in done.out.splitlines()[-1]


def test_scan_and_list(genome):
    found = genome("scan", f"{CHARGES}:buggy", "--faults", "crash_after", "--json")
    assert (found.code, [entry["name"] for entry in found.json["found"]]) == (1, ["double_charge"])
    assert genome("scan", f"{CHARGES}:fixed", "--faults", "crash_after").code == 0
    assert [entry["id"] for entry in genome("list", "--json").json] == [each.genome.id for each in ew.known_failures()]
    assert genome("list").out.count("usual fix: ") == len(ew.known_failures())


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["extract", SAFE_BANK, "--budget=20"], "no failure to extract from"),
        (["extract", DEPOT, "[]"], "no failure to extract from"),
        (["challenge", "double_chrage", BANK], "did you mean 'double_charge'"),
        (["challenge", BANK, BANK], "not a genome"),
    ],
)
def test_bad_input_exits_2(genome, words, cause):
    done = genome(*words)
    assert (done.code, done.out) == (2, "")
    assert cause in done.err


def test_an_input_is_never_overwritten(genome, tmp_path):
    (tmp_path / "depot.yaml").write_text(DEPOT.read_text())
    assert genome("extract", "depot.yaml", "--out", "depot.yaml").code == 2
    assert (tmp_path / "depot.yaml").read_text() == DEPOT.read_text()


def test_the_demo_ends_with_a_challenge_and_its_control(elsewhen):  # noqa: F811
    done = elsewhen("demo")
    assert done.code == 0
    assert "card_fraud: reproduced" in done.out
    assert "control card_fraud_immune: preconditions met, not reproduced" in done.out
