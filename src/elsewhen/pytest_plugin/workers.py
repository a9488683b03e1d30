"""Whether a test can be searched on workers. Each is a new process, which gets only the test and its arguments."""

from __future__ import annotations

import copy
import gc
import inspect
import os
import sys
from collections.abc import Mapping, Sequence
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
        code = getattr(inspect.unwrap(definition.func), "__code__", None)
        is_for_effect = name not in passed or item.funcargs.get(name) is None
        if is_for_effect and code is not None and is_users(code.co_filename):
            return f"its fixture {name} is used for its effect, which would not reach a worker"
    return None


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
