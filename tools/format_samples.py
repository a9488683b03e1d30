"""Write one small file of each stored format to tests/promises/formats/VERSION. Run it once, at a release."""

import contextlib
import tempfile
import time
from pathlib import Path

from fastapi.testclient import TestClient

import elsewhen as ew
from elsewhen.adapters.recorder import Recorder
from elsewhen.cli.main import main
from elsewhen.samples.service_app import create_app
from elsewhen.scenario.samples import sample_path
from tests.subjects import charging

FOLDER = Path(__file__).resolve().parent.parent / "tests" / "promises" / "formats" / ew.__version__
SUBJECT = "from tests.subjects import charging\n\nsubject = charging(orders=2)\n"
SPEC = "{version: 1, task: sample, checks: [{id: present, type: file, path: spec.yaml, exists: true}]}"


def write_store(path: Path) -> None:
    with ew.SqliteStore(path) as store:
        placed = ew.Event("Placed", {"total": 2**70, "name": "Zoë"}, id="first", meta={"by": "web"})
        store.commit(ew.Write("order-1", placed, time_ns=5, token=7))
        store.commit(ew.Write("audit", ew.Event("Seen", [1.5, None]), time_ns=6))


def write_recording(path: Path) -> None:
    with TestClient(Recorder(create_app(), path)) as client:
        client.put("/reports/smoke", json={"confidence": 0.8})
        client.put("/reports/glow", json={"confidence": 0.7})
        client.put("/corrections/withdrawn", json={"corrects": "glow"})
        time.sleep(0.1)
        client.get("/decision")


def write_all(folder: Path) -> None:
    """The current folder is used for scratch files."""
    write_store(folder / "store.db")
    write_recording(folder / "recording.db")
    delay = ew.FaultDraw("delay", process="worker", op="deliver", target="orders", event="orders:1")
    crash = ew.FaultDraw("crash_after", process="worker", op="call", target="charge", event="0")
    ew.save_draws(folder / "draws.json", [delay, crash], seed=3)
    failure = ew.minimize(charging(), [crash]).failures[0]
    ew.save_genome(folder / "genome.json", ew.extract(charging(), failure))
    ew.save_genome(folder / "genome-2.json", next(k.genome for k in ew.known_failures() if k.name == "stuck_lock"))
    Path("subject.py").write_text(SUBJECT)
    Path("spec.yaml").write_text(SPEC)
    Path("cold_chain.yaml").write_bytes(sample_path("cold_chain").read_bytes())
    for command in (
        ["replay", "subject.py:subject", folder / "draws.json", "--save", folder / "run.db"],
        ["export", folder / "run.db", "--out", folder / "export.db"],
        ["explore", "cold_chain.yaml", "--max-failures", 1, "--report", folder / "search.json"],
        ["verify", "spec.yaml", "--report", folder / "postconditions.json"],
    ):
        if main([str(word) for word in command]) == 2:
            raise SystemExit(f"{command[0]} failed")


if __name__ == "__main__":
    FOLDER.mkdir()  # a release's samples never change
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        write_all(FOLDER)
