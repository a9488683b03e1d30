"""The event loop objects of a world. Their state is in a `TaskSet` for each life that uses them."""

from __future__ import annotations

import asyncio
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import Context, copy_context
from functools import partial
from typing import Any

from elsewhen.world.aio.dispatch import Dispatcher, Timer
from elsewhen.world.aio.io import IoLoop
from elsewhen.world.aio.strands import Future, TaskSet
from elsewhen.world.aio.teardown import Generators
from elsewhen.world.aio.threads import run_in
from elsewhen.world.compat.asyncio_internals import EAGER_FACTORY_CODE, running_loop
from elsewhen.world.core.collector import collector
from elsewhen.world.core.errors import is_assertion
from elsewhen.world.core.kernel import here
from elsewhen.world.core.processes import Incarnation
from elsewhen.world.core.scheduler import Owner, nanoseconds
from elsewhen.world.core.sightings import Sighting
from elsewhen.world.core.sites import raising_site
from elsewhen.world.core.strands import Strand
from elsewhen.world.core.uptime import uptime
from elsewhen.world.core.waits import Meaning, WaitQueue
from elsewhen.world.threads.pools import Pool, Pools

_HANDLED = "went to the event loop's exception handler, and so did not fail the world"


class WorldLoop(IoLoop):
    """The shared loop always runs, and all processes use it, so that they can share futures, queues and locks.

    Any other was asked for with `new_event_loop`, and runs only while somebody runs it.
    """

    def __init__(self, dispatcher: Dispatcher, generators: Generators, *, shared: bool) -> None:
        super().__init__(dispatcher)
        self._generators = generators
        self._shared = shared
        self._homes: dict[Incarnation | None, TaskSet] = {}
        self._runners: list[Strand] = []
        self._stops: dict[Incarnation | None, WaitQueue] = {}

    def home_of(self, life: Incarnation | None) -> TaskSet:
        if life not in self._homes:
            self._homes[life] = TaskSet(self.dispatcher.work_of(life), self)
            if not (self._shared or self._runners):
                self._homes[life].stop()
        return self._homes[life]

    def default_pool(self, home: TaskSet) -> Pool:
        return self.kernel.state[Pools][home.life, self._setting("executor", home) or home]

    def _setting(self, name: str, home: TaskSet | None = None) -> Any:
        """What a life has set outside any `asyncio.run` holds inside each."""
        home = home or self.dispatcher.home(self)
        return home.settings.get(name, self.home_of(home.life).settings.get(name))

    # Scheduling

    def time(self) -> float:
        return uptime(self.kernel.scheduler.now_ns)

    def call_soon(self, callback: Callable[..., object], *args: Any, context: Context | None = None) -> asyncio.Handle:  # type: ignore[override]
        handle = asyncio.Handle(callback, args, self, context)
        self.dispatcher.soon(self, callback, args, context, handle)
        return handle

    def call_soon_threadsafe(  # type: ignore[override]
        self, callback: Callable[..., object], *args: Any, context: Context | None = None
    ) -> asyncio.Handle:
        if self.is_closed() and here.kernel is not self.kernel:  # somebody has kept it from an earlier world
            raise RuntimeError("Event loop is closed")
        self.kernel.strands.is_on_its_thread()  # which reports the escape if not
        return self.call_soon(callback, *args, context=context)

    def call_later(  # type: ignore[override]
        self, delay: float, callback: Callable[..., object], *args: Any, context: Context | None = None
    ) -> asyncio.TimerHandle:
        return self._timer(self.time() + delay, float(delay), callback, args, context)

    def call_at(  # type: ignore[override]
        self, when: float, callback: Callable[..., object], *args: Any, context: Context | None = None
    ) -> asyncio.TimerHandle:
        return self._timer(when, when - self.time(), callback, args, context)

    def _timer(self, when: float, delay: float, callback: Any, args: Any, context: Context | None) -> Timer:
        timer = Timer(when, callback, args, self, context)
        timer.turn = None
        if (duration_ns := nanoseconds(max(0.0, delay))) is not None:
            self.dispatcher.later(self, duration_ns, callback, args, context, timer)
        return timer

    def create_future(self) -> asyncio.Future[Any]:
        future = Future(loop=self)
        future.number = next(self.dispatcher.future_numbers)
        return future

    def create_task(
        self, coro: Any, *, name: Any = None, context: Context | None = None, eager_start: bool | None = None
    ) -> Any:
        if collector.running and asyncio.iscoroutine(coro):  # a finaliser's, which may be an earlier world's
            coro.close()
            return asyncio.Future(loop=self)
        home = self.dispatcher.home(self)
        if eager_start is None:
            eager_start = getattr(self._setting("factory", home), "__code__", None) is EAGER_FACTORY_CODE
        return self.dispatcher.create_task(
            home, coro, name, context=context, **{"eager_start": True} if eager_start else {}
        )

    def set_task_factory(self, factory: Any) -> None:
        """A factory is never called, but an eager one makes tasks eager."""
        if factory is not None and not callable(factory):
            raise TypeError("task factory must be a callable or None")
        self.dispatcher.home(self).settings["factory"] = factory

    def get_task_factory(self) -> Any:
        return self._setting("factory")

    def run_in_executor(self, executor: Any, func: Callable[..., Any], *args: Any) -> asyncio.Future[Any]:  # type: ignore[override]
        home = self.dispatcher.home(self)
        if executor is not None and not _only_runs_calls(executor):
            return asyncio.wrap_future(executor.submit(func, *args), loop=self)
        pool = self.default_pool(home) if executor is None else self.kernel.state[Pools][home.life, executor]
        return run_in(pool, home, func, partial(func, *args))

    def set_default_executor(self, executor: Any) -> None:
        self.dispatcher.home(self).settings["executor"] = executor

    # Running. One process may start, stop and close the shared loop without touching the others.

    @contextmanager
    def running(self) -> Iterator[None]:
        if running_loop() is not None:
            raise RuntimeError("This event loop is already running")
        if self._shared:
            yield
            return
        runner = self.kernel.strands.current
        if runner.is_thread and runner.life is not None:  # its loop and the main thread must not hold each other up
            home = self.home_of(runner.life)
            home.thread, home.owner = runner, Owner()
            runner.life.owners.append(home.owner)
        self._runners = [*(each for each in self._runners if each.life is None or each.life.alive), runner]
        for home in self._homes.values():
            home.start()
        try:
            yield
        finally:
            self._runners = [each for each in self._runners if each is not runner]
            for home in () if self._runners else self._homes.values():
                home.stop()

    def run_until_complete(self, future: Any) -> Any:
        with self.running():
            return self.dispatcher.finish(self.dispatcher.home(self), future, as_a_run=True)

    def run_forever(self) -> None:
        with self.running():
            self._stopping().wait()

    def stop(self) -> None:
        if self.is_running():
            self._stopping().wake()
        else:  # it takes effect in the next run, or at once if that is under way on the shared loop
            self.call_soon(self._stopping().wake)

    def _stopping(self) -> WaitQueue:
        whose = self.kernel.strands.life if self._shared else None
        return self._stops.setdefault(whose, WaitQueue(self.kernel.waits, "its loop to be stopped", Meaning.IDLE))

    def is_running(self) -> bool:
        strand = self.kernel.strands.current
        return (strand.on_loop or strand.is_thread or strand.is_request) if self._shared else bool(self._runners)

    def close(self) -> None:
        """It closes with its world, since a restarted process may find it in a closure."""

    def set_debug(self, enabled: bool) -> None:
        """Debug mode times callbacks by the real clock, so it stays off."""

    async def shutdown_asyncgens(self) -> None:
        for generator in self._generators.open_in(self.dispatcher.home(self)):
            await generator.aclose()

    async def shutdown_default_executor(self, timeout: float | None = None) -> None:
        pool = self.default_pool(self.dispatcher.home(self))
        while pool.running:
            await self.kernel.aio().wait(pool.drained, None)

    # Errors

    def set_exception_handler(self, handler: Any) -> None:
        if handler is not None and not callable(handler):
            raise TypeError(f"A callable object or None is expected, got {handler!r}")
        self.dispatcher.home(self).settings["handler"] = handler

    def get_exception_handler(self) -> Any:
        return self._setting("handler")

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        """What a finaliser reports goes only to a handler, and only if its timing is not the cycle collector's."""
        message, strand = context.get("message", ""), self.kernel.strands.current
        if self.kernel.scheduler.closed or "was destroyed" in message:
            return
        if "never retrieved" not in message:
            self.handle_error(self.dispatcher.home(self), context)
        elif strand.on_loop and not collector.running and self.get_exception_handler():
            variables = getattr(context.get("future"), "get_context", copy_context)()
            home = self.dispatcher.home(self)
            self.dispatcher.at_once(home, partial(self.handle_error, home), context, variables)

    def handle_error(self, home: TaskSet, context: dict[str, Any]) -> None:
        """No handler may hide an assertion."""
        error = context.get("exception")
        handler = self._setting("handler", home)
        if handler is None or (error is not None and is_assertion(error)):
            self.default_exception_handler(context)
            return
        if error is not None and self.kernel.supervisor.injections.cause_of(error, home.life) is None:
            what = f"an error ({type(error).__name__})"
            self.kernel.trace.see(Sighting(what, "handler", False, raising_site(error), _HANDLED), locate=False)
        try:
            handler(self, context)
        except Exception as own:
            self.default_exception_handler({"exception": own})

    def default_exception_handler(self, context: dict[str, Any]) -> None:
        if (error := context.get("exception")) is not None:
            self.kernel.supervisor.uncaught(error, self.kernel.strands.life)

    # Signals

    def add_signal_handler(self, sig: Any, callback: Any, *args: Any) -> None:  # type: ignore[override]
        if self.kernel.strands.life is not None:
            context = copy_context()
            signal.signal(sig, lambda *_: self.call_soon(callback, *args, context=context))

    def remove_signal_handler(self, sig: Any) -> bool:
        return self.kernel.strands.life is not None and callable(signal.signal(sig, signal.SIG_DFL))


def _only_runs_calls(executor: Any) -> bool:
    """Whether it is one of Python's own pools. Any other `submit` may do more, and so is called."""
    return str(type(executor).submit.__module__).startswith("concurrent.futures.")
