"""How much memory `elsewhen check` and `elsewhen export` take on a large saved run."""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path

from bench.durability_ledger import Violation
from elsewhen_spi import Event, Write, digest, journal
from elsewhen_stores import SqliteStore

LIMIT_MEGABYTES = 200
_BATCH = 2000
# The peak is read in the child: the one that `wait` reports starts from the parent's own.
_MEASURED = """
import sys
from elsewhen.cli.main import main
code = main(sys.argv[1:])
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
sys.exit(code)
"""


def peak_megabytes(folder: Path, events: int) -> dict[str, int]:
    """Check and export a run of about that many records, and return each command's peak memory. Linux only."""
    path = folder / "run.db"
    _write_run(path, events // 5)
    peaks = {}
    for command in (["check", str(path)], ["export", str(path), "--out", str(folder / "export.db")]):
        output = subprocess.check_output([sys.executable, "-c", _MEASURED, *command], text=True)
        peaks[command[0]] = int(output.split()[-1]) // 1024
    if max(peaks.values()) >= LIMIT_MEGABYTES:
        raise Violation(f"the peaks were {peaks} MB")
    return peaks


def _write_run(path: Path, orders: int) -> None:
    """Each order is placed in a stream of its own, acknowledged, delivered, decided on and charged."""
    with SqliteStore(path) as store:
        store.commit(Write(journal.WORLD, Event("Started", {"format": journal.FORMAT, "seed": 0}), time_ns=0))
        for first in range(0, orders, _BATCH):
            store.commit(*(write for order in range(first, min(first + _BATCH, orders)) for write in _order(order)))
        store.commit(Write(journal.WORLD, Event("Stopped", {"failure": None, "pending": 0}), time_ns=orders))
        chain = digest(store)
        ending = {"time_ns": orders, "failure": None, "verdicts": [], "digest": chain}
        store.commit(Write(journal.WORLD, Event("Ended", ending | {"seal": journal.seal(ending)}), time_ns=orders))


def _order(order: int) -> list[Write]:
    stream, payload = f"order-{order}", {"order": order, "note": "x" * 100}
    origin = {"stream": stream, "version": 1}
    receipt = {"process": "shop", "id": f"{stream}:1", "kind": "Placed", **origin}
    delivery = Event("Placed", payload, id=f"{stream}:1", meta={"sent_ns": order, "meta": {}, **origin})
    charge = {"name": "charge", "key": str(order), "idempotent": False, "ran": True, "process": "worker"}
    choice = {"rule": "ship", "option": True, "truth_option": True, "witness": []}
    decision = {"process": "worker", "actor": "worker", "view_from": 0, "view_to": order + 1, **choice}
    return [
        Write(stream, Event("Placed", payload), time_ns=order),
        Write(journal.WORLD, Event("Acknowledged", receipt), time_ns=order),
        Write(f"{journal.VIEW_PREFIX}worker", delivery, time_ns=order),
        Write(journal.DECISIONS, Event("decision", decision, id="decision:worker:ship"), time_ns=order),
        Write(journal.EFFECTS, Event("effect", charge), time_ns=order),
    ]
