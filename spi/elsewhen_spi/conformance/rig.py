"""What every clause works with. Nothing here uses `assert`, which `python -O` would turn into a pass."""

from __future__ import annotations

import reprlib
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeAlias, TypeVar
from uuid import uuid4

from elsewhen_spi import Event, EventStore, Record

Clause: TypeAlias = "Callable[[Rig], None]"
"""A check whose name is the clause's, and whose docstring states it."""

_Error = TypeVar("_Error", bound=Exception)
_RUNAWAY = 50_000
_brief = reprlib.Repr()
_brief.maxlist = _brief.maxtuple = 12
_brief.maxstring = _brief.maxother = 200


class ContractBroken(AssertionError):
    """A store broke the contract. `clauses` names the parts that it broke."""

    def __init__(self, message: str, clauses: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.clauses = tuple(clauses)


class NotClaimed(Exception):
    """The clause is about something that this store does not claim."""


class Rig:
    """Opens the stores that one clause asks for, and closes them afterwards."""

    def __init__(self, factory: Callable[..., EventStore], durable: bool, shared: bool, timeout: float, folder: Path):
        self.durable = durable
        self.shared = shared
        self._factory = factory
        self._timeout = timeout
        self._folder = folder
        self._opened: list[tuple[EventStore, Path]] = []

    def new(self, *, claiming: str | None = None) -> EventStore:
        """Return an empty store."""
        store = self._open(self._folder / f"log_{uuid4().hex}")
        if claiming is not None and claiming not in store.capabilities:
            raise NotClaimed(f"the store does not claim {claiming!r}")
        same(store.read_all(), [], "the contents of a store fresh from the factory")
        return store

    def reopen(self, store: EventStore) -> EventStore:
        """Close a store and open its log again."""
        if not self.durable:
            raise NotClaimed("durable=True was not given")
        store.close()
        return self._open(self._place_of(store))

    def beside(self, store: EventStore) -> EventStore:
        """Open a store's log a second time, while it is still open."""
        if not self.shared:
            raise NotClaimed("shared=True was not given")
        return self._open(self._place_of(store))

    def close(self) -> None:
        """Close every store. The `closing` clause judges whether that works."""
        while self._opened:
            with suppress(Exception):
                self._opened.pop()[0].close()

    def wait_for(self, inbox: Inbox, count: int) -> None:
        """Give deliveries time to arrive, since a backend may make them from another thread."""
        deadline = time.monotonic() + self._timeout
        while len(inbox) < count and time.monotonic() < deadline:
            time.sleep(0.002)

    def receives(self, inbox: Inbox, records: list[Record], what: str) -> None:
        """Fail the clause unless exactly these records arrive."""
        self.wait_for(inbox, len(records))
        same([record.version for record in inbox], [record.version for record in records], f"the versions {what}")
        same(list(inbox), records, f"the records {what}")

    def together(self, *jobs: Callable[[], object]) -> None:
        """Run the jobs in threads that switch as often as they can, and raise the first error."""
        errors: list[BaseException] = []
        start = threading.Barrier(len(jobs))

        def work(job: Callable[[], object]) -> None:
            start.wait()
            try:
                job()
            except BaseException as error:
                errors.append(error)

        threads = [threading.Thread(target=work, args=(job,), daemon=True) for job in jobs]
        interval = sys.getswitchinterval()
        sys.setswitchinterval(1e-5)
        try:
            for thread in threads:
                thread.start()
            deadline = time.monotonic() + max(self._timeout, 10) * 12
            for thread in threads:
                thread.join(deadline - time.monotonic())
        finally:
            sys.setswitchinterval(interval)
        if errors:
            raise errors[0]
        require(not any(thread.is_alive() for thread in threads), "a thread never finished")

    def _open(self, place: Path) -> EventStore:
        store = self._factory(place) if self.durable else self._factory()
        require(isinstance(store, EventStore), f"the factory gave a {type(store).__name__}, not an EventStore")
        self._opened.append((store, place))
        return store

    def _place_of(self, store: EventStore) -> Path:
        return next(place for opened, place in self._opened if opened is store)


class Inbox(list[Record]):
    """A handler that keeps what it is given, and stops a store that would deliver for ever."""

    def __call__(self, record: Record) -> None:
        require(len(self) < _RUNAWAY, "deliveries never end")
        self.append(record)


def events(count: int) -> list[Event]:
    """Return events that can be told apart."""
    return [Event("Counted", {"n": number}) for number in range(count)]


def require(condition: object, complaint: str) -> None:
    """Fail the clause unless the condition holds."""
    if not condition:
        raise ContractBroken(complaint)


def same(actual: object, expected: object, what: str) -> None:
    """Fail the clause unless two values are equal in type too, so that 1, 1.0 and True all differ."""
    if _typed(actual) == _typed(expected):
        return
    if isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        for index, (got, wanted) in enumerate(zip(actual, expected, strict=True)):
            same(got, wanted, f"{what}, item {index}")
    raise ContractBroken(f"{what}: expected {_describe(expected)}, got {_describe(actual)}")


@contextmanager
def refused(error_type: type[_Error], what: str) -> Iterator[list[_Error]]:
    """Fail the clause unless the block raises `error_type`, which is then put in the yielded list."""
    caught: list[_Error] = []
    try:
        yield caught
    except error_type as error:
        caught.append(error)
    except Exception as error:
        raise ContractBroken(f"{what} raised {error!r}, not {error_type.__name__}") from error
    else:
        raise ContractBroken(f"{what} was accepted; it must raise {error_type.__name__}")


def _typed(value: Any) -> object:
    if isinstance(value, Record):
        return "record", _typed([*value, value.payload, value.meta])
    if isinstance(value, dict):
        return {key: _typed(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return isinstance(value, list), [_typed(item) for item in value]
    return type(value), repr(value) if isinstance(value, float) else value


def _describe(value: object) -> str:
    if isinstance(value, Record):
        return f"Record{_brief.repr(tuple(value))}"
    text = _brief.repr(value)
    return f"{len(value)} items, {text}" if isinstance(value, list) and len(value) > _brief.maxlist else text
