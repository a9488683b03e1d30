"""Any callable as a fault point."""

from __future__ import annotations

import contextlib
import inspect
import sys
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property, partial
from types import AsyncGeneratorType, CodeType, FunctionType, GeneratorType
from typing import Any

import attrs

from elsewhen.world.core import notes
from elsewhen.world.core.awaiting import awaits_result
from elsewhen.world.core.current import IN_EFFECT
from elsewhen.world.core.errors import is_assertion
from elsewhen.world.core.kernel import Kernel
from elsewhen.world.core.processes import Incarnation
from elsewhen.world.events.deferred import Coroutines, Managers, generating, generating_async
from elsewhen_spi import InputError, Unavailable
from elsewhen_spi.values import check_name
from elsewhen_stores.faults.draws import FaultDraw
from elsewhen_stores.faults.host import Raises
from elsewhen_stores.faults.kinds import CALL, Operation
from elsewhen_stores.faults.rates import check_rates

_ONCE_DONE = frozenset({"crash_after", "lost_ack"})
_DECORATORS: list[Any] = [contextlib.contextmanager, contextlib.asynccontextmanager]
_MANAGER_MAKERS = [decorate(iter).__code__ for decorate in _DECORATORS]
_PLAIN = frozenset({type(None), bool, bytes, dict, float, int, list, str, tuple})


@attrs.define
class _Point:
    kernel: Kernel
    effects: Effects
    name: str
    fn: Callable[..., Any]
    key: Callable[..., object] | None
    raises: Raises
    idempotent: bool
    operation: Operation
    gave_awaitable: bool = False

    def call(self, args: Any, kwargs: Any) -> Any:
        kernel = self.kernel
        event = None if self.key is None else str(self.key(*args, **kwargs))
        draws, draw = kernel.visit(self.operation, self.name, event), None
        if not draws:
            self._journal(event, True)
        elif kernel.strand is not None and (self.gave_awaitable or awaits_result(sys._getframe(2))):
            return self._awaitable(self.call_async(event, draws, args, kwargs))
        else:
            if draws[0].kind == "pause":
                kernel.pause(draws[0].by_ns)
            draw = self._begin(event, draws)
        life, inside = kernel.current, IN_EFFECT.set(True)
        kernel.enter_seam(life)
        try:
            result = self.fn(*args, **kwargs)
        except BaseException as error:
            self.keep_assertion(error, life)
            if isinstance(error, Exception):
                kernel.after(draw, self.raises)
            raise
        finally:
            IN_EFFECT.reset(inside)
            kernel.leave_seam(life)
        if type(result) not in _PLAIN:
            if inspect.iscoroutine(result):
                self.gave_awaitable = True
                return self.effects.coroutines.add(self._conclude(event, draw, lambda: result), self.name, result)
            if draw is not None and inspect.isawaitable(result) and not hasattr(result, "__aenter__"):
                concluding = self._awaitable(self._conclude(event, draw, lambda: result))
                is_future = hasattr(result, "add_done_callback")
                return kernel.event_loop().create_task(concluding) if is_future else concluding
            return self._returned(event, draw, result)
        if draw is not None:
            kernel.after(draw, self.raises)
        return result

    async def call_from_the_start(self, args: Any, kwargs: Any) -> Any:
        event = None if self.key is None else str(self.key(*args, **kwargs))
        return await self.call_async(event, self.kernel.visit(self.operation, self.name, event), args, kwargs)

    async def call_async(self, event: str | None, draws: Sequence[FaultDraw], args: Any, kwargs: Any) -> Any:
        if draws and draws[0].kind == "pause" and draws[0].by_ns:
            try:
                await self.kernel.event_loop().pause(draws[0].by_ns)
            except BaseException:
                if not self.kernel.scheduler.closed:
                    self._journal(event, False)
                raise
        return await self._conclude(event, self._begin(event, draws), lambda: self.fn(*args, **kwargs))

    @contextlib.contextmanager
    def inside(self) -> Iterator[None]:
        life, outer = self.kernel.current, IN_EFFECT.get()
        IN_EFFECT.set(True)
        self.kernel.enter_seam(life)
        try:
            yield
        except BaseException as error:
            self.keep_assertion(error, life)
            raise
        finally:
            IN_EFFECT.set(outer)
            self.kernel.leave_seam(life)

    def keep_assertion(self, error: BaseException, life: Incarnation | None) -> None:
        """A fake's own check is the test's, so neither the process nor a lost answer may hide it."""
        kernel = self.kernel
        if life is not None and is_assertion(error) and kernel.swallowed is None and not kernel.was_injected(error):
            kernel.swallowed = error, life

    async def _conclude(self, event: str | None, draw: FaultDraw | None, start: Callable[[], Awaitable[Any]]) -> Any:
        try:
            with self.inside():
                result = await start()
        except BaseException as error:
            # A cancelled call has no answer to lose, but its process can still die.
            if draw is not None and (isinstance(error, Exception) or draw.kind == "crash_after"):
                self.kernel.after(draw, self.raises)
            raise
        return self._returned(event, draw, result)

    def _returned(self, event: str | None, draw: FaultDraw | None, result: Any) -> Any:
        """Apply what strikes after the call, or leave it for the end of work that has yet to begin."""
        if self.kernel.current is None or type(result) in _PLAIN:
            self.kernel.after(draw, self.raises)
            return result
        is_lazy = _only_prepares(self.fn)
        if not is_lazy:
            self.kernel.after(draw, self.raises)
        call = _Call(self, event, draw if is_lazy else None, is_lazy)
        if isinstance(result, GeneratorType):
            return generating(call, result)
        if isinstance(result, AsyncGeneratorType):
            return generating_async(call, result)
        if hasattr(type(result), "__exit__") or hasattr(type(result), "__aexit__"):
            self.effects.managers.add(result, call)
        return result

    def _begin(self, event: str | None, draws: Sequence[FaultDraw]) -> FaultDraw | None:
        """Journal the call and apply what strikes before it, once any pause is over."""
        rest = draws[1:] if draws and draws[0].kind == "pause" else draws
        self._journal(event, not (rest and rest[0].kind in ("crash", "reject")))
        return self.kernel.before(rest, self.raises)

    def _journal(self, event: str | None, ran: bool) -> None:
        kernel = self.kernel
        process = None if kernel.current is None else kernel.current.name
        kernel.journal.entries.append(
            (notes.effect, kernel.scheduler.now_ns, self.name, event, self.idempotent, ran, process)
        )

    def _awaitable(self, coroutine: Any) -> Any:
        return self.effects.coroutines.add(coroutine, self.name)


