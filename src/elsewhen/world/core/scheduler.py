"""The virtual clock, the queue of jobs, and the greenlets that let a job block."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Container
from heapq import heappop, heappush
from typing import Any, NoReturn, TypeAlias

from greenlet import getcurrent, greenlet, settrace

from elsewhen.world.core.errors import WorldEnded, WorldFailure, as_internal, is_internal, is_signal
from elsewhen.world.core.real_thread import RealLocal
from elsewhen_spi import InputError
from elsewhen_stores.faults.host import Crashed
from elsewhen_stores.faults.kinds import SECOND_NS

# Within one instant: starts and deliveries, then timers, then the end of a timed run.
READY, TIMER, LAST = 0, 1, 2

Entry: TypeAlias = list[Any]
"""time_ns, rank, ticket, owner, job, argument. A list, so that it can be cancelled and moved in place."""

_TIME, _RANK, _TICKET, _OWNER, _JOB, _ARGUMENT = range(6)
_MOST_IDLE_WORKERS = 64
_MOST_KILLS = 100
_ENDLESS_SECONDS = 5 * 10**9  # `sleep(sys.maxsize)` means for good, and no store could hold the time after it


def nanoseconds(seconds: float) -> int | None:
    """Return a duration in nanoseconds, or None for an endless one."""
    if isinstance(seconds, bool) or not isinstance(seconds, int | float) or not seconds >= 0:
        raise InputError(f"a duration must be a number of seconds, 0 or more, not {seconds!r}")
    # A wait that rounded to nothing would let a loop that waits for a deadline spin for ever.
    return None if seconds >= _ENDLESS_SECONDS else max(round(seconds * SECOND_NS), int(seconds > 0))


class Owner:
    """Whose job it is. A dead owner's jobs never run, and a frozen one's wait."""

    __slots__ = ("alive", "frozen")

    def __init__(self) -> None:
        self.alive = True
        self.frozen: list[Entry] | None = None


class _Worker(greenlet):
    __slots__ = ()


def adopt_greenlets() -> Callable[[], object]:
    """Make a library's greenlet a child of whichever worker resumes it, and return the function that ends this.

    SQLAlchemy's asyncio layer yields to its greenlet's parent, but a task's next step may run on another worker.
    """

    def trace(event: Any, pair: Any) -> None:
        origin, target = pair
        if type(target) is not _Worker and type(origin) is _Worker and type(target.parent) is _Worker:
            frame = origin.gr_frame
            if frame is not None and frame.f_globals is not globals():  # and not the scheduler waking it
                target.parent = origin
        if outer is not None:
            outer(event, pair)

    outer = settrace(trace)
    return lambda: settrace(outer)


class _Workers(RealLocal):
    def __init__(self) -> None:
        self.idle: list[greenlet] = []
        # Greenlets that would not unwind. Collecting one would wake it again.
        self.abandoned: list[greenlet] = []


_workers = _Workers()


def _work() -> None:
    me = getcurrent()
    successor: Any = me.parent
    while True:
        loop = successor.switch()
        successor = loop()
        del loop  # an idle worker must not keep a world alive
        if len(_workers.idle) < _MOST_IDLE_WORKERS:
            _workers.idle.append(me)


class Scheduler:
    """Runs jobs in order of time, rank and ticket.

    Jobs run inline on a worker greenlet, so one that never blocks costs no switch. When a job blocks it keeps that
    greenlet, and another worker carries on with the queue.
    """

    def __init__(self, max_steps: int, timers: list[tuple[int, int]]) -> None:
        self.now_ns = 0
        self.steps_left = self._max_steps = max_steps
        self.queue: list[Entry] = []
        self.tickets = itertools.count()
        self.failure: tuple[BaseException, str | None] | None = None
        """The error that stopped the world, and the process that it came from."""
        self.settled = self.halted = self.closed = False
        self.settled_ns: int | None = None
        self.holds: list[Entry] = []
        """The jobs that end a pause or a delay."""
        self.restarts: list[Entry] = []
        self.on_idle: Callable[[], bool] = bool
        """Called when the queue is empty. It returns whether there is more to do after all."""
        self._timers = timers
        self._hub = getcurrent()
        self._until_ns: int | None = None
        self._driving = False
        self._successor: greenlet | None = None
        self._escaped: BaseException | None = None
        self._parked: dict[greenlet, None] = {}
        self._kills = 0
        self._last_ticket = -1

    @property
    def in_job(self) -> bool:
        """Whether the caller is inside a job, and so can `park`."""
        return self._driving

    def schedule(
        self,
        time_ns: int,
        rank: int,
        owner: Owner | None,
        job: Callable[[Any], object],
        argument: Any,
        ticket: int | None = None,
    ) -> Entry:
        entry = [time_ns, rank, next(self.tickets) if ticket is None else ticket, owner, job, argument]
        heappush(self.queue, entry)
        return entry

    def schedule_hold(
        self,
        duration_ns: int,
        rank: int,
        owner: Owner | None,
        job: Callable[[Any], object],
        argument: Any,
        ticket: int | None = None,
    ) -> Entry:
        """Schedule the end of a pause or delay, which `settle` may bring forward."""
        due_ns = self.now_ns + (0 if self.settled else duration_ns)
        self.holds.append(self.schedule(due_ns, rank, owner, job, argument, ticket))
        return self.holds[-1]

    def deadline(self, duration_ns: int) -> int:
        """Return when a wait that starts now ends, and tell the search, which sizes its faults by it."""
        self._timers.append((self.now_ns, self.now_ns + duration_ns))
        return self.now_ns + duration_ns

    def cancel(self, entry: Entry) -> None:
        entry[_JOB] = None

    def is_waiting(self, entry: Entry) -> bool:
        """Whether the job is still to run."""
        return entry[_JOB] is not None and (entry[_OWNER] is None or entry[_OWNER].alive)

    def count_waiting(self, job: Callable[[Any], None]) -> int:
        return sum(entry[_JOB] == job and self.is_waiting(entry) for entry in self.queue)

    def is_paused(self, owners: Container[Owner]) -> bool:
        return any(entry[_RANK] == TIMER and entry[_OWNER] in owners and self.is_waiting(entry) for entry in self.holds)

    def count_pending(self) -> int:
        """Count the pauses, delays and restarts that are not over."""
        return sum(map(self.is_waiting, self.holds + self.restarts))

    def left_undone(self) -> list[tuple[Any, Any]]:
        """Return each job that the subject's body has made due since it last ran the world, with its argument."""
        due = (entry for entry in self.queue if entry[_TICKET] > self._last_ticket and entry[_TIME] <= self.now_ns)
        return [(entry[_JOB], entry[_ARGUMENT]) for entry in sorted(filter(self.is_waiting, due))]

    def settle(self) -> None:
        """Bring every pause, delay and restart forward to now."""
        self.settled, self.settled_ns = True, self.now_ns
        for entry in sorted(filter(self.is_waiting, self.holds + self.restarts)):
            self.schedule(self.now_ns, entry[_RANK], entry[_OWNER], entry[_JOB], entry[_ARGUMENT])
            self.cancel(entry)

    def run_now(self, entry: Entry) -> None:
        """Run a job inside the running one."""
        job, entry[_JOB] = entry[_JOB], None
        job(entry[_ARGUMENT])

    def thaw(self, owner: Owner) -> None:
        """Queue what fell due while the owner was frozen, in the order in which it did."""
        entries, owner.frozen = owner.frozen or [], None
        for entry in entries:
            entry[_TIME], entry[_TICKET] = self.now_ns, next(self.tickets)
            heappush(self.queue, entry)

    def drive(self, until_ns: int | None) -> None:
        """Run jobs until none is left, or all those due by `until_ns`. For the subject's body alone."""
        self._hub = getcurrent()
        self._until_ns = until_ns
        self._driving = not self.halted
        idle = _workers.idle
        while self._driving:
            if not idle:
                idle.append(_Worker(_work))
                idle[-1].switch()
            idle.pop().switch(self._loop)
        self._last_ticket = next(self.tickets)
        if self._escaped is not None:
            escaped, self._escaped = self._escaped, None
            raise escaped
        if until_ns is not None and not self.halted:
            self.now_ns = until_ns

    def park(self) -> None:
        """Block the running job until `resume` is run as a job with its greenlet."""
        if self.closed:
            self._refuse()
        if self.halted:
            self._driving = False
        self._parked[getcurrent()] = None  # last, so that Ctrl-C cannot leave a running greenlet listed
        if self._driving and (idle := _workers.idle):
            idle.pop().switch(self._loop)  # as the hub would
        else:
            self._hub.switch()

    def resume(self, parked: greenlet) -> None:
        if parked is self._hub:
            self._driving = False
        else:
            del self._parked[parked]
        self._successor = parked

    def fail(self, error: BaseException, process: str | None = None) -> None:
        """Stop the world. The first failure is the one that counts."""
        if not self.halted:
            self.failure = as_internal(error) if is_internal(error) else error, process
            self.halted = True

    def run_out_of_steps(self) -> None:
        held_up = any(map(self.is_waiting, self.holds))
        cause = (
            "while a pause or delay was pending, so it proves nothing"
            if held_up
            else "and is still busy. End a world that polls with world.run(30); world.settle(30), or raise max_steps"
        )
        self.fail(WorldFailure("max_steps", f"the world took {self._max_steps:,} steps {cause}", certain=not held_up))

    def check_open(self) -> None:
        if self.closed:
            raise WorldEnded

    def escape(self, error: BaseException) -> None:
        """Stop everything, and raise `error` from `drive`."""
        self.halted = True
        self._escaped = error

    def close(self) -> None:
        """Unwind every job that is still blocked. From here on, each attempt to touch the world is refused."""
        self.closed = self.halted = True
        self._hub = getcurrent()
        self.queue.clear()
        while self._parked:
            self._kills = 0
            self._parked.popitem()[0].throw(Crashed("the world has ended"))

    def raise_interrupt(self) -> None:
        """Pass on a Ctrl-C that came while the world was closing."""
        if isinstance(self._escaped, KeyboardInterrupt):
            raise self._escaped

    def unwind(self, action: Callable[[], None]) -> None:
        """Once closed: run the user's cleanup on a greenlet of its own, which `_refuse` can give up on."""
        self._kills = 0
        _Worker(action).switch()

    def _refuse(self) -> NoReturn:
        """Tell code that outlived its world to stop, and give up on code that will not."""
        self._kills += 1
        if self._kills > _MOST_KILLS and getcurrent() is not self._hub:
            _workers.abandoned.append(getcurrent())
            self._hub.switch()
        raise Crashed("the world has ended")

    def _loop(self) -> greenlet:
        """Run jobs, and return the greenlet that should go next."""
        queue = self.queue
        try:
            while not self.halted:
                if not queue:
                    if self.on_idle():
                        continue
                    break
                if self._until_ns is not None and queue[0][_TIME] > self._until_ns and self.is_waiting(queue[0]):
                    break
                time_ns, _, _, owner, job, argument = entry = heappop(queue)
                if job is None:
                    continue
                if owner is not None:
                    if not owner.alive:
                        continue
                    if owner.frozen is not None:
                        owner.frozen.append(entry)
                        continue
                self.steps_left -= 1
                if self.steps_left < 0:
                    self.run_out_of_steps()
                    break
                self.now_ns = time_ns
                entry[_JOB] = None
                job(argument)
                if self._successor is not None:
                    successor, self._successor = self._successor, None
                    return successor
        except BaseException as error:  # the user's code is always run under a guard, so this is ours or a signal
            if isinstance(error, Exception) and not is_signal(error):
                self.fail(as_internal(error))
            else:
                self.escape(error)
        self._driving = False
        return self._hub
