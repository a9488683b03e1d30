"""The commands as shells, locales and project layouts really present them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.subjects import CRASH

DRAWS = json.dumps([CRASH.to_json()])
PINNED = """
    import elsewhen as ew
    from tests.subjects import CRASH, buggy, fixed

    failing = ew.pin(CRASH, seed=4)(ew.test(buggy, faults=["delay"], budget=5))
    holding = ew.pin(CRASH)(ew.test(fixed, budget=5))
    stale = ew.pin(ew.FaultDraw("crash", target="gone"))(ew.test(fixed, budget=5))
"""


def apart(*words, environment=(), **options):
    command = [sys.executable, "-m", "elsewhen", *words]
    return subprocess.run(command, env=os.environ | dict(environment), capture_output=True, text=True, **options)


@pytest.mark.parametrize(("name", "code"), [("failing", 1), ("holding", 0), ("stale", 2)])
def test_a_search_runs_the_pins_first(elsewhen, write, name, code):
    done = elsewhen("explore", f"{write('pinned.py', PINNED)}:{name}", "--json")
    assert done.code == code
    assert [failure["seed"] for failure in done.json["failures"]] == [4] * (name == "failing")
    assert any("gone" in cause for cause in done.json["causes"]) == (name == "stale")


@pytest.mark.usefixtures("elsewhen")
def test_a_function_whose_asserts_would_be_skipped_is_refused(shop):
    done = apart("replay", f"{shop}:buggy", DRAWS, environment={"PYTHONOPTIMIZE": "1"})
    assert (done.returncode, "skipping every assert" in done.stderr) == (2, True)


def test_an_option_may_come_between_the_operands(elsewhen, shop):
    assert elsewhen("replay", f"{shop}:buggy", "--seed", 3, DRAWS, "--json").json["outcome"] == "FAIL"
    with pytest.raises(SystemExit):
        elsewhen("replay", f"{shop}:buggy", "--json", DRAWS, DRAWS)


def test_a_tilde_after_an_equals_sign_is_the_home_folder(elsewhen, shop, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    elsewhen("minimize", f"{shop}:buggy", DRAWS, "--out=~/draws.json")
    assert (tmp_path / "home/draws.json").exists()
    assert elsewhen("replay", f"{shop}:buggy", "~/draws.json").code == 1


def test_a_package_in_a_src_layout_can_be_imported(elsewhen, write):
    write("src/till.py", "from tests.subjects import buggy")
    assert elsewhen("replay", write("checks/it.py", "from till import buggy") + ":buggy", DRAWS).code == 1


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["explore", "checks.shop:buggy"], "as in checks/shop.py:buggy"),
        (["explore", "shop.py:buggy", "--report", "-"], "give /dev/stdout"),
        (["explore", "shop.py:buggy", "--html="], "is not a file's name"),
        (["replay", "shop.py:buggy", "@ew.pin(ew.FaultDraw(kind))"], "expected draws such as"),
        (["replay", "shop.py:buggy", "ew.FaultDraw('crash', kind='reject')"], "expected draws such as"),
        (["replay", "shop.py:buggy", "@ew.pin(ew.FaultDraw('crash'), sed=3)"], "did you mean 'seed'"),
    ],
)
def test_a_natural_mistake_is_named(elsewhen, shop, words, cause):
    done = elsewhen(*words)
    assert (done.code, cause in done.err, Path("-").exists()) == (2, True, False)


@pytest.mark.skipif(os.name != "posix", reason="it needs /dev/stdin and a C locale")
@pytest.mark.usefixtures("elsewhen")
def test_piped_draws_an_ascii_locale_and_closed_streams(write):
    write(
        "accent.py", "def paid(world):\n    world.spawn('café', world.effect('pay', str))\n    world.run()\n    1 / 0"
    )
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = apart("replay", "accent.py:paid", "/dev/stdin", input='[{"kind": "crash"}]', environment=ascii_only)
    assert (done.returncode, "caf\\xe9 crashes" in done.stdout) == (1, True)
    assert apart("explore", "accent.py:paid", preexec_fn=lambda: os.closerange(1, 3)).returncode == 1
