"""One real SQLite connection under a world: its fault points, its transaction and its waits for a lock."""

from __future__ import annotations

import sqlite3
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, TypeVar

import attrs

from elsewhen.adapters.sql.functions import replace_ambient_functions
from elsewhen.adapters.sql.statements import Statement
from elsewhen.inner_seam import (
    CALL,
    Access,
    Answer,
    Incarnation,
    ManagedFiles,
    Meaning,
    Operation,
    Seam,
    Strand,
    is_told,
    keep_answer,
)
from elsewhen_spi.journal import STATEMENTS

Result = TypeVar("Result")

_COMMIT = attrs.evolve(CALL, event_is_shape=True, system="sqlite")
# Until a commit, there is nothing that could have happened behind an error, or that could outlive a crash.
_WRITE = attrs.evolve(_COMMIT, kinds=("crash", "reject", "pause", "terminate"), access=Access.WRITE)
_READ = attrs.evolve(_WRITE, access=Access.READ)
# These cost real time, so they are 0 except during a statement that names them.
_ZEROED = ("busy_timeout", "synchronous")
_FULL = 2


class Home(NamedTuple):
    """A database's place on a disk."""

    name: str
    use: Callable[[], object]
    """Makes the running process a user of that disk."""


class Locks:
    """The transactions of all databases of one world."""

    def __init__(self, seam: Seam) -> None:
        self.released = seam.wait_queue("a database's lock", Meaning.STUCK)
        self.held_by_tasks: dict[ManagedConnection, Incarnation | None] = {}


