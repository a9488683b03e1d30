"""For putting something of your own under a world, such as a broker or a device. ADR 25 walks through it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol, Self, TypeVar

from elsewhen.world import world as _world
from elsewhen.world.core.waits import Meaning
from elsewhen_spi import Unavailable
from elsewhen_stores.faults.draws import FaultDraw
from elsewhen_stores.faults.kinds import Access, Duration, FaultKind, Operation, Wording, declare

__all__ = [
    "Access",
    "Call",
    "Duration",
    "FaultKind",
    "Meaning",
    "Operation",
    "Process",
    "Seam",
    "WaitQueue",
    "Wording",
    "declare",
    "seam_of",
]

State = TypeVar("State")
Error = TypeVar("Error", bound=BaseException)


class Process(Protocol):
    """One life of a process. A restart begins another."""

    @property
    def name(self) -> str:
        """The name that it was spawned with."""

    @property
    def alive(self) -> bool:
        """Whether this life is still going."""


class Call(Protocol):
    """One operation at its fault point. Its own work goes inside `with` or `async with`.

    Entering applies `pause`, `crash` and `reject`, and leaving applies `crash_after` and `lost_ack`.
    """

    @property
    def fault(self) -> FaultDraw | None:
        """Once entered: the draw that strikes during the work or after it. A kind of your own is yours to apply."""

    def __enter__(self) -> Self: ...

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None: ...

    async def __aenter__(self) -> Self: ...

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None: ...


class WaitQueue(Protocol):
    """Those who wait for one thing to change. All are woken in their order, and each must look at it again."""

    def wait(self, timeout_ns: int | None = None) -> bool:
        """Block until woken, and return True; or until the time is up, and return False."""

    async def wait_async(self, timeout_ns: int | None = None) -> bool:
        """The same for a task."""

    def wake(self) -> None:
        """Wake all who are waiting."""


class Seam(Protocol):
    """What an adapter holds of one world."""

    @property
    def process(self) -> Process | None:
        """The one that is running, or None in the outside world, where no fault strikes."""

    @property
    def now_ns(self) -> int:
        """The time since the world began."""

    def operation(
        self,
        operation: Operation,
        target: str,
        event: str | None = None,
        raises: Callable[[], BaseException] = Unavailable,
    ) -> Call:
        """Pass a fault point, named by what it means. `raises()` makes the error that the real thing would raise."""

    def tell(self, target: str, event: str) -> None:
        """Journal that the running process has done something, so that the story and the page show it."""

    def blame(self, error: Error, cause: FaultDraw | None) -> Error:
        """Put an error down to a draw, so that it restarts a process instead of failing the world."""

    def cause_since(self, since_ns: int) -> FaultDraw | None:
        """Return a fault that has been in force at or after a time, such as the one behind a timeout."""

    def partition_between(self, sender: str, receiver: str) -> FaultDraw | None:
        """Return the `partition` that now keeps what one sends from the other, if any does."""

    def wait_queue(self, label: str, meaning: Meaning = Meaning.IDLE) -> WaitQueue:
        """`label` completes "process web waits for ...". `meaning` says what it means if nothing is left to run."""

    def sleep(self, duration_ns: int) -> None:
        """Block the caller on the world's clock."""

    def timer(self, duration_ns: int, action: Callable[[], object]) -> Callable[[], None]:
        """Act later, in no process and without blocking. Return the function that cancels it."""

    def hold(self, duration_ns: int, action: Callable[[], object]) -> None:
        """The same for the end of a fault, which `world.settle` brings forward."""

    def on_end(self, action: Callable[[Process], None]) -> None:
        """Act when any process ends, however it ends, to free what it held."""

    def on_close(self, action: Callable[[], object]) -> None:
        """Release something after the verdicts, in real time."""

    def state(self, factory: Callable[[Any], State]) -> State:
        """Return what `factory(seam)` made for this world, making it the first time."""

    def remark(self, what: str, problem: str, words: str) -> None:
        """Add the note "`what` `problem`" to the verdict, unless the world allows `words`, such as "client broker"."""

    def escape(self, what: str, words: str) -> None:
        """Say that something has gone round the seam. The world is then UNKNOWN, unless it allows `words`."""


def seam_of(world: _world.World) -> Seam:
    """Return a world's seam."""
    return _world.seam_of(world)
