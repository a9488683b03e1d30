import pkgutil
import textwrap
from contextlib import suppress
from importlib import import_module

import pytest

from tests.conftest import ROOT

_HEADING = "import pytest\nimport elsewhen as ew\nfrom tests.subjects import CRASH, buggy, charge_orders, fixed\n"


class Suite:
    """A user's project with one test file, and no plugins but ours and those that a test names."""

    def __init__(self, pytester):
        self.pytester = pytester
        self.path = pytester.path

    def write(self, source):
        (self.path / "test_it.py").write_text(_HEADING + textwrap.dedent(source), encoding="utf-8")
        return self

    def run(self, *words, apart=False, **options):
        run = self.pytester.runpytest_subprocess if apart else self.pytester.runpytest_inprocess
        return run("-p", "elsewhen.pytest_plugin", *words, **options)


@pytest.fixture(scope="session", autouse=True)
def _loaded_for_good():
    """pytester forgets the modules that a run imports, and a second copy of some, such as PyYAML, does not work."""
    import_module("tests.subjects")
    for package in ("elsewhen_files", "elsewhen_spi", "elsewhen_stores", "elsewhen_invariants", "elsewhen"):
        for module in pkgutil.walk_packages(import_module(package).__path__, f"{package}."):
            if not module.name.endswith("__main__"):
                with suppress(ModuleNotFoundError):  # it needs an extra
                    import_module(module.name)


@pytest.fixture
def suite(pytester, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    return Suite(pytester)
