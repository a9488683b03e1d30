"""A package adds a kind, following nothing but the ADR's text."""

import re
import sys
import tomllib
from pathlib import Path

import pytest

import elsewhen as ew

ADR = (Path(__file__).parents[2] / "adr" / "0007-the-invariant-contract.md").read_text()


def blocks(language):
    return "\n".join(re.findall(rf"^```{language}\n(.*?)^```", ADR, re.DOTALL | re.MULTILINE))


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lay out a one-module package as an installer would."""
    modules = []

    def install(module, source, entry_points):
        info = tmp_path / f"{module}-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 1.0\n")
        lines = []
        for group, points in entry_points.items():
            lines += [f"[{group}]", *(f"{name} = {target}" for name, target in points.items())]
        (info / "entry_points.txt").write_text("\n".join(lines))
        (tmp_path / f"{module}.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path)
        modules.append(module)

    yield install
    for module in modules:
        sys.modules.pop(module, None)


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "shop.yaml").write_text(text)
        return ew.load_invariants(tmp_path / "shop.yaml")

    return load


@pytest.fixture
def shop_checks(install):
    module = re.search(r"`(\w+)\.py`", ADR)[1]
    install(module, blocks("py"), tomllib.loads(blocks("toml"))["project"]["entry-points"])


@pytest.fixture
def walkthrough():
    names = {}
    exec(blocks("python"), names)
    return names


def test_the_function_and_the_decorator(walkthrough):
    walkthrough["test_a_restart_pays_again"]()
    walkthrough["test_a_restart_overspends"]()


def test_the_kind_is_unknown_until_its_package_is_installed(load):
    with pytest.raises(ew.InputError, match="unknown kind 'at_most'"):
        load(blocks("yaml"))


def test_the_installed_kind_finds_the_bug(shop_checks, load, walkthrough):
    declared = load(blocks("yaml"))
    assert ew.replay(walkthrough["shop"], [], invariants=declared).ok
    assert ew.replay(lambda world: None, [], invariants=declared).outcome == "UNKNOWN"
    failure = ew.explore(walkthrough["shop"], invariants=declared).failures[0]
    assert (failure.invariant, failure.witness) == ("shop.paid_once", ("payments:2",))


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ("at_most", "at_mots", "did you mean 'at_most'"),
        ("events: 1", "event: 1", "did you mean 'events'"),
        ("events: 1", "events: one", "a whole number"),
        ("events: 1", "events: -1", "cannot be negative"),
    ],
)
def test_its_parameters_are_checked(shop_checks, load, right, wrong, cause):
    with pytest.raises(ew.InputError, match=rf"shop\.yaml:2: .*{cause}"):
        load(blocks("yaml").replace(right, wrong))


def test_a_ready_invariant_is_a_kind_with_no_parameters(install, load, walkthrough):
    install("ready", blocks("python"), {"elsewhen.invariants": {"budget": "ready:within_budget"}})
    declared = load("[{id: mine, version: 1, kind: budget}]")
    assert ew.replay(walkthrough["shop"], [], invariants=declared).verdicts == (ew.Verdict("mine", "PASS"),)
    with pytest.raises(ew.InputError, match="unknown key 'limit'"):
        load("[{id: mine, version: 1, kind: budget, params: {limit: 5}}]")


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import absent_dependency", "cannot be loaded from rogue:kind: ModuleNotFoundError"),
        ("def kind(): return {}[0]", "broke: KeyError"),
        ("def kind(): pass", "it returned None"),
    ],
)
def test_a_broken_package_harms_only_its_own_kind(shop_checks, install, load, source, cause):
    install("rogue", source, {"elsewhen.invariants": {"odd": "rogue:kind", "decision": "rogue:kind"}})
    assert load(blocks("yaml")) and load("[{id: x, version: 1, kind: decision}]")
    with pytest.raises(ew.InputError, match=cause):
        load("[{id: x, version: 1, kind: odd}]")


CHECK = "import elsewhen as ew\ndef check(store): return ew.passed()\n"


@pytest.mark.parametrize(
    ("target", "source", "params", "cause"),
    [
        ("rouge:kind", "", "", "there is no module 'rouge'"),
        ("rogue:kind", "import absent", "", r"No module named 'absent' \(at rogue.py:1\), while importing rogue"),
        ("rogue:kind", "\n{}.missing", "", r"AttributeError: .*\(at rogue.py:2\), while importing rogue"),
        ("rogue:kind", "def kind(:", "", r"SyntaxError: .*rogue.py, line 1"),
        ("rogue:kind", "raise SystemExit", "", r"SystemExit \(at rogue.py:1\)"),
        ("rogue:knid", "def kind(): pass", "", "unknown function 'knid'; did you mean 'kind'"),
        ("rogue", "", "", "that is a module; name a function in it, as in rogue:odd"),
        ("rogue:kind", "kind = 3", "", "that is 3, not a function"),
        ("rogue:check", CHECK, "", "it takes the store itself"),
        ("rogue:kind", "async def kind(): pass", "", "it is async"),
        ("rogue:kind", "def kind(most, /): pass", "most: 1", "'most' is positional-only"),
        ("rogue:kind", "def kind(**given): pass", "most: 1", r"never passed as \*\*given"),
        ("rogue:kind", "def kind(most: set[int]): pass", "most: [1]", r"'most' is annotated set\[int\], which no"),
        ("rogue:kind", "def kind(most: int | str): pass", "most: 1", r"'most' is annotated int \| str, which no"),
        ("rogue:kind", "def kind(most: list): pass", "most: [1]", "'most' is annotated list, which no"),
        ("rogue:kind", "def kind(most: 'int.x'): pass", "most: 1", "must work at run time"),
        ("rogue:kind", "def kind(most): pass", "", "'most'"),
        ("rogue:kind", "def kind():\n return {}[0]", "", r"broke: KeyError: 0 \(at rogue.py:2\)"),
        ("rogue:kind", "def kind():\n int('x')", "", r"refuses its params: ValueError: .*\(at rogue.py:2\)"),
        ("rogue:kind", "def kind(): return lambda: 1", "", "must take the store and nothing else"),
        ("rogue:kind", "async def check(store): pass\ndef kind(): return check", "", "returned an async function"),
    ],
)
def test_a_kind_that_is_wrong_is_told_why(install, load, target, source, params, cause):
    install("rogue", source, {"elsewhen.invariants": {"odd": target}})
    with pytest.raises(ew.InputError, match=rf"shop\.yaml:1: .*{cause}"):
        load(f"[{{id: x, version: 1, kind: odd, params: {{{params}}}}}]")


@pytest.mark.parametrize(
    ("group", "name", "kind", "cause"),
    [
        ("elsewhen.invariant", "odd", "odd", "rogue:kind is in the entry point group 'elsewhen.invariant', and must"),
        ("console_scripts", "odd", "odd", "If it is your own, list it under .*and install that again"),
        ("elsewhen.invariants", "odd", "rogue.kind", "given by name, not by import path"),
        ("elsewhen.invariants", "decision", "decision", "the built-in kind, which hides rogue:kind"),
    ],
)
def test_a_kind_that_is_not_registered_is_told_how(install, load, group, name, kind, cause):
    install("rogue", "def kind(most): pass", {group: {name: "rogue:kind"}})
    with pytest.raises(ew.InputError, match=cause):
        load(f"[{{id: x, version: 1, kind: {kind}, params: {{most: 1}}}}]")


def test_a_kind_that_is_given_in_place_of_its_invariant():
    def at_most(events=1):
        return lambda store: ew.passed()

    assert "write at_most(...)" in ew.replay(lambda world: None, invariants=[at_most]).verdicts[0].explanation


def test_two_packages_cannot_offer_one_kind(shop_checks, install, load):
    install("rival", "", {"elsewhen.invariants": {"at_most": "rival:at_most"}})
    with pytest.raises(ew.InputError, match="offered by both rival:at_most and shop_checks:at_most"):
        load(blocks("yaml"))
