"""Telling apart the errors that reach the top of a process."""

from __future__ import annotations

import os
import sys
import traceback
from collections.abc import Container

import greenlet

from elsewhen.world.core.sites import is_ours
from elsewhen_spi import InputError

# The test runner's and the debugger's own signals. They are known by name so that none of those need be imported.
_SIGNALS = frozenset({"KeyboardInterrupt", "Skipped", "XFailed", "Exit", "SkipTest", "BdbQuit"})
_SIGNAL_MODULES = frozenset({"builtins", "_pytest.outcomes", "unittest.case", "bdb"})

# The engine raises none of these on purpose. Stand-ins elsewhere do, as the things that they imitate would.
_SLIPS = (AssertionError, AttributeError, LookupError, NameError, RuntimeError, TypeError, greenlet.error)
_ENGINE = frozenset(
    {"aio.dispatch", "events.subscriptions"}
    | {f"core.{name}" for name in ("kernel", "journal", "supervisor", "processes", "scheduler", "trace", "waits")}
)
# A builtin that the user handed us, or a call with the wrong arguments, raises in these.
_CALLS_THE_USER = frozenset({"Dispatcher.run", "Kernel.call", "Kernel.outside"})


class Halted(BaseException):
    """Unwinds the subject's body once its world has failed."""


class WorldEnded(InputError):
    """A world was used after its end. Cleanup that runs after the verdicts may do that; nothing else may."""

    def __init__(self, cause: str = "this world has ended; each run of the subject gets a world of its own") -> None:
        super().__init__(cause)


class WorldFailure(Exception):
    """A failure that the world itself detects."""

    def __init__(self, invariant: str, message: str, *, certain: bool = True) -> None:
        super().__init__(message)
        self.invariant = invariant
        self.certain = certain
        """False when the world could not tell, which makes it UNKNOWN."""


class BackendDown(WorldFailure):
    """The store backend itself failed."""

    def __init__(self, backend: str, error: BaseException | str) -> None:
        cause = error if isinstance(error, str) else f"{type(error).__name__}: {error}"
        super().__init__(
            "backend", f"the store backend ({backend}) failed, and no fault caused it: {cause}", certain=False
        )
        self._parts = backend, cause

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        return BackendDown, self._parts


def as_internal(error: BaseException) -> WorldFailure:
    """Word a bug of ours so that it cannot be taken for the subject's."""
    *_, (frame, line) = traceback.walk_tb(error.__traceback__)
    place = f"{os.path.basename(frame.f_code.co_filename)}:{line}"
    message = f"an error inside elsewhen, not in the subject: {type(error).__name__}: {error} (at {place})"
    failure = WorldFailure("internal", message, certain=False)
    failure.__cause__ = error
    return failure


def is_internal(error: BaseException) -> bool:
    """Whether an error is a slip in the engine's own code, reached through a call that the subject made."""
    if not isinstance(error, _SLIPS) or isinstance(error, RecursionError) or error.__traceback__ is None:
        return False
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    if not is_ours(frame.f_code.co_filename):
        return False
    module = frame.f_globals["__name__"].removeprefix("elsewhen.world.")
    return isinstance(error, greenlet.error) or (module in _ENGINE and frame.f_code.co_qualname not in _CALLS_THE_USER)


def is_assertion(error: BaseException) -> bool:
    """`pytest.fail` raises an error of its own."""
    outcomes = sys.modules.get("_pytest.outcomes")
    return isinstance(error, AssertionError) or (outcomes is not None and isinstance(error, outcomes.Failed))


def is_signal(error: BaseException) -> bool:
    """Whether an error steers the test runner, and so must pass through a world untouched."""
    for cls in type(error).__mro__:
        if (cls.__name__ in _SIGNALS and cls.__module__ in _SIGNAL_MODULES) or cls.__module__ == "hypothesis.errors":
            return True
    return False


def is_injected(error: BaseException, injected: Container[int]) -> bool:
    """Whether an error was raised `from` one whose id is in `injected`. In a group, all must have been."""
    seen = set()
    link: BaseException | None = error
    while link is not None and id(link) not in seen:
        if id(link) in injected:
            return True
        if isinstance(link, BaseExceptionGroup) and all(is_injected(leaf, injected) for leaf in link.exceptions):
            return True
        seen.add(id(link))
        link = link.__cause__
    return False
