"""The one event loop of a world."""

from __future__ import annotations

import asyncio
import inspect
import itertools
import math
from collections.abc import Awaitable, Callable
from contextvars import Context, copy_context
from typing import Any, NoReturn, cast

from elsewhen.world.aio.breakdowns import guarded
from elsewhen.world.aio.dispatch import Dispatcher
from elsewhen.world.aio.strands import Future, Strand, Task
from elsewhen.world.aio.teardown import Generators, bury, unwind
from elsewhen.world.aio.threads import Threads
from elsewhen.world.core.errors import WorldFailure
from elsewhen.world.core.kernel import Kernel
from elsewhen.world.core.processes import Incarnation
from elsewhen.world.core.scheduler import LAST, TIMER, Entry, adopt_greenlets, nanoseconds
from elsewhen.world.core.sightings import Sighting
from elsewhen.world.core.sites import calling_site
from elsewhen.world.core.waits import Wait
from elsewhen.world.uncontrolled.signals import see_handler
from elsewhen_stores.faults.kinds import SECOND_NS

# Every factory that `create_eager_task_factory` makes has this code. Python 3.11 has none.
_EAGER_FACTORY = getattr(getattr(asyncio, "eager_task_factory", None), "__code__", ...)


class _Timer(asyncio.TimerHandle):
    __slots__ = ("dispatcher", "entry", "setter", "strand")

    dispatcher: Dispatcher
    entry: Entry | None
    setter: Strand | None
    strand: Strand

    def schedule(self, due_ns: int) -> None:
        self.entry = self.dispatcher.scheduler.schedule(due_ns, TIMER, self.strand.crew.life, _Timer._fire, self)

    def withdraw(self) -> None:
        if self.entry is not None:
            self.dispatcher.scheduler.cancel(self.entry)
            self.dispatcher.end(self.strand.crew)
            self.entry = None

    def _fire(self) -> None:
        self.entry = None
        if self.setter is not None and self.setter.held is not None:
            self.setter.held.append(self)
        else:
            self.dispatcher.run_callback((self, self.strand))


