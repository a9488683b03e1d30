"""Annotations that name what only a type checker imports. From Python 3.14 on they need no `__future__` import."""

import os
import subprocess
import sys

import pytest

import elsewhen as ew
from elsewhen_invariants.parameters import configurable

HEADINGS = ["from __future__ import annotations\n", *([""] if sys.version_info >= (3, 14) else [])]
pytestmark = pytest.mark.parametrize("heading", HEADINGS)


def defined(heading, source):
    namespace = {"ew": ew}
    exec(heading + source, namespace)
    return namespace


def test_a_test_runs_with_warnings_as_errors(suite, heading, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    source = """
import asyncio, elsewhen as ew
@ew.test(budget=3)
def test_named(world: Missing, tmp_path: Path) -> Nothing:
    world.spawn("p", world.store.read, "s")
    world.run()
    assert tmp_path.is_dir()
@ew.test(budget=3)
async def test_annotated(tmp_path: Path[Missing], w: World):
    w.spawn("p", w.store.read, "s")
    await asyncio.sleep(1)
    assert w.time() == 1
@ew.test(budget=3)
async def test_failing(w: later.World):
    await asyncio.to_thread(w.sleep, 1)
    assert False
"""
    (suite.path / "test_it.py").write_text(heading + source)
    result = suite.run("-W", "error", apart=True)
    result.assert_outcomes(passed=2, failed=1)
    result.stdout.fnmatch_lines(["*assert False*"])


def test_the_command_line_finds_and_runs_a_subject(tmp_path, heading):
    source = """
def helper(path: Path): ...
def subject(world: World):
    world.spawn("p", world.store.read, "s")
    world.run()
"""
    (tmp_path / "it.py").write_text(heading + source)
    command = [sys.executable, "-m", "elsewhen", "explore"]
    assert subprocess.run([*command, "it.py:subject"], cwd=tmp_path, capture_output=True).returncode == 0
    listing = subprocess.run([*command, "it.py:subjct"], cwd=tmp_path, capture_output=True, text=True)
    assert "subject" in listing.stderr
    assert "NameError" not in listing.stderr


def test_a_service_is_built_and_served(heading):
    source = """
def app(environ: Environ, start_response: StartResponse):
    start_response("200 OK", [])
    return [b"hello"]
def factory(world: World) -> Application:
    return app
"""
    seen, service = [], ew.Service(defined(heading, source)["factory"])
    assert ew.replay(lambda world: seen.append(service.start(world, "desk").client().get("/").text)).ok
    assert seen == ["hello"]


def test_a_kind_of_invariant_needs_only_the_annotations_of_what_it_is_given(heading):
    kind = configurable(defined(heading, "def kind(most: int, key: Key = None) -> Invariant: return print")["kind"])
    assert kind(most=1).id == "kind"
    with pytest.raises(ew.InputError, match="most"):
        kind(most="many")
    with pytest.raises(ew.InputError, match=r"key.*annotation.*'Key' is not defined"):
        kind(most=1, key="a")
