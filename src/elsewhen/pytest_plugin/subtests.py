"""Subtests inside a world. A real one keeps its error from the world, which would pass, and reports it each time."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeGuard

from elsewhen.world.core.errors import is_assertion

_LET_OFF = {("unittest.case", "SkipTest"), ("builtins", "Skipped"), ("_pytest.outcomes", "XFailed")}


class Subtest:
    """Lets an error through, with a note of which subtest it is from. A skip ends the subtest alone."""

    def __init__(self, /, msg: object = None, **params: object) -> None:
        self._message, self._params = msg, params

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if any((cls.__module__, cls.__name__) in _LET_OFF for cls in type(error).__mro__):
            return True
        if error is not None and (isinstance(error, Exception) or is_assertion(error)):
            words = [] if self._message is None else [f"[{self._message}]"]
            params = ", ".join(f"{name}={value!r}" for name, value in self._params.items())
            note = " ".join(["in the subtest", *words, *[f"({params})"] * bool(params)])
            vars(error).setdefault("__notes__", []).append(note)  # `add_note` fails on a frozen error
        return False


@contextmanager
def as_subtest(owner: object, method: str) -> Iterator[None]:
    """Put `Subtest` in the place of one object's method."""
    own = vars(owner)
    earlier = {name: own[name] for name in (method,) if name in own}
    own[method] = Subtest
    try:
        yield
    finally:
        del own[method]
        own.update(earlier)


def is_test_case(value: object) -> TypeGuard[Any]:
    unittest = sys.modules.get("unittest")
    return unittest is not None and isinstance(value, unittest.TestCase)
