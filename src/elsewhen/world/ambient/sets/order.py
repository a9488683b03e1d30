"""The order of sets, from the world's seed: every way of seeing it is led to the world's `SetOrder`. See ADR 17.

Each stand-in takes its own frame off the traceback of an error that the real operation raised.
"""

from __future__ import annotations

import builtins
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from elsewhen.world.ambient.sets.keys import natural
from elsewhen.world.ambient.sets.walks import TIED, VARIES, Order, SetOrder, walk
from elsewhen.world.compat.cpython import redirected
from elsewhen.world.compat.patching import Patch
from elsewhen.world.compat.set_layout import LISTS_READ_THE_TABLE, calls_init, diverted
from elsewhen.world.core.collector import collector
from elsewhen.world.core.kernel import Kernel, here
from elsewhen.world.core.sightings import HASH_WORDS, Sighting
from elsewhen.world.core.sites import is_ours, is_users, parked_site

HASH = Sighting("hash()", HASH_WORDS, False, problem=f"{VARIES}: use zlib.crc32, or fix PYTHONHASHSEED")
BROKEN = Sighting("the order of a set whose elements' hashes have changed", "order changed", False, problem=VARIES)

_Function = Callable[..., Any]
_SETS = (set, frozenset)
_MOST_SITES = 20
_NEAR = 4
"""How many frames up a `__hash__` is looked for when a set is iterated."""


def patches() -> list[Patch]:
    found = [diverted(cls, "__iter__", _iter) for cls in _SETS]
    found += [diverted(set, "pop", _pop), redirected(builtins, "sorted", _sorted), redirected(builtins, "hash", _hash)]
    mappings = filter(None, (dict, getattr(builtins, "frozendict", None)))
    found += [diverted(cls, "fromkeys", _taking_a_set) for cls in mappings]
    if LISTS_READ_THE_TABLE:
        from elsewhen.world.compat.set_stars import Stars

        found.insert(0, Stars(_listed).apply)
        found += [diverted(list, name, _taking_a_set) for name in ("__init__", "extend", "__iadd__")]
        found += [diverted(cls, "__repr__", _repr) for cls in _SETS]
        found += [diverted(cls, "__reduce__", _reduce) for cls in _SETS]
        found.append(calls_init(list))
    return found


def set_order_of(kernel: Kernel) -> SetOrder:
    return SetOrder(kernel.seed, kernel.trace.set_order, kernel.trace)


def _order(kernel: Kernel, items: Any, caller: FrameType | None) -> tuple[Order, bool] | None:
    """Return the order in which a caller sees a set, or None for the natural one, and record the sighting."""
    size = set.__len__(items) if issubclass(type(items), set) else frozenset.__len__(items)
    orders = kernel.state[set_order_of]
    if size < 2 or collector.running:
        return None
    while caller is not None and caller.f_globals is globals():  # a stand-in that handed its argument on
        caller = caller.f_back
    watching = orders.keys.hashed is not None
    if not watching and _is_hashing(caller, _NEAR):  # a hash must be what it is outside the world
        return None
    order, fresh = orders.of(items, size)
    if order.queue is not None and not watching and caller is not None and not is_ours(caller.f_code.co_filename):
        _sight(kernel, caller, order)
    return order, fresh


def _sight(kernel: Kernel, caller: FrameType, order: Order) -> None:
    trace = kernel.trace
    if len(trace.set_sites) < _MOST_SITES and (site := parked_site(caller)):
        trace.set_sites[site] = None
    if is_users(caller.f_code.co_filename):
        if kernel.strands.life is not None:
            trace.own_sets_from = -1
        elif trace.own_sets_from is None:
            trace.own_sets_from = len(trace.trail.visits)
        if order.tied and kernel.strands.life is not None:
            trace.see(TIED)


def _is_hashing(frame: FrameType | None, reach: int) -> bool:
    while frame is not None and reach:
        if frame.f_code.co_name == "__hash__":
            return True
        frame, reach = frame.f_back, reach - 1
    return False


def _listed(items: Any, caller: FrameType | None) -> Any:
    """Return a set's elements as a list in the world's order, or the set itself if its own order will do."""
    kernel = here.kernel
    found = None if kernel is None else _order(kernel, items, caller)
    if kernel is None or found is None:
        return items
    order, fresh = found
    if fresh:
        order.credit += order.size
        return items if order.queue is None else order.queue.copy()
    return [*walk(kernel.state[set_order_of], items, order, fresh)]


def _disown(error: BaseException) -> None:
    error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next


