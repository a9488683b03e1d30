"""eventsourcing's event store, assembled from a mapper and an application recorder."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import cast
from uuid import UUID

from eventsourcing.domain import DomainEvent
from eventsourcing.persistence import ApplicationRecorder, DatetimeAsISO, EventStore, JSONTranscoder, Mapper, UUIDAsHex
from eventsourcing.popo import POPOApplicationRecorder
from eventsourcing.sqlite import SQLiteApplicationRecorder, SQLiteDatastore

from bench.speed.sampling import require
from bench.speed.stores import Log

SYNCHRONOUS_FULL = 2


@dataclass(frozen=True, kw_only=True)
class Deposited(DomainEvent):
    cents: int
    currency: str


def sqlite_recorder(path: Path, stack: ExitStack) -> ApplicationRecorder:
    datastore = SQLiteDatastore(str(path))
    stack.callback(datastore.close)
    recorder = SQLiteApplicationRecorder(datastore)
    recorder.create_table()
    with datastore.transaction(commit=False) as cursor:
        cursor.execute("SELECT * FROM pragma_journal_mode, pragma_synchronous")
        require(tuple(cursor.fetchone()) == ("wal", SYNCHRONOUS_FULL), "eventsourcing is as durable as SqliteStore")
    return recorder


@contextmanager
def open_log(path: Path | None) -> Iterator[Log]:
    transcoder = JSONTranscoder()
    transcoder.register(UUIDAsHex())
    transcoder.register(DatetimeAsISO())
    ids: dict[int, UUID] = {}

    def append(stream: int, versions: range) -> None:
        if stream not in ids:
            ids[stream] = UUID(int=stream)
        account = ids[stream]
        now = datetime.now(UTC)  # Once a commit, as our stores do.
        store.put([Deposited(account, version, now, cents=version, currency="EUR") for version in versions])

    def read(stream: int) -> list[int]:
        return [event.cents for event in cast(Iterator[Deposited], store.get(ids[stream]))]

    with ExitStack() as stack:
        recorder = POPOApplicationRecorder() if path is None else sqlite_recorder(path, stack)
        store = EventStore[UUID](Mapper(transcoder), recorder)
        yield Log(append, read)
