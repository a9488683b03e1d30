"""Our stores beside eventsourcing's recorders with their mapper, and the calm fault wrapper beside what it wraps.

Both sides start from Python values, check the stream's version, and read back to Python values. On SQLite both use
write-ahead logging with `synchronous=FULL`.
"""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import elsewhen as ew
from bench.speed.measuring import Contender, Row, Target
from bench.speed.sampling import Stopwatch, require, scaled

STREAM_LENGTH = 100


class Log(NamedTuple):
    append: Callable[[int, range], object]
    """Takes a stream's number and the versions to write in one commit."""
    read: Callable[[int], list[int]]
    """Returns each event's `cents`."""


Opener = Callable[[Path | None], AbstractContextManager[Log]]


def log_over(store: ew.EventStore) -> Log:
    def append(stream: int, versions: range) -> None:
        events = [ew.Event("Deposited", {"cents": version, "currency": "EUR"}) for version in versions]
        store.append(f"account-{stream}", *events, expected_version=versions[0] - 1)

    return Log(append, lambda stream: [record.payload["cents"] for record in store.read(f"account-{stream}")])


@contextmanager
def open_ours(path: Path | None) -> Iterator[Log]:
    with ew.MemoryStore() if path is None else ew.SqliteStore(path) as store:
        yield log_over(store)


@contextmanager
def open_wrapped(path: Path | None) -> Iterator[Log]:
    with ew.MemoryStore() if path is None else ew.SqliteStore(path) as store:
        yield log_over(ew.FaultyStore(store, ew.Faults.replay([])))


def open_eventsourcing(path: Path | None) -> AbstractContextManager[Log]:
    from bench.speed.peer_store import open_log

    return open_log(path)


def seconds_an_event(opener: Opener, streams: int, *, on_disk: bool, batch: int, timed: tuple[str, ...]) -> float:
    with tempfile.TemporaryDirectory() as folder, opener(Path(folder, "log.db") if on_disk else None) as log:
        with Stopwatch(wall=on_disk) as appends:
            for stream in range(streams):
                for first in range(1, STREAM_LENGTH + 1, batch):
                    log.append(stream, range(first, first + batch))
        with Stopwatch(wall=on_disk) as reads:
            read = [log.read(stream) for stream in range(streams)]
    require(read == [list(range(1, STREAM_LENGTH + 1))] * streams, "every event is read back")
    seconds = {"appends": appends.seconds, "reads": reads.seconds}
    return sum(seconds[part] for part in timed) / (streams * STREAM_LENGTH)


def beside_eventsourcing(title: str, streams: int, ratio: float, *, on_disk: bool, batch: int, timed: str) -> Row:
    sample = partial(seconds_an_event, streams=streams, on_disk=on_disk, batch=batch, timed=(timed,))
    contenders = [
        Contender("elsewhen", partial(sample, open_ours)),
        Contender("eventsourcing", partial(sample, open_eventsourcing), needs="eventsourcing"),
    ]
    unit = "µs an event" if on_disk else "CPU µs an event"
    return Row(title, unit, contenders, [Target("elsewhen", ("eventsourcing",), ratio)])


def memory_appends(effort: float) -> Row:
    return beside_eventsourcing("Memory appends", scaled(200, effort), 1 / 3, on_disk=False, batch=1, timed="appends")


def sqlite_batches(effort: float) -> Row:
    title = "SQLite appends in batches of 100"
    return beside_eventsourcing(title, scaled(200, effort), 1 / 2, on_disk=True, batch=100, timed="appends")


def sqlite_reads(effort: float) -> Row:
    title = "SQLite reads of 100-event streams"
    return beside_eventsourcing(title, scaled(200, effort), 1 / 2, on_disk=True, batch=100, timed="reads")


def sqlite_appends(effort: float) -> Row:
    title = "SQLite appends, each one durable"
    return beside_eventsourcing(title, scaled(5, effort), 1, on_disk=True, batch=1, timed="appends")


def calm_wrapper(effort: float) -> Row:
    sample = partial(seconds_an_event, streams=scaled(200, effort), on_disk=False, batch=1, timed=("appends", "reads"))
    contenders = [
        Contender("FaultyStore", partial(sample, open_wrapped)),
        Contender("MemoryStore", partial(sample, open_ours)),
    ]
    title = "The calm FaultyStore: single appends, then reads"
    return Row(title, "CPU µs an event", contenders, [Target("FaultyStore", ("MemoryStore",), 1.3)])
