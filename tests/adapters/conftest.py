from importlib import import_module

import pytest

from tests.conftest import ROOT


@pytest.fixture
def example(monkeypatch):
    """Imports a module of docs/examples by name."""
    monkeypatch.syspath_prepend(ROOT / "docs" / "examples")
    return import_module
