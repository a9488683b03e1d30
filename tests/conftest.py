import gc
import importlib
import os
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")

ROOT = Path(__file__).resolve().parent.parent
# Tests run printed commands, which name no folder, as a user would in an active environment.
os.environ["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ.get("PATH", "")])


def pytest_configure(config):
    """Give the run a cache of its own, which xdist's workers and every subprocess inherit."""
    if not hasattr(config, "workerinput"):
        folder = tempfile.TemporaryDirectory(prefix="elsewhen-cache-")
        config.add_cleanup(folder.cleanup)
        os.environ["ELSEWHEN_CACHE"] = folder.name


@pytest.fixture(autouse=True, scope="module")
def _small_heap(request):
    """Many a search ends with a full collection, which would walk all that the earlier tests have imported."""
    if "gc" in vars(request.module):  # it looks for leaks, and frozen garbage would be one
        gc.unfreeze()
    else:
        gc.collect()
        gc.freeze()


def pytest_unconfigure():
    gc.unfreeze()  # or their finalisers would run only once the interpreter is half gone


@pytest.fixture(scope="session")
def shared():
    """The folder of outside sample files, which is kept beside the checkout and is not part of the project."""
    folder = ROOT.parent / "shared"
    if not (folder / "worldline").is_dir():
        pytest.skip("the WORLDLINE sample files are not beside this checkout")
    return folder


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Make a package of some modules' texts, as an installer would, so that it counts as a library. Then import it."""
    packages = []

    def install(package, modules):
        packages.append(package)
        for folder in (package, f"{package}-1.dist-info"):
            (tmp_path / folder).mkdir()
        (tmp_path / f"{package}-1.dist-info/RECORD").write_text(f"{package}/__init__.py,,\n")
        for name, text in modules.items():
            (tmp_path / package / f"{name}.py").write_text(text)
        monkeypatch.syspath_prepend(tmp_path)
        return importlib.import_module(package)

    yield install
    for name in [name for name in sys.modules if name.partition(".")[0] in packages]:
        del sys.modules[name]
