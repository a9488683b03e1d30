import re
import subprocess
import sys

import pytest

import elsewhen as ew
from elsewhen import api
from tests.promises.surface import SNAPSHOT, surface


def test_the_surface_is_the_snapshot():
    """A line may be added on purpose, or gain an optional argument. None may go."""
    assert list(surface()) == SNAPSHOT.read_text().splitlines()


def test_the_pytest_options_are_the_promised_ones(pytester):
    helped = "\n".join(pytester.runpytest("--help").outlines)
    assert set(re.findall(r"--elsewhen-([\w-]+)", helped)) == {
        *("seed", "budget", "time-limit", "stop-after", "workers", "store", "replay", "debug", "artifacts")
    }


def test_a_type_checker_sees_the_names_that_load():
    assert {name: getattr(api, name) for name in api.__all__} == {name: getattr(ew, name) for name in ew.__all__}
    with pytest.raises(AttributeError, match="explor"):
        ew.explor  # noqa: B018


@pytest.mark.parametrize("package", ["elsewhen_spi", "elsewhen_stores", "elsewhen_invariants"])
def test_the_lower_packages_load_no_simulator(package):
    code = f"import sys, {package}; assert not {{'elsewhen', 'greenlet', 'pytest'}} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