class WorldLoop(asyncio.BaseEventLoop):
    """All processes share it, so they can share queues and locks. To each it looks like a loop of its own."""

    def __init__(self, kernel: Kernel) -> None:
        # The base class's own state is a queue, a timer heap and an executor, and the world has all three.
        self._debug = self._closed = False
        self._task_factories: dict[tuple[Incarnation | None, object], Any] = {}
        self._exception_handler = None
        self.slow_callback_duration = math.inf
        self.kernel = kernel
        self._scheduler = kernel.scheduler
        self._tasks = itertools.count(1)
        self._futures = itertools.count(1)
        self._observing: asyncio.Lock | None = None
        self.dispatcher = kernel.scheduler.guest = Dispatcher(kernel, self)
        self.threads = Threads(self.dispatcher)
        self._generators = Generators(self.dispatcher)
        self._stop_adopting = adopt_greenlets()

    # What the world asks of it

    def finish(self, awaitable: Awaitable[Any], context: Context | None = None, origin: object = None) -> Any:
        """Block until an awaitable is done, and return its result."""
        kernel, future = self.kernel, cast(Any, awaitable)
        if asyncio.isfuture(future):
            self._wait_for(future)
            return future.result()
        coroutine = future if asyncio.iscoroutine(future) else _awaited(future)
        task = self.create_task(coroutine, context=context, eager_start=False)
        strand = self.dispatcher.strands[id(task)]
        strand.origin = origin or strand.origin
        if kernel.strand is not None:
            self._wait_for(task)
            return task.result()
        strand.on_done = _nothing
        if strand.crew.busy == 1 and self._scheduler.in_job:
            self._scheduler.run_now(strand.entry)  # it starts when a plain function would, and may never block
        if not task.done():
            wait = Wait(kernel, task)
            strand.on_done = wait.wake
            wait.block()
        return task.result()

    def observe(self, awaitable: Awaitable[Any]) -> None:
        """Run what an async observer returned, after those before it."""

        async def observe(turn: asyncio.Lock) -> None:
            async with turn:
                await awaitable

        self._observing = self._observing or asyncio.Lock()
        self.create_task(observe(self._observing), eager_start=False)

    def bind(self, handler: Callable[[Any], object]) -> Callable[[Any], object]:
        """Make a handler that was subscribed from async code run on the loop, where it can create tasks."""
        if inspect.iscoroutinefunction(handler):
            return handler
        dispatcher = self.dispatcher

        def bound(record: Any) -> object:
            strand = dispatcher.new_strand(dispatcher.crew_of(self.kernel.current), None)
            outer = dispatcher.step_out()
            dispatcher.step_in(strand)
            try:
                return handler(record)
            finally:
                dispatcher.step_out()
                dispatcher.step_in(outer)

        return bound

    async def pause(self, duration_ns: int) -> None:
        """Stand still at an await, where a timeout can cut the pause short."""
        over = self.create_future()
        entry = self.kernel.setback(duration_ns, TIMER, self.kernel.current, _resolve, over)
        try:
            await over
        finally:
            self._scheduler.cancel(entry)

    async def sleep(self, duration_ns: int | None) -> None:
        await asyncio.sleep(math.inf if duration_ns is None else duration_ns / SECOND_NS)

    async def run_world(self, duration_ns: int | None) -> None:
        """`await world.run()`. The world is running already, so this only waits for the run's end."""
        await self._end_of_run(duration_ns)

    def run_world_blocking(self, duration_ns: int | None) -> None:
        self._wait_for(self._end_of_run(duration_ns))

    @guarded
    def bury(self, life: Incarnation) -> None:
        if crew := self.dispatcher.crews.get(life):
            bury(crew)

    @guarded
    def unwind(self) -> None:
        try:
            unwind(self.dispatcher)
        finally:
            self._closed = True
            self._generators.restore()
            self._stop_adopting()

    def _end_of_run(self, duration_ns: int | None) -> asyncio.Future[None]:
        over = self.create_future()
        if duration_ns is None:
            self.dispatcher.idlers.append(lambda: _resolve(over))
        else:
            self._scheduler.schedule(self.kernel.timer(duration_ns), LAST, None, _resolve, over)
        return over

    def _wait_for(self, future: asyncio.Future[Any]) -> None:
        """Block, and let the life's other tasks go on even if this is the middle of a task's step."""
        if not future.done():
            wait = Wait(self.kernel, future)
            future.add_done_callback(lambda _: wait.wake())
            wait.block(alone=True)

    # Scheduling

    def time(self) -> float:
        return self._scheduler.now_ns / SECOND_NS

    def call_soon(self, callback: Callable[..., object], *args: Any, context: Context | None = None) -> asyncio.Handle:  # type: ignore[override]
        handle = asyncio.Handle(callback, args, self, context)
        self.dispatcher.soon(handle, context)
        return handle

    def call_soon_threadsafe(  # type: ignore[override]
        self, callback: Callable[..., object], *args: Any, context: Context | None = None
    ) -> asyncio.Handle:
        self.kernel.is_on_its_thread()  # which reports the escape if not
        return self.call_soon(callback, *args, context=context)

    def call_later(  # type: ignore[override]
        self, delay: float, callback: Callable[..., object], *args: Any, context: Context | None = None
    ) -> asyncio.TimerHandle:
        return self._timer(self.time() + delay, nanoseconds(max(0.0, float(delay))), callback, args, context)

    def call_at(  # type: ignore[override]
        self, when: float, callback: Callable[..., object], *args: Any, context: Context | None = None
    ) -> asyncio.TimerHandle:
        return self._timer(when, nanoseconds(max(0.0, when - self.time())), callback, args, context)

    def _timer(
        self, when: float, duration_ns: int | None, callback: Callable[..., object], args: Any, context: Context | None
    ) -> _Timer:
        timer = _Timer(when, callback, args, self, context)
        timer.dispatcher, timer.setter, timer.entry = self.dispatcher, self.kernel.strand, None
        if duration_ns is not None:
            timer.strand = self.dispatcher.callback_strand(context)
            timer.schedule(self.kernel.timer(duration_ns))
        return timer

    def _timer_handle_cancelled(self, handle: _Timer) -> None:
        handle.withdraw()

    def create_future(self) -> asyncio.Future[Any]:
        future = Future(loop=self)
        future.number = next(self._futures)
        return future

    def create_task(
        self, coro: Any, *, name: Any = None, context: Context | None = None, eager_start: bool | None = None
    ) -> Any:
        if eager_start is None and self._task_factories:
            eager_start = getattr(self.get_task_factory(), "__code__", None) is _EAGER_FACTORY
        if eager_start:
            return Task(coro, next(self._tasks), name, loop=self, context=context, eager_start=True)
        return Task(coro, next(self._tasks), name, loop=self, context=context)

    def set_task_factory(self, factory: Any) -> None:
        """A factory is never called, but an eager one makes the tasks of this process's `asyncio.run` eager."""
        if factory is not None and not callable(factory):
            raise TypeError("task factory must be a callable or None")
        strand = self.kernel.strand
        self._task_factories[self.kernel.current, strand and strand.origin] = factory

    def get_task_factory(self) -> Any:
        life, strand, factories = self.kernel.current, self.kernel.strand, self._task_factories
        return factories.get((life, strand and strand.origin), factories.get((life, None)))

    def run_in_executor(self, executor: Any, func: Callable[..., Any], *args: Any) -> asyncio.Future[Any]:  # type: ignore[override]
        return self.threads.start(func, args, copy_context(), executor)

    # One process may start, stop and close "its" loop without touching the others

    def run_until_complete(self, future: Any) -> Any:
        if asyncio._get_running_loop() is not None:
            raise RuntimeError("This event loop is already running")
        return self.finish(future)

    def run_forever(self) -> None:
        crew = self.dispatcher.crew_of(self.kernel.current)
        crew.stopped = self.create_future()
        self.run_until_complete(crew.stopped)

    def stop(self) -> None:
        if stopped := self.dispatcher.crew_of(self.kernel.current).stopped:
            _resolve(stopped)

    def is_running(self) -> bool:
        return self.kernel.strand is not None

    def close(self) -> None:
        """It closes with its world."""

    def set_debug(self, enabled: bool) -> None:
        """Debug mode times callbacks by the real clock, so it stays off."""

    def set_default_executor(self, executor: Any) -> None:
        self.threads.defaults[self.kernel.current] = executor

    async def shutdown_asyncgens(self) -> None:
        await self._generators.close(self.kernel.current)

    async def shutdown_default_executor(self, timeout: float | None = None) -> None:
        """Threads keep their process alive as it is."""

    def add_signal_handler(self, sig: Any, callback: Any, *args: Any) -> None:  # type: ignore[override]
        see_handler(sig)

    def remove_signal_handler(self, sig: Any) -> bool:
        return False

    def remove_reader(self, fd: Any) -> bool:
        return False

    remove_writer = remove_reader

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        """Fail on what a library reports. What a finaliser reports depends on the collector, so it is ignored."""
        error = context.get("exception")
        if error is not None and not self._scheduler.closed and "never retrieved" not in context.get("message", ""):
            self.kernel.uncaught(error, self.kernel.current)

    def __del__(self) -> None:
        """It holds nothing to release."""

    def _refuse_io(self, *args: Any, **kwargs: Any) -> NoReturn:
        site = calling_site()
        self.kernel.trace.see(Sighting("real I/O on the event loop", None, True))
        advice = "stand a mock in for it, or call a blocking client inside a world.effect"
        message = f"the world's event loop has no real sockets, pipes or subprocesses ({site}): {advice}"
        self.kernel.fail(WorldFailure("control", message, certain=False), self.kernel.current)
        self._scheduler.abandon_job()

    getaddrinfo = getnameinfo = create_connection = create_server = create_datagram_endpoint = _refuse_io
    create_unix_connection = create_unix_server = connect_accepted_socket = _refuse_io
    connect_read_pipe = connect_write_pipe = subprocess_exec = subprocess_shell = _refuse_io
    add_reader = add_writer = _refuse_io  # type: ignore[assignment]
    sock_connect = sock_accept = sock_recv = sock_recv_into = sock_recvfrom = sock_sendall = sock_sendto = _refuse_io
    sock_recvfrom_into = sock_sendfile = sendfile = start_tls = _refuse_io


async def _awaited(awaitable: Awaitable[Any]) -> Any:
    return await awaitable


def _nothing() -> None:
    pass


def _resolve(future: asyncio.Future[Any]) -> None:
    if not future.done():
        future.set_result(None)
