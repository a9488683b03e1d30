"""Any callable as a fault point."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Awaitable, Callable, Iterable, Sequence
from types import FunctionType
from typing import Any

import attrs

from elsewhen.world import notes
from elsewhen.world.ambient.presence import IN_EFFECT
from elsewhen.world.awaiting import awaits_result
from elsewhen.world.kernel import Kernel
from elsewhen_spi import InputError, Unavailable
from elsewhen_spi.values import check_name
from elsewhen_stores.draws import CALL_KINDS, FaultDraw
from elsewhen_stores.host import Raises
from elsewhen_stores.rates import check_rates


@attrs.define
class _Point:
    kernel: Kernel
    name: str
    fn: Callable[..., Any]
    key: Callable[..., object] | None
    raises: Raises
    idempotent: bool
    kinds: frozenset[str]
    gave_awaitable: bool = False

    def call(self, args: Any, kwargs: Any) -> Any:
        kernel = self.kernel
        event = None if self.key is None else str(self.key(*args, **kwargs))
        draws, draw = kernel.visit("call", self.name, event, self.kinds), None
        if not draws:
            self._journal(event, True)
        elif kernel.strand is not None and (self.gave_awaitable or awaits_result(sys._getframe(2))):
            return self._named(self.call_async(event, draws, args, kwargs))
        else:
            if draws[0].kind == "pause":
                kernel.pause(draws[0].by_ns)
            draw = self._begin(event, draws)
        inside = IN_EFFECT.set(True)
        try:
            result = self.fn(*args, **kwargs)
        except Exception:
            kernel.after(draw, self.raises)
            raise
        finally:
            IN_EFFECT.reset(inside)
        if result is not None and inspect.iscoroutine(result):
            self.gave_awaitable = True
            return self._named(self._conclude(draw, lambda: result))
        if draw is not None and inspect.isawaitable(result):
            concluding = self._named(self._conclude(draw, lambda: result))
            return kernel.event_loop().create_task(concluding) if hasattr(result, "add_done_callback") else concluding
        if draw is not None:
            kernel.after(draw, self.raises)
        return result

    async def call_async(self, event: str | None, draws: Sequence[FaultDraw], args: Any, kwargs: Any) -> Any:
        if draws and draws[0].kind == "pause" and draws[0].by_ns:
            try:
                await self.kernel.event_loop().pause(draws[0].by_ns)
            except BaseException:
                if not self.kernel.scheduler.closed:
                    self._journal(event, False)
                raise
        return await self._conclude(self._begin(event, draws), lambda: self.fn(*args, **kwargs))

    async def _conclude(self, draw: FaultDraw | None, start: Callable[[], Awaitable[Any]]) -> Any:
        outer = IN_EFFECT.get()
        IN_EFFECT.set(True)
        try:
            result = await start()
        except BaseException as error:
            # A cancelled call has no answer to lose, but its process can still die.
            if draw is not None and (isinstance(error, Exception) or draw.kind == "crash_after"):
                self.kernel.after(draw, self.raises)
            raise
        finally:
            IN_EFFECT.set(outer)
        self.kernel.after(draw, self.raises)
        return result

    def _begin(self, event: str | None, draws: Sequence[FaultDraw]) -> FaultDraw | None:
        """Journal the call and apply what strikes before it, once any pause is over."""
        rest = draws[1:] if draws and draws[0].kind == "pause" else draws
        self._journal(event, not (rest and rest[0].kind in ("crash", "reject")))
        return self.kernel.before(rest, self.raises)

    def _journal(self, event: str | None, ran: bool) -> None:
        kernel = self.kernel
        process = None if kernel.current is None else kernel.current.name
        kernel.ledger.entries.append(
            (notes.effect, kernel.scheduler.now_ns, self.name, event, self.idempotent, ran, process)
        )

    def _named(self, coroutine: Any) -> Any:
        """A task is named after its coroutine, and that name must not depend on which fault struck."""
        coroutine.__name__ = self.name
        return coroutine


class Effects:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._declared: dict[str, tuple[bool, frozenset[str]]] = {}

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
        point = _Point(self._kernel, name, fn, key, raises, bool(idempotent), kinds)

        def effect(*args: Any, **kwargs: Any) -> Any:
            return point.call(args, kwargs)

        async def async_effect(*args: Any, **kwargs: Any) -> Any:
            event = None if key is None else str(key(*args, **kwargs))
            return await point.call_async(event, point.kernel.visit("call", name, event, kinds), args, kwargs)

        wrapper = async_effect if _is_async(fn) else effect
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
        kinds = CALL_KINDS if faults is None else frozenset(check_rates(faults))
        if not kinds <= CALL_KINDS:
            raise InputError(f"effect {name!r}: {', '.join(sorted(kinds - CALL_KINDS))} cannot strike a call")
        # A draw's `nth` would be ambiguous if one name stood for two kinds of point.
        if self._declared.setdefault(name, (key is None, kinds)) != (key is None, kinds):
            raise InputError(
                f"effect {name!r} was declared before with another `key` or `faults`; give it its own name"
            )
        return kinds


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
