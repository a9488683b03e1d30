"""Running asyncio's callbacks as jobs of the world's scheduler, each in the life that it belongs to."""

from __future__ import annotations

import asyncio
from asyncio import _enter_task, _leave_task, _set_running_loop
from collections.abc import Callable
from contextvars import Context, copy_context
from heapq import heappush
from typing import Any

from elsewhen.world.aio.breakdowns import break_down, guarded
from elsewhen.world.aio.strands import Strand, TaskSet
from elsewhen.world.core.errors import is_signal
from elsewhen.world.core.kernel import Kernel
from elsewhen.world.core.processes import LIFE, Incarnation
from elsewhen.world.core.scheduler import LAST, READY, TIMER
from elsewhen_stores.faults.kinds import RESUME

# How a task schedules its own next step. The first step's wrapper has no name.
_STEPS = frozenset({None, "task_wakeup", "__step", "__wakeup"})

# Operations take no time, so `while not ready: await sleep(0)` would stop the clock for good.
_FREE_YIELDS = 1000
_YIELD_NS = 1_000_000


class Dispatcher:
    """Asyncio's thread-wide state follows the running strand, and is put aside whenever that one parks."""

    def __init__(self, kernel: Kernel, loop: asyncio.AbstractEventLoop) -> None:
        self.kernel = kernel
        self.scheduler = kernel.scheduler
        self.loop = loop
        self.crews: dict[Incarnation | None, TaskSet] = {}
        self.strands: dict[int, Strand] = {}
        """By the id of their unfinished task."""
        self.idlers: list[Callable[[], object]] = []
        """What to call when nothing is left to do."""
        self._yields = 0
        self._yielded_ns = 0
        self._nagging: list[tuple[Any, Strand]] = []

    def crew_of(self, life: Incarnation | None) -> TaskSet:
        crew = self.crews.get(life)
        if crew is None:
            crew = self.crews[life] = TaskSet(life)
        return crew

    def new_strand(self, crew: TaskSet, name: str | None, *, on_loop: bool = True) -> Strand:
        parent = self.kernel.strand
        return Strand(crew, name, None if parent is None else parent.origin, on_loop=on_loop)

    # Scheduling

    @guarded
    def soon(self, handle: Any, context: Context | None) -> None:
        scheduler, callback = self.scheduler, handle._callback
        due_ns, name = scheduler.now_ns, getattr(callback, "__name__", None)
        if name in _STEPS and isinstance(task := getattr(callback, "__self__", None), asyncio.Task):
            strand = self.strands.get(id(task)) or self._adopt(task, task.get_coro(), handle._context)
            if strand is self.kernel.strand and name is None:
                due_ns += self._cost_of_yield()
            strand.entry = [due_ns, READY, next(scheduler.tickets), strand.crew.life, self._resume, (handle, strand)]
            heappush(scheduler.queue, strand.entry)
            return
        strand = self.callback_strand(context)
        if name == "_deliver_cancellation" and self.kernel.strand is not None and self.kernel.strand.name is None:
            # anyio repeats this until its tasks have gone, which is futile before one of them has moved.
            self._nagging.append((handle, strand))
        else:
            scheduler.schedule(due_ns, READY, strand.crew.life, self.run_callback, (handle, strand))

    def callback_strand(self, context: Context | None) -> Strand:
        """A future's callback belongs to whoever added it, not to whoever set the result."""
        life = self.kernel.current
        crew = (context is not None and self.crews.get(context.get(LIFE, life))) or self.crew_of(life)
        self.begin(crew)
        return self.new_strand(crew, None)

    def _adopt(self, task: asyncio.Task[Any], coroutine: object, context: Context) -> Strand:
        life = self.kernel.current
        crew = self.crew_of(life)
        strand = self.strands[id(task)] = crew.tasks[task] = self.new_strand(crew, crew.name(coroutine))
        strand.task, strand.context = task, context
        if context.get(LIFE, crew) is not life:
            try:
                context.run(LIFE.set, life)
            except RuntimeError:  # it is the creator's own context, and so entered already
                LIFE.set(life)
        self.begin(crew)
        return strand

    def start_eagerly(self, task: Any, coroutine: object, context: Context | None, start: Callable[..., None]) -> None:
        """Such a task may end, or wait for another process, before the loop is ever asked to schedule it."""
        context = copy_context() if context is None else context
        strand = self._adopt(task, coroutine, context)
        try:
            start(context=context)
        except BaseException:
            self._retire(strand)
            raise
        if task.done():
            self._retire(strand)

    def _cost_of_yield(self) -> int:
        now_ns = self.scheduler.now_ns
        spinning = self._yields > _FREE_YIELDS and now_ns <= self._yielded_ns + _YIELD_NS
        self._yields = self._yields + 1 if spinning or now_ns == self._yielded_ns else 0
        self._yielded_ns = now_ns
        return _YIELD_NS if spinning else 0

    # Jobs

    @guarded
    def _resume(self, step: tuple[Any, Strand]) -> None:
        kernel, strand = self.kernel, step[1]
        kernel.current = life = strand.crew.life
        if life is not None:
            draws = kernel.visit(RESUME, strand.name, None, None, strand.task.get_coro())
            if draws and draws[0].by_ns:
                kernel.setback(draws[0].by_ns, TIMER, life, self._step, step)
                return
        self._step(step)

    @guarded
    def _step(self, step: tuple[Any, Strand]) -> None:
        handle, strand = step
        if self._nagging:
            for nag in self._nagging:
                self.scheduler.schedule(self.scheduler.now_ns, READY, nag[1].crew.life, self.run_callback, nag)
            self._nagging.clear()
        self.run(strand, handle._context.run, handle._callback, *handle._args)
        if strand.task.done():
            self._retire(strand)

    def _retire(self, strand: Strand) -> None:
        task, crew = strand.task, strand.crew
        if crew.tasks.pop(task, None):
            del self.strands[id(task)]
            if strand.on_done is not None:
                strand.on_done()
            elif task._log_traceback:
                self.watch(crew, task)
            self.end(crew)

    @guarded
    def run_callback(self, call: tuple[Any, Strand]) -> None:
        handle, strand = call
        if not handle._cancelled:
            self.run(strand, handle._context.run, handle._callback, *handle._args)
        self.end(strand.crew)

    def run(self, strand: Strand, action: Callable[..., object], *args: Any) -> None:
        kernel = self.kernel
        kernel.current, kernel.strand = strand.crew.life, strand
        _set_running_loop(self.loop)
        try:
            action(*args)
        except BaseException as error:
            # A task keeps its own errors, and passes on only the likes of SystemExit.
            if strand.task is not None and isinstance(error, Exception) and not is_signal(error):
                break_down(kernel, error)
            elif strand.on_done is None or is_signal(error):
                kernel.uncaught(error, strand.crew.life)
        finally:
            kernel.strand = None
            _set_running_loop(None)

    def pause(self, strand: Strand, duration_ns: int) -> None:
        """Hold one task or thread between two awaits. Its timeouts wait too: they cannot interrupt it there."""
        scheduler, life = self.scheduler, strand.crew.life
        strand.held = []
        self.kernel.stand_still(duration_ns, life if strand.on_loop or life is None else life.waker)
        held, strand.held = strand.held, None
        for timer in held:
            timer.schedule(scheduler.now_ns)

    # What the scheduler asks of us

    @guarded
    def step_out(self) -> Strand | None:
        strand, self.kernel.strand = self.kernel.strand, None
        if strand is not None:
            strand.entered = asyncio.current_task(self.loop)
            if strand.entered is not None:
                _leave_task(self.loop, strand.entered)
            if strand.locals is not None:
                strand.locals(False)
            _set_running_loop(None)
        return strand

    @guarded
    def step_in(self, strand: Strand | None) -> None:
        self.kernel.strand = strand
        if strand is not None:
            _set_running_loop(self.loop if strand.on_loop else None)  # first, or Python 3.14 refuses the task
            if strand.entered is not None:
                _enter_task(self.loop, strand.entered)
            if strand.locals is not None:
                strand.locals(True)

    @guarded
    def on_idle(self) -> bool:
        self.review()
        if not self.scheduler.queue and self.idlers:
            self.idlers.pop(0)()
        return bool(self.scheduler.queue or self.idlers)

    # A life lasts while it has async work

    def begin(self, crew: TaskSet) -> None:
        crew.busy += 1
        if not crew.holding and crew.life is not None:
            crew.holding = True
            crew.life.holds += 1

    def end(self, crew: TaskSet) -> None:
        crew.busy -= 1
        life = crew.life
        if crew.busy or life is None or not crew.holding:
            return
        if life.holds > 1 and not crew.failed:
            crew.holding = False
            life.holds -= 1
        else:  # this may end the life, which must not happen in the middle of its code
            self.scheduler.schedule(self.scheduler.now_ns, READY, life, self._let_go, crew)

    @guarded
    def _let_go(self, crew: TaskSet) -> None:
        if not crew.busy and crew.holding and crew.life is not None:
            crew.holding = False
            self._review(crew)
            self.kernel.lives.release(crew.life)

    # Errors that nobody retrieves

    def watch(self, crew: TaskSet, failed: asyncio.Future[Any]) -> None:
        error = failed._exception
        if error is not None and is_signal(error):
            self.scheduler.escape(error)
        crew.failed.append(failed)

    @guarded
    def review(self) -> None:
        """End each process that has left an injected error lying."""
        for crew in list(self.crews.values()):
            self._review(crew)

    def review_on_settling(self) -> None:
        """A process that polls is never idle. One that a pause holds gets the rest of this instant to look."""
        self.review()
        if any(crew.failed for crew in self.crews.values()):
            self.scheduler.schedule(self.scheduler.now_ns, LAST, None, Dispatcher.review, self)

    def _review(self, crew: TaskSet) -> None:
        if crew.failed and crew.life is not None and crew.life.alive:
            crew.failed = [failed for failed in crew.failed if failed._log_traceback]
            if any(map(self.kernel.was_injected, self._unretrieved(crew))):
                self.kernel.lives.kill(crew.life, "error")

    def lost_error(self) -> tuple[BaseException, Incarnation | None] | None:
        """Return the first error of the subject's own making that nobody has retrieved."""
        for crew in self.crews.values():
            for error in self._unretrieved(crew):
                if crew.life is None or not self.kernel.was_injected(error):
                    return error, crew.life
        return None

    def _unretrieved(self, crew: TaskSet) -> list[BaseException]:
        """Unless it is an assertion's, an error that a task is about to wake for or a pause keeps it from can wait."""
        life = crew.life
        lying = {
            failed: error
            for failed in crew.failed
            if failed._log_traceback and (error := failed._exception) is not None
        }
        if not lying or (life is not None and not life.alive):
            return list(lying.values())
        paused = life is not None and self.kernel.is_paused(life)
        awaited = {task._fut_waiter for task in crew.tasks}
        return [
            error
            for failed, error in lying.items()
            if isinstance(error, AssertionError) or not (paused or failed in awaited)
        ]