@attrs.define
class _Call:
    """A call whose result does more work later."""

    point: _Point
    event: str | None
    draw: FaultDraw | None
    is_lazy: bool
    """If not, the call may have done work itself, and the end of the later work is a second point."""

    def inside(self) -> contextlib.AbstractContextManager[None]:
        return self.point.inside()

    def answer(self) -> None:
        draw, self.draw, self.is_lazy = self.draw, None, False
        self.point.kernel.after(draw, self.point.raises)

    def finish(self) -> None:
        point, draw = self.point, self.draw
        if not self.is_lazy and (kinds := point.operation.kinds & _ONCE_DONE):
            draw = point.kernel.before(point.kernel.visit(CALL.only(kinds), f"{point.name}.__exit__", self.event))
        point.kernel.after(draw, point.raises)


class Effects:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._declared: dict[str, tuple[bool, frozenset[str]]] = {}

    @cached_property
    def coroutines(self) -> Coroutines:
        coroutines = Coroutines(self._kernel)
        self._kernel.resources.callback(coroutines.close)
        return coroutines

    @cached_property
    def managers(self) -> Managers:
        return Managers(self._kernel)

    def forgotten(self) -> str | None:
        return self.coroutines.forgotten() if "coroutines" in vars(self) else None

    def wrap(
        self,
        name: str,
        fn: Callable[..., Any],
        key: Callable[..., object] | None,
        raises: Raises,
        idempotent: bool,
        faults: Iterable[str] | None,
    ) -> Callable[..., Any]:
        kinds = self._declare(check_name(name, "an effect's name"), fn, key, raises, faults)
        point = _Point(
            self._kernel, self, name, fn, key, raises, bool(idempotent), CALL if faults is None else CALL.only(kinds)
        )

        def effect(*args: Any, **kwargs: Any) -> Any:
            return point.call(args, kwargs)

        def async_effect(*args: Any, **kwargs: Any) -> Any:
            return self.coroutines.add(point.call_from_the_start(args, kwargs), name)

        wrapper = _marked_async(async_effect) if _is_async(fn) else effect
        wrapper.__name__ = wrapper.__qualname__ = name
        return wrapper

    def _declare(
        self, name: str, fn: object, key: object, raises: Raises, faults: Iterable[str] | None
    ) -> frozenset[str]:
        if not callable(fn) or inspect.isgeneratorfunction(fn):
            raise InputError(f"effect {name!r} needs a function to call, not {fn!r}")
        if key is not None and not callable(key):
            raise InputError(f"effect {name!r}: key must be a function of the call's arguments, not {key!r}")
        if raises is not Unavailable:
            _try_raises(name, raises)
        kinds = CALL.kinds if faults is None else frozenset(check_rates(faults))
        if not kinds <= CALL.kinds:
            raise InputError(f"effect {name!r}: {', '.join(sorted(kinds - CALL.kinds))} cannot strike a call")
        # A draw's `nth` would be ambiguous if one name stood for two kinds of point.
        if self._declared.setdefault(name, (key is None, kinds)) != (key is None, kinds):
            raise InputError(
                f"effect {name!r} was declared before with another `key` or `faults`; give it its own name"
            )
        return kinds


def _marked_async(function: Callable[..., Any]) -> Callable[..., Any]:
    """An `async def` cannot tell that it was called and never awaited. Frameworks must still take this for one."""
    if sys.version_info >= (3, 12):
        return inspect.markcoroutinefunction(function)
    function.__code__ = _flagged_async(function.__code__)
    return function


@cache
def _flagged_async(code: CodeType) -> CodeType:
    return code.replace(co_flags=code.co_flags | inspect.CO_COROUTINE)


def _only_prepares(fn: Any) -> bool:
    """Whether a call certainly does none of its work. One that merely returns a generator may have done it all."""
    while isinstance(fn, partial):
        fn = fn.func
    return inspect.isasyncgenfunction(fn) or getattr(fn, "__code__", None) in _MANAGER_MAKERS


def _is_async(fn: object) -> bool:
    if inspect.isbuiltin(fn):
        return False
    if type(plain := getattr(fn, "__func__", fn)) is FunctionType and not plain.__dict__:
        return bool(plain.__code__.co_flags & inspect.CO_COROUTINE)
    return inspect.iscoroutinefunction(fn) or inspect.iscoroutinefunction(type(fn).__call__)


def _try_raises(name: str, raises: Raises) -> None:
    try:
        sample: object = raises()
    except Exception as error:
        raise InputError(f"effect {name!r}: raises() must build an error with no arguments, but: {error}") from error
    if not isinstance(sample, BaseException):
        raise InputError(f"effect {name!r}: raises() must return an exception, not {sample!r}")
