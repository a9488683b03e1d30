import pytest

from elsewhen_invariants.reading import rows
from elsewhen_invariants.reading import spilling as ledger
from tests.invariants.journals import Journal


@pytest.fixture
def journal():
    return Journal()


@pytest.fixture(params=["small", "large"])
def either_size(request, monkeypatch):
    """Run a test again as if its store spanned many pages and its ledgers had moved to disk."""
    if request.param == "large":
        monkeypatch.setattr(rows, "PAGE", 2)
        monkeypatch.setattr(ledger, "IN_MEMORY", 1)
