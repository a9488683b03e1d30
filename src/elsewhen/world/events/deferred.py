"""Effects whose work is not done when the call returns: coroutines, generators and context managers."""

from __future__ import annotations

import inspect
import sys
import threading
import weakref
from collections.abc import AsyncGenerator, Callable, Generator, Iterator
from contextlib import AbstractContextManager, ExitStack, aclosing, contextmanager
from typing import Any, NamedTuple, Protocol

from elsewhen.world.compat.cpython import is_immutable, methods
from elsewhen.world.compat.patching import Patch, Undo
from elsewhen.world.core.processes import Incarnation
from elsewhen.world.core.sites import Site, calling_site
from elsewhen.world.seam import Seam, current_seam


class Call(Protocol):
    """One call of an effect."""

    def inside(self) -> AbstractContextManager[None]:
        """Run more of the effect's own code."""

    def answer(self) -> None:
        """It has a first item to give. The caller may never ask for the last, so the call's fault strikes now."""

    def finish(self) -> None:
        """Its work is done: apply what strikes after that."""


class _Unstarted(NamedTuple):
    coroutine: Any
    called: str
    site: Site | None
    life: Incarnation | None
    faults_before: int
    inner: Any = None
    """The function's own coroutine, which ours would have awaited."""


class Coroutines:
    """Calls of async effects, and awaitable waits, that have not begun."""

    def __init__(self, seam: Seam) -> None:
        self._seam = seam
        self._unstarted: list[_Unstarted] = []

    def add(self, coroutine: Any, called: str, inner: Any = None) -> Any:
        seam, unstarted = self._seam, self._unstarted
        if not unstarted:
            seam.on_close(self.close)
        while unstarted and not _is_unstarted(unstarted[-1].coroutine):
            unstarted.pop()
        unstarted.append(_Unstarted(coroutine, called, calling_site(), seam.process, seam.faults_fired, inner))
        return coroutine

    def forgotten(self) -> str | None:
        """Describe a call that nothing can await any more. One that a fault may have cut off does not count."""
        for each in self._unstarted:
            is_clear = _is_unstarted(each.coroutine) and each.faults_before == self._seam.faults_fired
            if is_clear and ((each.life and not each.life.alive) or _references(each) <= _ONLY_OURS):
                place = f" at {each.site}" if each.site else ""
                return f"{each.called} was called{place} and never awaited, so its work never ran"
        return None

    def close(self) -> None:
        for each in self._unstarted:
            if _is_unstarted(each.coroutine):
                each.coroutine.close()
                if each.inner is not None:
                    each.inner.close()
        self._unstarted.clear()


def _references(entry: _Unstarted) -> int:
    return sys.getrefcount(entry.coroutine)


_ONLY_OURS = _references(_Unstarted(object(), "", None, None, 0))


def _is_unstarted(coroutine: Any) -> bool:
    return inspect.getcoroutinestate(coroutine) == inspect.CORO_CREATED


def generating(call: Call, generator: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
    advance: Callable[[Any], Any] = generator.send
    given = None
    while True:
        try:
            with call.inside():
                item = advance(given)
        except StopIteration as end:
            call.finish()
            return end.value
        try:
            advance, given = generator.send, (yield item)
        except GeneratorExit:
            generator.close()
            raise
        except BaseException as error:
            advance, given = generator.throw, error


async def generating_async(call: Call, generator: AsyncGenerator[Any, Any]) -> AsyncGenerator[Any, Any]:
    advance: Callable[[Any], Any] = generator.asend
    given = None
    async with aclosing(generator):
        while True:
            try:
                with call.inside():
                    item = await advance(given)
            except StopAsyncIteration:
                call.finish()
                return
            call.answer()
            try:
                advance, given = generator.asend, (yield item)
            except GeneratorExit:
                raise
            except BaseException as error:
                advance, given = generator.athrow, error


class Managers:
    """Context managers that effects have returned.

    Each is handed on as it is, since it may be a file or a response that is never entered. Its class is watched.
    """

    def __init__(self, seam: Seam) -> None:
        self._watches = ExitStack()
        seam.on_close(self._watches.close)
        self._calls: dict[int, tuple[Callable[[], object], Call]] = {}
        self._classes: set[type] = set()

    def add(self, manager: object, call: Call) -> None:
        for cls in type(manager).__mro__:
            if cls not in self._classes and any(name in vars(cls) for name in _STAND_INS):
                self._classes.add(cls)
                self._watches.enter_context(_watched(cls))
        # A file is closed by losing its last reference, so ours must be weak where it can be.
        held = weakref.ref(manager) if type(manager).__weakrefoffset__ else lambda: manager
        self._calls[id(manager)] = held, call

    def call_of(self, manager: object, *, is_leaving: bool) -> Call | None:
        held, call = self._calls.get(id(manager), (None, None))
        if held is None or held() is not manager:
            return None
        if is_leaving:
            del self._calls[id(manager)]
        return call


def _call_of(manager: object, *, is_leaving: bool) -> Call | None:
    seam = current_seam()
    return None if seam is None or seam.has_ended else seam.state(Managers).call_of(manager, is_leaving=is_leaving)


def _blocking(real: Any, is_leaving: bool) -> Callable[..., Any]:
    def method(self: object, *args: Any) -> Any:
        bound, call = _bound(real, self), _call_of(self, is_leaving=is_leaving)
        if call is None:
            return bound(*args)
        with call.inside():
            result = bound(*args)
        if is_leaving:
            call.finish()
        return result

    return method


def _awaiting(real: Any, is_leaving: bool) -> Callable[..., Any]:
    async def within(call: Call, awaitable: Any) -> Any:
        with call.inside():
            result = await awaitable
        if is_leaving:
            call.finish()
        return result

    def method(self: object, *args: Any) -> Any:
        call, awaitable = _call_of(self, is_leaving=is_leaving), _bound(real, self)(*args)
        return awaitable if call is None else within(call, awaitable)

    return method


def _bound(method: Any, instance: object) -> Any:
    return method.__get__(instance, type(instance)) if hasattr(type(method), "__get__") else method


_STAND_INS = {"__enter__": _blocking, "__exit__": _blocking, "__aenter__": _awaiting, "__aexit__": _awaiting}

_watchers: dict[type, tuple[int, Undo]] = {}
"""Worlds on several threads may watch one class."""
_lock = threading.Lock()


@contextmanager
def _watched(cls: type) -> Iterator[None]:
    with _lock:
        count, undo = _watchers.get(cls) or (0, _patch(cls)())
        _watchers[cls] = count + 1, undo
    try:
        yield
    finally:
        with _lock:
            count, undo = _watchers.pop(cls)
            if count > 1:
                _watchers[cls] = count - 1, undo
            else:
                undo()


_patches_of_c_classes: dict[tuple[object, ...], Patch] = {}


def _patch(cls: type) -> Patch:
    originals = {name: vars(cls)[name] for name in _STAND_INS if name in vars(cls)}
    stand_ins = {name: _STAND_INS[name](real, "exit" in name) for name, real in originals.items()}
    if is_immutable(cls):
        key = cls, *originals.values()
        return _patches_of_c_classes.get(key) or _patches_of_c_classes.setdefault(key, methods(cls, stand_ins))

    def put(chosen: dict[str, Any]) -> Undo:
        for name, method in chosen.items():
            setattr(cls, name, method)
        return lambda: put(originals)

    return lambda: put(stand_ins)
