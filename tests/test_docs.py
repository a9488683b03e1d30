"""Runs the manual. Each page is followed from top to bottom, in a copy of docs/examples.

| Block | What is done with it |
|---|---|
| `python` that begins `# name.py` | Written to that file |
| Any other `python` | Joined into `test_example.py`, which must pass |
| `text` | Must be among what that module prints |
| `diff` that begins `# name.py` | Applied to that file |
| `console` | Each `$` command is run, and must print the lines below it, in order. `...` stands for any text |
| `py` that begins `# path` | Must be a piece of that file of the checkout |
| Any other | Must be in `ELSEWHERE`, with the test that covers it, or in `INSTALLING` |
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from elsewhen.adapters.servers.binaries import NotInstalled, postgres_folder, redis_server
from tests.conftest import ROOT
from tests.manual import blocks, missing_lines, prose

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("adr/*.md")])
NO_TESTS_COLLECTED = 5
SERVERS = {"ew.postgres(": postgres_folder, "ew.redis(": redis_server}
TYPED = re.compile(r"\(Pdb\) (.*\n)")
# These install packages. .ci/run does what the first two do, and the hunt is too slow for it.
INSTALLING = {("README.md", "sh"), ("CONTRIBUTING.md", "sh"), ("hunt.md", "sh")}
EXTENDING = "tests/invariants/test_extending.py::test_the_installed_kind_finds_the_bug"
ELSEWHERE = {
    **{("0007-the-invariant-contract.md", language): EXTENDING for language in ("py", "toml", "yaml")},
    ("saved-runs.md", "sql"): "tests/stores/test_export.py::test_a_search_is_exported_world_by_world",
    ("stores.md", "toml"): "tests/stores/test_backends.py::test_the_manuals_entry_point_registers_its_backend",
    ("README.md", "text"): "tests/servers/test_shop.py::test_on_commit_loses_a_job_and_an_outbox_does_not",
    ("reference.md", "signature"): "tests/promises/test_reference.py::test_the_reference_is_current",
}


def is_run(page, block):
    return block.language in ("python", "text", "diff", "console") and (page.name, block.language) not in ELSEWHERE


def shell(command, folder, typed=""):
    # pytest words an assertion differently when it believes that it is in CI. Its other plugins only slow its start.
    environment = {name: value for name, value in os.environ.items() if name not in ("CI", "BUILD_NUMBER")} | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTEST_PLUGINS": "elsewhen.pytest_plugin" + ",pytest_django.plugin" * ("--ds" in command),
        "COLUMNS": "120",
    }
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "input": typed}
    return subprocess.run(command, shell=True, cwd=folder, env=environment, **options)


def patch(file, diff):
    before, after = ("".join(line[1:] for line in diff.splitlines(True) if line[0] in signs) for signs in (" -", " +"))
    assert file.read_text().count(before) == 1, f"this does not fit {file.name}:\n{diff}"
    file.write_text(file.read_text().replace(before, after))


def run_session(session, folder):
    for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", session, re.MULTILINE):
        ran = shell(command, folder, "".join(TYPED.findall(shown)) + "continue\n")
        shown = TYPED.sub("(Pdb) ", shown)  # a pipe does not echo what is typed
        assert shown or ran.returncode == 0, f"{command} failed:\n{ran.stdout}"
        assert not missing_lines(shown, ran.stdout), f"{command} prints something else:\n{ran.stdout}"


def follow(steps, folder):
    """The joined module goes first, since commands may use the files that it writes."""
    for block in steps:
        if block.language == "python" and block.file:
            (folder / block.file).write_text(block.body)
    if code := "\n\n".join(block.body for block in steps if block.language == "python" and not block.file):
        (folder / "test_example.py").write_text(code)
        ran = shell("pytest -q -s test_example.py", folder)
        assert ran.returncode in (0, NO_TESTS_COLLECTED), ran.stdout
    for block in steps:
        if block.language == "text":
            assert code and not missing_lines(block.body, ran.stdout), f"nothing prints this:\n{block.body}"
        elif block.language == "diff":
            patch(folder / block.file, block.body)
        elif block.language == "console":
            assert block.body.startswith("$ ")
            run_session(block.body, folder)


@pytest.mark.parametrize("page", [p for p in PAGES if any(is_run(p, b) for b in blocks(p))], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path):
    steps = [block for block in blocks(page) if is_run(page, block)]
    try:
        for call, find in SERVERS.items():
            if any(call in block.body for block in steps):
                find()
    except NotInstalled as missing:
        pytest.skip(str(missing))
    follow(steps, shutil.copytree(ROOT / "docs/examples", tmp_path / "project"))


@pytest.mark.parametrize(
    "wrong",
    [
        "```console\n$ echo one\ntwo\n```",
        "```console\n$ echo one; echo two\ntwo\none\n```",
        "```console\n$ false\n```",
        "```text\nnever printed\n```",
        "```python\n# a.py\none = 1\n```\n```diff\n# a.py\n-two = 2\n```",
        "```python\nassert False\n```",
    ],
)
def test_a_wrong_example_is_noticed(wrong, tmp_path):
    (tmp_path / "page.md").write_text(wrong)
    with pytest.raises(AssertionError):
        follow(blocks(tmp_path / "page.md"), tmp_path)


def defines(path, test):
    return f"\ndef {test}(" in (ROOT / path).read_text()


def test_no_example_is_left_out():
    others = [(page.name, block) for page in PAGES for block in blocks(page) if not is_run(page, block)]
    pieces = [block for _, block in others if block.language == "py" and block.file]
    assert [block for block in pieces if block.body not in (ROOT / block.file).read_text()] == []
    assert {(name, block.language) for name, block in others if block not in pieces} == {*ELSEWHERE, *INSTALLING}
    assert [test for test in ELSEWHERE.values() if not defines(*test.split("::"))] == []


def test_each_row_of_the_readmes_stacks_names_a_test():
    section = (ROOT / "README.md").read_text().partition("## Does my stack work?")[2].partition("\n## ")[0]
    rows = [line for line in section.splitlines() if line.startswith("|")][2:]
    named = [re.search(r'\| \[test\]\((\S+) "(\w+)"\) \|$', row) for row in rows]
    assert rows and [row for row, test in zip(rows, named, strict=True) if not (test and defines(*test.groups()))] == []


def test_the_readmes_tests_are_short():
    lengths = [len(block.body.splitlines()) for block in blocks(ROOT / "README.md") if block.language == "python"]
    assert lengths and max(lengths) <= 25


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    def leads(path, anchor):
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"\]\((?!https?:)([^)# ]*)#?([^) ]*)", re.sub(r"`[^`\n]*`", "", prose(page)))
    assert [link for link in links if not leads(*link)] == []