def _iter(real: _Function) -> _Function:
    def __iter__(items: Any, /) -> Any:
        kernel = here.kernel
        if kernel is not None and (found := _order(kernel, items, sys._getframe().f_back)):
            return walk(kernel.state[set_order_of], items, *found)
        # Threads count on `tuple(s)` being one step. Another thread can run after a call, but not after unpacking.
        (iterator,) = map(real, (items,))
        return iterator

    return __iter__


def _pop(real: _Function) -> _Function:
    def pop(items: Any, /) -> Any:
        kernel = here.kernel
        found = kernel and issubclass(type(items), set) and _order(kernel, items, sys._getframe().f_back)
        if kernel and found and found[0].queue is not None:
            try:
                return kernel.state[set_order_of].pop(items, *found)
            except LookupError:
                kernel.trace.see(BROKEN)
        try:
            item = real(items)
        except BaseException as error:
            _disown(error)
            raise
        if kernel and found and not found[1]:
            kernel.state[set_order_of].check_natural(found[0], item)
        return item

    return pop


def _taking_a_set(real: _Function) -> _Function:
    def method(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if args and (type(args[0]) is set or type(args[0]) is frozenset):
            args = _listed(args[0], sys._getframe().f_back), *args[1:]
        try:
            return real(self, *args, **kwargs)
        except BaseException as error:
            _disown(error)
            raise

    return method


def _sorted(real: _Function) -> _Function:
    def stand_in(*args: Any, **kwargs: Any) -> Any:
        if args and (type(args[0]) is set or type(args[0]) is frozenset) and here.kernel is not None:
            members = [*natural(args[0])]
            if kwargs.get("key") is not None or not _have_no_ties(members):
                members = _listed(args[0], sys._getframe().f_back)
                members = members if type(members) is list else [*natural(members)]
            args = members, *args[1:]
        try:
            return real(*args, **kwargs)
        except BaseException as error:
            _disown(error)
            raise

    return stand_in


def _have_no_ties(members: Any) -> bool:
    """Whether sorting gives one result from any order. It need not for sets, NaN or a class's own `__lt__`."""
    types = set(map(type, members))
    if types == {tuple}:
        return len(set(map(len, members))) == 1 and all(map(_have_no_ties, zip(*members, strict=True)))
    return types in ({str}, {bytes}, {int})


def _repr(real: _Function) -> _Function:
    showing: set[tuple[int, int]] = set()

    def __repr__(items: Any, /) -> Any:
        kernel, name = here.kernel, type(items).__name__
        mark = id(kernel), id(items)
        if mark in showing:
            return f"{name}(...)"
        listed = _listed(items, sys._getframe().f_back)
        if listed is items:
            return real(items)
        showing.add(mark)
        try:
            inside = repr(listed)[1:-1]
        finally:
            showing.discard(mark)
        return f"{{{inside}}}" if type(items) is set else f"{name}({{{inside}}})"

    return __repr__


def _reduce(real: _Function) -> _Function:
    def __reduce__(items: Any, /) -> Any:
        cls, arguments, state = real(items)
        if type(items) in _SETS and (listed := _listed(items, sys._getframe().f_back)) is not items:
            arguments = (listed,)
        return cls, arguments, state

    return __reduce__


def _hash(real: _Function) -> _Function:
    """A hash is only watched. One that was worked out before the world may be kept anywhere, so none can change."""

    def stand_in(value: Any, /) -> Any:
        kernel = here.kernel
        passed = None if kernel is None else kernel.state[set_order_of].keys.hashed
        try:
            if kernel is None or passed is None:
                result = real(value)
            else:
                passed.append(value)
                kernel.state[set_order_of].keys.hashed = None
                try:
                    return real(value)
                finally:
                    kernel.state[set_order_of].keys.hashed = passed
        except BaseException as error:
            _disown(error)
            raise
        if kernel is not None and (caller := sys._getframe().f_back) is not None:
            code = caller.f_code
            if code.co_name != "__hash__" and is_users(code.co_filename):
                _sight_hash(kernel, value, caller)
        return result

    return stand_in


def _sight_hash(kernel: Kernel, value: object, caller: FrameType) -> None:
    if collector.running or _is_hashing(caller, -1) or _is_a_hash_method(caller):
        return
    if kernel.state[set_order_of].keys.hash_varies(value):
        kernel.trace.see(HASH)


def _is_a_hash_method(frame: FrameType) -> bool:
    """Whether a function serves as `__hash__` under another name."""
    code = frame.f_code
    owner = frame.f_locals.get(code.co_varnames[0]) if code.co_argcount == 1 else None
    return getattr(type(owner).__hash__, "__code__", None) is code
