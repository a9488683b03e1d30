from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session")
def shared():
    """The folder of outside sample files, which is kept beside the checkout and is not part of the project."""
    folder = ROOT.parent / "shared"
    if not (folder / "worldline").is_dir():
        pytest.skip("the WORLDLINE sample files are not beside this checkout")
    return folder
