import os

import pytest

from tests.postconditions.support import refusing_port, serving


@pytest.fixture(scope="module", autouse=True)
def no_proxies():
    """The peer obeys proxy variables, and no test may reach anything but its own servers."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            patch.delenv(name)
        yield


@pytest.fixture
def server():
    with serving() as server:
        yield server


@pytest.fixture
def closed_port():
    with refusing_port() as port:
        yield port


@pytest.fixture(scope="session")
def peer():
    return pytest.importorskip("worldstate_check.cli").main
