import attrs
import pytest

import elsewhen as ew
from bench import search
from bench.corpus import double_charge
from bench.search import Result, Trial, corpus_findings, main

GOOD = Trial(auto=2, random=8, twin=ew.Outcome.PASS, smallest=1, one_minimal=[True])


def findings(trials, shorter_exists=False):
    return list(corpus_findings([Result(double_charge.BUG, trials, 1000, shorter_exists)]))


def test_good_trials_meet_every_target():
    good = findings([GOOD] * 20)
    assert all(met for met, _ in good)
    assert "auto 2.0 (at most 10), random 8.0, ratio 4.0" in good[2][1]


@pytest.mark.parametrize(
    ("change", "spoiled", "missed"),
    [
        ({"auto": None, "smallest": None, "one_minimal": []}, 2, "found in at least 95%"),
        ({"twin": ew.Outcome.FAIL}, 1, "fixed twin"),
        ({"twin": ew.Outcome.UNKNOWN}, 1, "fixed twin"),
        ({"auto": 11}, 11, "first failure"),
        ({"smallest": 2}, 2, "fewest draws"),
        ({"one_minimal": [True, False]}, 1, "1-minimal"),
    ],
)
def test_each_target_can_be_missed(change, spoiled, missed):
    trials = [attrs.evolve(GOOD, **change)] * spoiled + [GOOD] * (20 - spoiled)
    [line] = [line for met, line in findings(trials) if not met]
    assert missed in line


def test_a_corpus_entry_that_overstates_its_fewest_draws_is_caught():
    padded = attrs.evolve(double_charge.BUG, draws=double_charge.BUG.draws * 2)
    assert search.run_bug(padded, seeds=0, budget=1, enumerates=True).shorter_exists
    assert not all(met for met, _ in findings([GOOD], shorter_exists=True))


def test_the_table_is_printed(capsys, monkeypatch, tmp_path):
    monkeypatch.setattr(search, "PORT_ALERT", tmp_path / "missing.yaml")
    main(["blind_retry", "port_alert", "--seeds", "2", "--budget", "100"])
    lines = capsys.readouterr().out.splitlines()
    name, faults, found, _, _, twin_fails, fewest, _, shorter = lines[1].split()
    assert (name, faults, found, twin_fails, fewest, shorter) == ("blind_retry", "1", "2/2", "0/2", "2/2", "none")
    assert any(line.startswith("skipped") for line in lines)


@pytest.mark.parametrize("arguments", [["no_such_bug"], ["--seeds", "0"]])
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
