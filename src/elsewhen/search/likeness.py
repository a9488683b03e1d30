"""Noticing that a worker is not as this process is, since a test, a fixture or a script has changed something here.

A worker would search other code, and its pass would say nothing. ADR 34.
"""

from __future__ import annotations

import _socket
import os
import re
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from elsewhen.search.module_states import State, is_pythons, loaded_modules, may_vary, state_of
from elsewhen.search.results.determinism import WorkerDiffers

Value = TypeVar("Value")
States: TypeAlias = Mapping[str, State]
"""By the name of a module."""

_ENVIRONMENT, _PROCESS = "os.environ", "(the process)"
_NOBODYS = re.compile("PYTEST_.*|COLUMNS|LINES")  # readline sets the last two for children alone


class Likeness:
    """Make it before any world runs, and before any patch is applied."""

    def __init__(self, executor: Executor | None) -> None:
        self._before = Teller().new_states()
        self._is_a_copy = isinstance(executor, ProcessPoolExecutor)
        """Its workers began with this process's environment and folder, as they were then."""
        self._variables = set() if executor is None else _changed_variables()

    def check(self, told: Sequence[States]) -> None:
        """Take a worker's states before and after its worlds. A value that worlds set need agree only at one time."""
        for module in sorted({module for states in told for module in states} & self._before.keys()):
            there, here = [states[module] for states in told if module in states], [self._before[module]]
            if here[0] in there:
                continue
            loaded = None if module in (_ENVIRONMENT, _PROCESS) else loaded_modules().get(module)
            if module == _ENVIRONMENT:
                here.append(_environment())
            elif loaded is not None and not is_pythons(loaded):  # we have patched those by now
                here.append(state_of(loaded))
            for name in sorted({name for state in (here[0], *there) for name in state}, key=str):
                ours, theirs = [state.get(name) for state in here], [state.get(name) for state in there]
                if any(value in theirs for value in ours) or (loaded and may_vary(loaded, name, ours + theirs)):
                    continue
                if what := self._named(module, name):
                    raise WorkerDiffers(f"{what} has another value in a worker")

    def _named(self, module: str, name: str) -> str | None:
        """A cluster's machines have surroundings of their own, so there only what was set here counts."""
        if module == _ENVIRONMENT:
            counts = (self._is_a_copy or name in self._variables) and not _NOBODYS.fullmatch(name)
            return f"the environment variable {name}" if counts else None
        if module == _PROCESS:
            return name if self._is_a_copy or name != "os.getcwd()" else None
        return f"{module}.{name}"


class Teller:
    """Gives the state of each module of this process once."""

    def __init__(self) -> None:
        self._told: set[str] = set()
        self._modules = 0

    @property
    def has_told(self) -> bool:
        return bool(self._told)

    def new_states(self) -> States:
        if self._modules == len(sys.modules):
            return {}
        states = {} if self._modules else {_ENVIRONMENT: _environment(), _PROCESS: _process()}
        self._modules = len(sys.modules)
        states |= {name: state_of(module) for name, module in loaded_modules().items() if name not in self._told}
        self._told.update(states)
        return states


def _environment() -> State:
    return {name: sha256(os.fsencode(value)).digest() for name, value in os.environ.items()}  # some are secrets


def _process() -> State:
    return {"os.getcwd()": os.getcwd(), "socket.getdefaulttimeout()": _socket.getdefaulttimeout()}


def _changed_variables() -> set[str]:
    """Return those that have been set or removed since this process began. Only Linux can tell."""
    try:
        entries = os.fsdecode(Path("/proc/self/environ").read_bytes()).split("\0")
    except OSError:
        return set()
    at_first = dict(entry.split("=", 1) for entry in entries if "=" in entry)
    return {name for name, _ in at_first.items() ^ os.environ.items()}


class WithFilters:
    """Unpickles as its value, and gives a worker these warning filters: one that makes an error decides a verdict."""

    def __init__(self, value: object) -> None:
        self._value = value  # which is imported first, as it was here

    def __reduce__(self) -> tuple[Callable[..., object], tuple[object, ...]]:
        return _filter_warnings, (self._value, list(warnings.filters))


def _filter_warnings(value: Value, filters: list[Any]) -> Value:
    warnings.resetwarnings()
    vars(warnings)["filters"] += filters
    return value
