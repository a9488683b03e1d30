"""What a fault needs from its surroundings, and what the faults common to all operations mean."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from typing import NoReturn, TypeAlias, TypeVar

from elsewhen_spi import Record, Row, Subscription, Unavailable, Write
from elsewhen_stores.faults.draws import FaultDraw
from elsewhen_stores.faults.kinds import KINDS, Action, Operation, Phase

Result = TypeVar("Result")
Raises: TypeAlias = Callable[[], BaseException]


class Crashed(BaseException):
    """The process is dead. It is no `Exception`, so that the code under test does not catch it."""


class Host(ABC):
    """The process that faults strike: a world's, or the caller of a standalone `FaultyStore`."""

    @abstractmethod
    def visit(
        self, operation: Operation, target: str | None, event: str | None, row: Row | None = None
    ) -> Sequence[FaultDraw]:
        """Pass a fault point and return what strikes there."""

    @abstractmethod
    def pause(self, duration_ns: int) -> None:
        """Stand still."""

    @abstractmethod
    def crash(self, draw: FaultDraw) -> NoReturn:
        """Die here."""

    def injected(self, raises: Raises, draw: FaultDraw) -> BaseException:
        """Build the error that a draw raises."""
        return Unavailable(f"injected {draw.kind} at {draw.op} {draw.target}") if raises is Unavailable else raises()

    def before(self, draws: Sequence[FaultDraw], raises: Raises = Unavailable) -> FaultDraw | None:
        """Apply what strikes before an operation, and return the draw that is left for later."""
        for draw in draws:
            if KINDS[draw.kind].phase is not Phase.BEFORE:
                return draw
            self._apply(draw, raises)
        return None

    def after(self, draw: FaultDraw | None, raises: Raises = Unavailable) -> None:
        """Apply what strikes once an operation has happened."""
        if draw is not None and KINDS[draw.kind].phase is Phase.AFTER:
            self._apply(draw, raises)

    def _apply(self, draw: FaultDraw, raises: Raises) -> None:
        kind = KINDS[draw.kind]
        if kind.action is Action.HOLD:
            self.pause(draw.by_ns)
        elif kind.action is Action.KILL:
            self.crash(draw)
        elif kind.action is Action.RAISE:
            raise self.injected(raises, draw) from None

    def perform(self, draw: FaultDraw | None, operation: Callable[[], Result], raises: Raises = Unavailable) -> Result:
        """Run an operation, then `after`. An operation's own error is an answer too, and can be lost like any."""
        try:
            result = operation()
        except Exception:
            self.after(draw, raises)
            raise
        self.after(draw, raises)
        return result


class StoreBacking(ABC):
    """How a `FaultyStore` reaches its inner store and its subscribers."""

    @abstractmethod
    def insert(self, writes: Sequence[Write], late: FaultDraw | None) -> Sequence[Row]:
        """Commit and publish. With `late`, hide the new positions for a while."""

    @abstractmethod
    def acknowledge(self, rows: Sequence[Row]) -> None:
        """Note that the writer is being told of its success."""

    @abstractmethod
    def select(self, stream: str | None, after: int, limit: int | None) -> Sequence[Row]:
        """Read a stream, or with None the whole store."""

    @abstractmethod
    def hidden(self) -> Collection[int]:
        """Return the positions that a read of the whole store, about to happen, must not show."""

    @abstractmethod
    def subscribe(self, stream: str, handler: Callable[[Record], object], after: int, ordered: bool) -> Subscription:
        """Start a feed whose deliveries are fault points."""

    @abstractmethod
    def close(self) -> None:
        """The wrapper was closed."""
