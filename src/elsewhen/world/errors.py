"""Telling apart the errors that reach the top of a process."""

from __future__ import annotations

from collections.abc import Container

from elsewhen_spi import InputError

# The test runner's and the debugger's own signals. They are known by name so that none of those need be imported.
_SIGNALS = frozenset({"KeyboardInterrupt", "Skipped", "XFailed", "Exit", "SkipTest", "BdbQuit"})
_SIGNAL_MODULES = frozenset({"builtins", "_pytest.outcomes", "unittest.case", "bdb"})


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
