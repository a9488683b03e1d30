"""Any callable as a fault point."""

from __future__ import annotations

import contextlib
import inspect
import sys
from collections.abc import Awaitable, Callable, Iterable, Iterator
from functools import partial
from types import AsyncGeneratorType, FunctionType, GeneratorType
from typing import Any

import attrs

from elsewhen.world.compat.frames import awaits_result, marked_async
from elsewhen.world.core import notes
from elsewhen.world.core.awaiting import Done
from elsewhen.world.core.errors import is_assertion
from elsewhen.world.core.processes import Incarnation
from elsewhen.world.events.deferred import Coroutines, Managers, generating, generating_async
from elsewhen.world.seam import Call, Seam
from elsewhen_spi import InputError, Unavailable
from elsewhen_spi.values import check_name
from elsewhen_stores.faults.host import Raises
from elsewhen_stores.faults.kinds import CALL, KINDS, Operation, Phase
from elsewhen_stores.faults.rates import check_rates

_DECORATORS: list[Any] = [contextlib.contextmanager, contextlib.asynccontextmanager]
_MANAGER_MAKERS = [decorate(iter).__code__ for decorate in _DECORATORS]
_PLAIN = frozenset({type(None), bool, bytes, dict, float, int, list, str, tuple})


@attrs.define
class _Effect:
    seam: Seam
    effects: Effects
    name: str
    fn: Callable[..., Any]
    key: Callable[..., object] | None
    raises: Raises
    idempotent: bool
    operation: Operation
    gave_awaitable: bool = False

    def call(self, args: Any, kwargs: Any) -> Any:
        seam = self.seam
        event = None if self.key is None else str(self.key(*args, **kwargs))
        call = seam.operation(self.operation, self.name, event, self.raises)
        if not call.draws:
            seam.note_lazily(notes.effect, self.name, event, self.idempotent, True)
        elif seam.on_loop and (self.gave_awaitable or awaits_result(sys._getframe(2))):
            return self.awaitable(self.call_async(args, kwargs, event, call))
        else:
            call.pause()
            seam.note_lazily(notes.effect, self.name, event, self.idempotent, call.will_run)
            call.begin()
        way = seam.go_outside()
        try:
            result = self.fn(*args, **kwargs)
        except BaseException as error:
            self.keep_assertion(error, way[0].life)
            if isinstance(error, Exception):
                call.end()
            raise
        finally:
            seam.come_back(way)
        if type(result) in _PLAIN:
            if call.fault is not None:
                call.end()
            return result
        if inspect.iscoroutine(result):
            self.gave_awaitable = True
            return self.awaitable(self._conclude(event, call, lambda: result), result)
        is_work = inspect.isawaitable(result) and not hasattr(result, "__aenter__") and type(result) is not Done
        if call.fault is not None and is_work:
            concluding = self.awaitable(self._conclude(event, call, lambda: result))
            return seam.start_task(concluding) if hasattr(result, "add_done_callback") else concluding
        return self._returned(event, call, result)

    async def call_async(self, args: Any, kwargs: Any, event: str | None = None, call: Call | None = None) -> Any:
        seam = self.seam
        if call is None:
            event = None if self.key is None else str(self.key(*args, **kwargs))
            call = seam.operation(self.operation, self.name, event, self.raises)
        ran = not call.draws
        try:
            if call.draws:
                await call.pause_async()
                ran = call.will_run
        finally:  # a pause can be cancelled
            if not seam.has_ended:
                seam.note_lazily(notes.effect, self.name, event, self.idempotent, ran)
        return await self._conclude(event, call.begin() if call.draws else call, lambda: self.fn(*args, **kwargs))

    @contextlib.contextmanager
    def inside(self) -> Iterator[None]:
        way = self.seam.go_outside()
        try:
            yield
        except BaseException as error:
            self.keep_assertion(error, way[0].life)
            raise
        finally:
            self.seam.come_back(way)

    def keep_assertion(self, error: BaseException, life: Incarnation | None) -> None:
        """A fake's own check is the test's, so neither the process nor a lost answer may hide it."""
        if life is not None and is_assertion(error) and self.seam.cause_of(error) is None:
            self.effects.failed_assertion = self.effects.failed_assertion or (error, life.name)

    async def _conclude(self, event: str | None, call: Call, start: Callable[[], Awaitable[Any]]) -> Any:
        way = self.seam.go_outside()
        try:
            result = await start()
        except BaseException as error:
            self.seam.come_back(way)
            self.keep_assertion(error, way[0].life)
            call.end(error)
            raise
        self.seam.come_back(way)
        return result if call.fault is None and type(result) in _PLAIN else self._returned(event, call, result)

    def _returned(self, event: str | None, call: Call, result: Any) -> Any:
        """Apply what strikes after the call, or leave it for the end of work that has yet to begin."""
        in_process = self.seam.process is not None
        is_lazy = in_process and type(result) not in _PLAIN and _only_prepares(self.fn)
        if not is_lazy:
            call.end()
        if in_process and type(result) not in _PLAIN:
            rest = _Rest(self, event, call if is_lazy else None)
            if isinstance(result, GeneratorType):
                return generating(rest, result)
            if isinstance(result, AsyncGeneratorType):
                return generating_async(rest, result)
            if hasattr(type(result), "__exit__") or hasattr(type(result), "__aexit__"):
                self.seam.state(Managers).add(result, rest)
        return result

    def awaitable(self, coroutine: Any, inner: Any = None) -> Any:
        coroutine.__name__ = self.name  # a task is named after its coroutine, whichever fault struck
        if self.seam.process is not None:
            self.seam.state(Coroutines).add(coroutine, f"effect {self.name}", inner)
        return coroutine


@attrs.define
class _Rest:
    """The work that a call's result does later."""

    effect: _Effect
    event: str | None
    call: Call | None
    """None if the call may have done work itself. The end of the later work is then a second point."""

    def inside(self) -> contextlib.AbstractContextManager[None]:
        return self.effect.inside()

    def answer(self) -> None:
        call, self.call = self.call, None
        if call is not None:
            call.end()

    def finish(self) -> None:
        effect = self.effect
        if self.call is not None:
            self.call.end()
        elif kinds := [kind for kind in effect.operation.kinds if KINDS[kind].phase is Phase.AFTER]:
            effect.seam.operation(CALL.only(kinds), f"{effect.name}.__exit__", self.event, effect.raises).begin().end()


class Effects:
    def __init__(self, seam: Seam) -> None:
        self._seam = seam
        self._declared: dict[str, tuple[bool, frozenset[str]]] = {}
        self.failed_assertion: tuple[BaseException, str] | None = None
        """The first that failed in a fake, with its process. It fails the world even if the process catches it."""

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
        point = _Effect(
            self._seam, self, name, fn, key, raises, bool(idempotent), CALL if faults is None else CALL.only(kinds)
        )

        def effect(*args: Any, **kwargs: Any) -> Any:
            return point.call(args, kwargs)

        def async_effect(*args: Any, **kwargs: Any) -> Any:
            return point.awaitable(point.call_async(args, kwargs))

        wrapper = marked_async(async_effect) if _is_async(fn) else effect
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
