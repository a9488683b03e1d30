"""Whether a test can be searched on workers. Each is a new process, which gets only the test and its arguments."""

from __future__ import annotations

import copy
import functools
import gc
import inspect
import os
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from elsewhen.pytest_plugin.subtests import is_test_case
from elsewhen.world.core.sites import is_users
from elsewhen_spi import InputError

if TYPE_CHECKING:
    import pytest


def without_runner(argument: object) -> object:
    """Return a `TestCase` with what `setUp` gave it, and none of its runner's state. Anything else is left as it is."""
    if not is_test_case(argument):
        return argument
    case = copy.copy(argument)
    vars(case).pop(case._testMethodName, None)
    case._outcome = None
    return case


def unsendable(args: Sequence[object], kwargs: Mapping[str, object]) -> str | None:
    """Say which of a test's arguments cannot be pickled, if any."""
    from elsewhen.search.parallel import pack

    for name, value in (*(("self", each) for each in args[:1]), *kwargs.items()):
        try:
            pack(value)
        except InputError as error:
            return f"its argument {name} cannot be sent to a worker ({error.__cause__})"
    return None


def left_behind(item: pytest.Function, wrapper: object) -> str | None:
    """Say what has been done to this process for the test's sake. A worker would search other code without it."""
    if sys.flags.optimize:
        return "under -O a worker would skip its asserts"
    if hasattr(item.function, "hypothesis"):
        return "workers would be started for each of its examples"
    if item.function is not wrapper:
        return "a decorator above @ew.test would not apply in a worker"
    if "monkeypatch" in item.funcargs and _has_patched(item.funcargs["monkeypatch"]):
        return "what monkeypatch has changed would not be changed in a worker"
    if _has_live_mock():
        return "a mock.patch is in force, and would not be in a worker"
    definitions = item._fixtureinfo.name2fixturedefs
    passed = set(item._fixtureinfo.argnames)
    waiting = list(passed)
    while waiting:
        needed = {name for each in definitions.get(waiting.pop(), ()) for name in each.argnames} - passed
        passed |= needed
        waiting += needed
    for name, (*_, definition) in definitions.items():
        is_for_effect = name not in passed or item.funcargs.get(name) is None
        if is_for_effect and _is_users(inspect.unwrap(definition.func)):
            return f"its fixture {name} is used for its effect, which would not reach a worker"
    return _to_be_undone(item)


def _to_be_undone(item: pytest.Function) -> str | None:
    """Whatever has a teardown has changed something, which may lie in a library, where no comparison would find it."""
    unasked = set(item.session._fixturemanager._getautousenames(item))
    for name, definition in item._request._fixture_defs.items():
        if name.startswith("_xunit_"):
            return "what its setup function has changed would not be changed in a worker"
        function = inspect.unwrap(definition.func)
        if name in unasked and not _is_users(function):
            continue  # a plugin runs it for every test, mostly to no effect
        yields = inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)
        if (yields and not _is_pytests(function)) or not all(map(_is_pytests, definition._finalizers)):
            return f"its fixture {name} has a teardown, so it may have changed what a worker would not see"
    if is_test_case(case := item.instance):
        teardowns = (getattr(case, name).__module__ for name in ("tearDown", "tearDownClass"))
        if case._cleanups or case._class_cleanups or not all(each.startswith("unittest.") for each in teardowns):
            return "its class has a teardown, so it may have changed what a worker would not see"
    return None


def _is_users(function: object) -> bool:
    code = getattr(function, "__code__", None)
    return code is not None and is_users(code.co_filename)


def _is_pytests(function: Any) -> bool:
    while isinstance(function, functools.partial):
        function = function.func
    return str(getattr(function, "__module__", "")).startswith("_pytest.")


class SameFilters:
    """Unpickling it gives a worker these warning filters, since one that makes a warning an error decides a verdict."""

    def __init__(self, needed: object) -> None:
        self._needed = needed  # which is imported first, as it was here

    def __reduce__(self) -> tuple[Callable[..., None], tuple[object, ...]]:
        return _filter_warnings, (self._needed, list(warnings.filters))


def _filter_warnings(needed: object, filters: list[Any]) -> None:
    warnings.resetwarnings()
    vars(warnings)["filters"] += filters


def _has_patched(monkeypatch: Any) -> bool:
    """Plugins ask for it in every test, and seldom use it. A worker does inherit the environment."""
    try:
        return bool(monkeypatch._setattr) or any(mapping is not os.environ for mapping, *_ in monkeypatch._setitem)
    except AttributeError:
        return True


def _has_live_mock() -> bool:
    """`mock` lists only the patches that were begun with `start`."""
    patch: Any = getattr(sys.modules.get("unittest.mock"), "_patch", None)
    return patch is not None and any(type(each) is patch and hasattr(each, "is_local") for each in gc.get_objects())