class ManagedConnection:
    def __init__(self, seam: Seam, name: str, real: sqlite3.Connection) -> None:
        self.real = real
        self.name = name
        self.home: Home | None = None
        self._seam = seam
        self._locks = seam.state(Locks)
        self._files = seam.state(ManagedFiles)
        self._changes = real.total_changes
        self._users: set[Incarnation] = set()
        self._maker: tuple[Strand, int] | None = None
        self._held = False
        self._holder: Incarnation | None = None
        self._has_read = False
        self._written: str | None = None
        self._outer_savepoint: str | None = None
        self._in_own_pragma = False
        self._settings: dict[str, int] = {}
        """The application's values of the pragmas that have been zeroed."""
        for pragma in _ZEROED:
            self._zero(pragma)
        replace_ambient_functions(real)
        seam.on_close(real.close)
        seam.on_close(self._check_nothing_went_round)

    @property
    def in_transaction(self) -> bool:
        """Whether the caller has a transaction open. Another process's does not count."""
        return self.real.in_transaction and not self._is_taken()

    @property
    def begins_implicitly(self) -> bool:
        return self.real.isolation_level is not None and getattr(self.real, "autocommit", None) is not True

    def bind_to_this_thread(self) -> None:
        """The driver's own check sees only the one real thread."""
        self._maker = self._thread()

    def _thread(self) -> tuple[Strand, int]:
        return self._seam.strand.thread(), threading.get_ident()

    def _check_thread(self) -> None:
        """Processes may share a connection, and so may a server's requests, since not every server has threads."""
        if self._maker is None:
            return
        (maker, its_ident), (user, ident) = self._maker, self._thread()
        if maker.life is user.life and ident != its_ident and (maker.is_thread or user.is_thread):
            if not (maker.is_lent or user.is_lent):
                raise sqlite3.ProgrammingError(
                    "SQLite objects created in a thread can only be used in that same thread."
                )
            problem = "is used on another thread, which sqlite3 refuses without check_same_thread=False"
            self._seam.remark(f"a connection to {self.name}", problem, "database thread")

    def execute(
        self,
        statement: Statement,
        operation: Callable[[], Result],
        *,
        begins: bool,
        answer: Callable[[Result], Answer] | None = None,
    ) -> Result:
        """Run a statement. `begins` says that the driver will open a transaction for it if none is open."""
        self._check_thread()
        attempt = partial(self._when_unlocked, statement, operation)
        releases = statement.verb == "RELEASE" and statement.subject == self._outer_savepoint
        if statement.verb == "COMMIT" or releases:
            return self._committing(attempt)
        if statement.writes and not (begins or self.in_transaction):
            return self._pass_point(f"{statement.name} (autocommit)", _COMMIT, attempt, answer)
        if statement.writes or statement.reads or statement.locks:
            return self._pass_point(statement.name, _READ if statement.reads else _WRITE, attempt, answer)
        return attempt()

    def commit(self) -> None:
        self._check_thread()
        if getattr(self.real, "autocommit", None) is not True and not self._is_taken():
            self._committing(partial(self._when_unlocked, Statement("COMMIT", "", False), self.real.commit))
            self._let_go()

    def rollback(self) -> None:
        """No fault strikes here: a rollback that fails is finished by the next connection."""
        if self._seam.has_ended:
            return
        if getattr(self.real, "autocommit", None) is not True and not self._is_taken():
            self.real.rollback()
            self._let_go()

    def close(self) -> None:
        self._check_nothing_went_round()
        self.real.close()
        self._let_go()

    def screened(self, callback: Callable[..., Any] | None) -> Any:
        """Wrap one of the application's callbacks, so that it neither sees nor stops the world's own pragmas."""
        return None if callback is None else lambda *args: 0 if self._in_own_pragma else callback(*args)

    def _committing(self, attempt: Callable[[], Result]) -> Result:
        if self._written is None or self._is_taken():
            return attempt()
        try:
            return self._pass_point(f"COMMIT {self._written}", _COMMIT, attempt)
        except sqlite3.OperationalError as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_IOERR:
                self._abandon()  # as SQLite does, so the caller cannot tell a refused commit from a lost answer
            raise

    def _pass_point(
        self,
        event: str,
        operation: Operation,
        attempt: Callable[[], Result],
        answer: Callable[[Result], Answer] | None = None,
    ) -> Result:
        seam = self._seam
        if self.home is not None and seam.process is not None:
            self.home.use()
            if operation is _COMMIT:
                self._name_unsafe_settings()
        call = seam.operation(operation, self.name, event, _disk_error)
        call.pause(whole_loop=True)  # the driver never yields, so no other task can get in between
        with call:
            result = attempt()
            process = None if seam.process is None else seam.process.name
            # The body's tidying up depends on what the last world left. A twin that strays here must leave a mark.
            if process is not None or not seam.is_current:
                if answer is not None and is_told(seam):
                    keep_answer(seam, answer(result))
                seam.note("statement", {"database": self.name, "statement": event, "process": process}, STATEMENTS)
        return result

    def _name_unsafe_settings(self) -> None:
        """The world takes each commit for atomic and synced."""
        level, what = self._settings.get("synchronous", _FULL), f"the database {self.name}"
        try:
            mode = self._pragma("journal_mode").decode()
        except sqlite3.Error:  # the statement itself will meet the same error
            mode = None
        if mode in ("off", "memory"):
            harm = f"the damage that a crash inside a commit does to {what}, with journal_mode={mode.upper()},"
            self._seam.escape(harm, "database journal_mode")
        if level == 0:
            self._seam.escape(
                f"the damage that a power loss does to {what}, with synchronous=OFF,", "database synchronous"
            )
        elif level < _FULL and mode == "wal":
            problem = "does not sync each commit, and the world does not try the loss of those in a power loss"
            self._seam.remark(what, problem, "database wal")

    def _when_unlocked(self, statement: Statement, operation: Callable[[], Result]) -> Result:
        seam, deadline_ns, faults_seen = self._seam, None, None
        began_ns = seam.now_ns
        while True:
            try:
                return self._run(statement, operation)
            except sqlite3.OperationalError as error:
                if not self._would_wait(error, statement):
                    raise
                now_ns = seam.now_ns
                expired = deadline_ns is not None and now_ns >= deadline_ns
                if expired and (faults_seen == seam.faults_fired or self._holds_up_the_holder()):
                    raise
                if expired or deadline_ns is None:
                    # Only a whole timeout with no fault in force shows that the program itself holds the lock too long.
                    faults_seen = None if seam.is_held_up else seam.faults_fired
                    backoff_ns = now_ns - began_ns if faults_seen is None else 0  # a pause can last for days
                    deadline_ns = now_ns + max(self._settings["busy_timeout"] * 10**6, backoff_ns)
            self._locks.released.wait(deadline_ns - now_ns)

    def _holds_up_the_holder(self) -> bool:
        """Whether the lock is another task's, which cannot run while this one blocks their event loop."""
        holders = (
            life for other, life in self._locks.held_by_tasks.items() if other is not self and other.name == self.name
        )
        return self._seam.on_loop and self._seam.process in holders

    def _would_wait(self, error: sqlite3.OperationalError, statement: Statement) -> bool:
        """SQLite never lets a reader wait to become a writer, since the writer may be waiting for it."""
        upgrades = statement.writes and self._has_read and self._written is None and not self._is_taken()
        busy = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY
        return busy and not upgrades and self._settings["busy_timeout"] > 0

    def _run(self, statement: Statement, operation: Callable[[], Result]) -> Result:
        if self._is_taken():
            raise _driver_error("database is locked", "SQLITE_BUSY")
        self._check_nothing_went_round()
        life, real = self._seam.process, self.real
        if life is not None and life not in self._users:
            self._users.add(life)
            self._seam.on_exit(life, partial(self._on_exit, life))
        was_open, changes = real.in_transaction, real.total_changes
        for pragma in statement.pragmas:
            with suppress(KeyError, sqlite3.OperationalError):
                self._pragma(f"{pragma} = {self._settings[pragma]}")
        try:
            self._files.in_statement = True
            result = operation()
        finally:
            self._files.in_statement = False
            self._changes = real.total_changes
            for pragma in statement.pragmas:
                if pragma in _ZEROED:
                    self._zero(pragma)
            if real.in_transaction:
                self._held, self._holder = True, life
                if self._seam.on_loop:
                    self._locks.held_by_tasks[self] = life
                if self._changes != changes and self._written is None:  # even a statement that failed part way
                    self._written = statement.subject
            elif was_open:
                self._let_go()
        if real.in_transaction:
            self._has_read |= statement.reads
            if statement.writes and self._written is None:
                self._written = statement.subject
            if statement.verb == "SAVEPOINT" and not was_open:
                self._outer_savepoint = statement.subject
        return result

    def _check_nothing_went_round(self) -> None:
        """Writes that passed no fault point were never tested, so the world cannot pass."""
        with suppress(sqlite3.ProgrammingError):  # it was closed already
            if self.real.total_changes != self._changes:
                what = f"a write to {self.name} that went round the connection that ew.sql returned"
                self._seam.escape(what, f"database {self.name}", locate=False)

    def _is_taken(self) -> bool:
        """Real processes cannot share a connection, so those that do here take turns, a transaction at a time."""
        return self._held and self._holder is not self._seam.process

    def _on_exit(self, life: Incarnation) -> None:
        with suppress(sqlite3.ProgrammingError):  # it was closed already
            if self._held and self._holder is life:
                self._abandon()
            if self._pragma("locking_mode") == b"exclusive":
                self.close()

    def _abandon(self) -> None:
        self.real.rollback()
        if self.real.in_transaction and getattr(self.real, "autocommit", None) is True:
            self.real.execute("ROLLBACK")
        self._let_go()

    def _let_go(self) -> None:
        self._held = self._has_read = False
        self._holder = self._written = self._outer_savepoint = None
        self._locks.held_by_tasks.pop(self, None)
        self._locks.released.wake()

    def _zero(self, pragma: str) -> None:
        with suppress(sqlite3.OperationalError):  # `synchronous` cannot change inside a transaction
            value = int(self._pragma(pragma))
            self._pragma(f"{pragma} = 0")
            self._settings[pragma] = value

    def _pragma(self, text: str) -> bytes:
        """Run a pragma and return its value, whatever row and text factories the application has chosen."""
        cursor = self.real.cursor()
        cursor.row_factory = None
        self._in_own_pragma = True
        try:
            (value,) = cursor.execute(f"PRAGMA {text} -- elsewhen").fetchone() or (b"",)
        finally:
            self._in_own_pragma = False
        return value if isinstance(value, bytes) else str(value).encode()


def _driver_error(message: str, code: str) -> sqlite3.OperationalError:
    error = sqlite3.OperationalError(message)
    error.sqlite_errorcode, error.sqlite_errorname = getattr(sqlite3, code), code
    return error


_disk_error = partial(_driver_error, "disk I/O error", "SQLITE_IOERR")
