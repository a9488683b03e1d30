"""A whole default search of the buggy worker, beside the same search by release 0.1.0, taken from git."""

import io
import os
import subprocess
import sys
import tarfile
import tempfile
from functools import partial
from pathlib import Path

from bench.speed.measuring import Absent, Contender, Row, Target
from bench.speed.sampling import scaled

RELEASE = "8247dc4"
ROOT = Path(__file__).resolve().parents[2]
PACKAGES = ("src", "spi", "stores", "invariants")
SAMPLE = """
import sys
from functools import partial
from bench.speed.searching import seconds_to_failure
from bench.speed.worker import blocking_worker, drive

search = partial(drive, blocking_worker, strategy="auto", max_failures=5)
seconds_to_failure(search, 1)
print(seconds_to_failure(search, int(sys.argv[1])))
"""


def seconds_a_search(checkout: Path, seeds: int) -> float:
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(str(checkout / folder) for folder in PACKAGES)}
    command = [sys.executable, "-c", SAMPLE, str(seeds)]
    return float(subprocess.run(command, cwd=checkout, env=environment, check=True, stdout=subprocess.PIPE).stdout)


def seconds_a_search_of_the_release(seeds: int) -> float:
    archive = subprocess.run(["git", "archive", RELEASE, *PACKAGES, "bench"], cwd=ROOT, check=True, capture_output=True)
    with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
        return seconds_a_search(Path(folder), seeds)


def default_search(effort: float) -> Row:
    if subprocess.run(["git", "cat-file", "-e", RELEASE], cwd=ROOT, capture_output=True).returncode:
        raise Absent(f"this checkout's history does not hold commit {RELEASE}")
    seeds = scaled(5, effort)
    contenders = [
        Contender("elsewhen", partial(seconds_a_search, ROOT, seeds)),
        Contender("release 0.1.0", partial(seconds_a_search_of_the_release, seeds)),
    ]
    targets = [Target("elsewhen", ("release 0.1.0",), 1 / 4)]
    return Row("The buggy worker: a whole default search", "CPU ms", contenders, targets, scale=1e3, most_rounds=5)
