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


def test_two_packages_cannot_offer_one_kind(shop_checks, install, load):
    install("rival", "", {"elsewhen.invariants": {"at_most": "rival:at_most"}})
    with pytest.raises(ew.InputError, match="offered by both rival:at_most and shop_checks:at_most"):
        load(blocks("yaml"))
