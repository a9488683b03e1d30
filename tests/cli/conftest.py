import json
import sys
import textwrap
from typing import NamedTuple

import pytest

from elsewhen.cli.main import main
from tests.conftest import ROOT


class Done(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def replay_command(self):
        lines = self.out.splitlines()
        return lines[lines.index("Replay it:") + 1]


@pytest.fixture
def elsewhen(tmp_path, monkeypatch, capfd):
    """Run a command in an empty folder, in this process."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("PYTHONPATH", str(ROOT))

    def run(*words):
        return Done(main([str(word) for word in words]), *capfd.readouterr())

    yield run
    for name, module in list(sys.modules.items()):
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(textwrap.dedent(text), encoding="utf-8")
        return name

    return write


@pytest.fixture
def shop(write):
    """A file with the subjects `buggy` and `fixed`."""
    return write("shop.py", "from tests.subjects import buggy, fixed")
