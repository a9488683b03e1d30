"""The example in docs/examples. Django's settings can be made only once, so it runs in a process of its own."""

import ast
import json
import subprocess
import sys

import pytest

from elsewhen.adapters.servers.binaries import NotInstalled, postgres_folder, redis_server
from tests.conftest import ROOT
from tests.manual import blocks, missing_lines

EXAMPLES = ROOT / "docs" / "examples"
SEARCHES = """
import functools, inspect, json
import elsewhen as ew, test_shop

del test_shop.ORDERS[1:]
test = inspect.unwrap(test_shop.test_every_order_is_charged_once)
on_commit, outbox = (functools.partial(test, form=form) for form in ("on_commit", "outbox"))
crash = ew.FaultDraw("crash_after", process="web", op="call", target="db", event="COMMIT shop_order")
found = ew.explore(on_commit, faults=["crash_after"], max_faults=1, max_failures=1)
print(json.dumps({
    "story": ew.explain(found),
    "crashed": [ew.replay(form, [crash]).outcome.name for form in (on_commit, outbox)],
    "found": [len(found.failures[0].draws), found.failures[0].invariant, found.causes],
    "mended": [ew.replay(outbox, found.failures[0].draws).outcome.name, ew.explore(outbox, budget=3).outcome.name],
}))
"""


def test_on_commit_loses_a_job_and_an_outbox_does_not():
    try:
        redis_server(), postgres_folder()
    except NotInstalled as missing:
        pytest.skip(str(missing))
    ran = subprocess.run([sys.executable, "-c", SEARCHES], cwd=EXAMPLES, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr[-3000:]
    results = json.loads(ran.stdout)
    (shown,) = [block.body for block in blocks(ROOT / "README.md") if block.language == "text"]
    assert not missing_lines(shown, story := results.pop("story")), story
    assert results == {
        "crashed": ["FAIL", "PASS"],
        "found": [1, "assertion", []],
        "mended": ["PASS"] * 2,
    }


def test_the_shop_imports_nothing_of_ours():
    nodes = [node for file in (EXAMPLES / "shop").glob("*.py") for node in ast.walk(ast.parse(file.read_text()))]
    imports = [ast.unparse(node) for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
    assert imports and not [line for line in imports if "elsewhen" in line]
