"""Every built-in on one large SQLite store: its time as a multiple of a bare scan, and the peak memory so far.

Run it as `python -m bench.invariants [EVENTS]`. Linux only.
"""

from __future__ import annotations

import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import elsewhen as ew

LIMIT_MEGABYTES = 200
_RECORDS_PER_ORDER = 9
_BATCH = 500

lib = ew.invariants
CHECKS = [
    lib.effects_at_most_once(),
    lib.steps_at_most_once(),
    lib.gapless_sequence(),
    lib.tokens_never_decrease(),
    lib.one_terminal_outcome(started="StepStarted"),
    lib.no_step_left_open(),
    lib.no_acknowledged_write_lost(),
    lib.every_event_delivered(),
    lib.projection_equals_fold(
        source="orders", projection="order-*", field="payload.orders", fold=lambda count, _: count + 1, initial=0
    ),
    lib.always(field="payload.seq", min=1),
    lib.response(role="worker", trigger_kind="Placed", response_kind="Placed", within_ns=0),
    lib.absence(match={"kind": "Cancelled"}, scope="decisions"),
    lib.epistemic(),
    lib.epistemic(rule="permitted_only").named("permitted_only"),
    lib.latency(role="worker", kind="Placed", bound_ns=0),
    lib.ordering(),
    lib.duplicate(),
    lib.quorum(option="go", min_sources=1, window_ns=1000, exclude_corrected=True),
    lib.decision(),
]


def _order(number: int) -> Iterator[tuple[str, ew.Event]]:
    """An order is placed, delivered, decided on, charged and worked through in a stream of its own."""
    id, meta = f"placed-{number:032}", {"source_id": f"shop-{number}"}
    yield "orders", ew.Event("Placed", {"acks": id}, id=id, meta=meta)
    told = {"process": "worker", "stream": "orders", "version": number, "id": id, "kind": "Placed"}
    yield "$world", ew.Event("Acknowledged", told)
    sent = {"stream": "orders", "version": number, "sent_ns": number, "meta": meta}
    yield "$view/worker", ew.Event("Placed", {"acks": id}, id=id, meta=sent)
    made = {"process": "worker", "actor": "worker", "rule": "ship", "option": "go", "truth_option": "go"}
    yield "$decisions", ew.Event("decision", made | {"witness": [], "view_from": 0, "view_to": number})
    for name in ("charge", "notify"):
        yield "$effects", ew.Event("effect", {"name": name, "key": id, "idempotent": False, "ran": True})
    for seq, kind in enumerate(("StepStarted", "StepCompleted", "ExecutionCompleted"), 1):
        yield f"order-{number}", ew.Event(kind, {"step": "charge", "seq": seq, "token": 1, "orders": number})


def fill(store: ew.EventStore, events: int) -> None:
    role = ew.Event("Role", {"process": "worker", "visibility": []})
    feed = ew.Event("Subscribed", {"process": "worker", "subscription": 1, "stream": "orders", "after": 0})
    store.commit(ew.Write("$world", role, feed, time_ns=0))
    orders = range(1, events // _RECORDS_PER_ORDER + 2)
    for start in range(0, len(orders), _BATCH):
        batch = orders[start : start + _BATCH]
        store.commit(*(ew.Write(stream, event, time_ns=n) for n in batch for stream, event in _order(n)))


def _peak_megabytes() -> int:
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) // 1024


def main(events: int = 1_000_000) -> int:
    with tempfile.TemporaryDirectory() as folder, ew.SqliteStore(Path(folder, "run.db")) as store:
        fill(store, events)
        began = time.process_time()
        print(f"{sum(1 for _ in store.scan()):,} records")
        scan_seconds, held = time.process_time() - began, True
        for check in CHECKS:
            began = time.process_time()
            outcome = check(store).outcome
            held &= outcome is ew.Outcome.PASS
            scans = (time.process_time() - began) / scan_seconds
            print(f"{check.id:28} {outcome:8} {scans:5.1f} scans {_peak_megabytes():5} MB", flush=True)
    return 0 if held and _peak_megabytes() < LIMIT_MEGABYTES else 1


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
