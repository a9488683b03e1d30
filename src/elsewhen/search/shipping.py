"""Sending a subject to another process, and running plans there."""

from __future__ import annotations

import functools
import io
import marshal
import os
import pickle
import sys
from collections.abc import Sequence
from importlib.machinery import PathFinder
from types import CodeType, ModuleType
from typing import Any, NamedTuple

import cloudpickle

from elsewhen.search.plans import Plan, Prober, Result
from elsewhen.search.storms import Terrain
from elsewhen.world.core.sites import is_users
from elsewhen.world.run import discard
from elsewhen.world.runner import run_world, session
from elsewhen.world.setup import Setup
from elsewhen_spi import InputError
from elsewhen_stores.faults.draws import Draws, FaultDraw
from elsewhen_stores.faults.injector import Faults
from elsewhen_stores.faults.kinds import KINDS


class Parcel(NamedTuple):
    """A pickled value, with the import path that unpickling it needs."""

    path: tuple[str, ...]
    pickled: bytes


class Ground:
    """What each worker keeps for the length of one search."""

    def __init__(self, terrain: Terrain, max_faults: int) -> None:
        self._terrain = terrain
        self._max_faults = max_faults
        self._kinds = [KINDS[kind] for kind in terrain.rates]
        self._search = os.urandom(16)  # two searches must not share a parcel, and so a memory
        self._probers: list[tuple[int, Prober]] = []

    def declare_kinds(self) -> None:
        """A worker may never import the file that declared a kind, such as the main script."""
        for kind in self._kinds:
            KINDS.setdefault(kind.name, kind)

    def prober(self, setup: Setup, batch: int) -> Prober:
        """Return one that does not repeat earlier batches' facts. Its own batch's may be read in any order."""
        self.declare_kinds()
        prober, earlier = (Prober(setup, self._terrain, self._max_faults) for _ in range(2))
        probers = list(self._probers)
        for number, other in probers:
            if number < batch:
                earlier.take_over(other)
        prober.take_over(earlier)
        self._probers = [(batch - 1, earlier), *(each for each in probers if each[0] >= batch), (batch, prober)]
        return prober


def pack(value: object) -> Parcel:
    """Pickle closures too, and by value whatever lives in a module that a worker could not import."""
    registered = cloudpickle.list_registry_pickle_by_value()
    strays = [
        module for name, module in list(sys.modules.items()) if name not in registered and _is_stray(name, module)
    ]
    for module in strays:
        cloudpickle.register_pickle_by_value(module)
    try:
        return Parcel(tuple(sys.path), _dumps(value))
    except Exception as error:
        raise InputError(
            f"the subject cannot be sent to a worker ({error}); build that inside it, or use one worker"
        ) from error
    finally:
        for module in strays:
            cloudpickle.unregister_pickle_by_value(module)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, obj: object) -> Any:
        # cloudpickle drops a code object's file name, which is part of a failure's identity.
        return (marshal.loads, (marshal.dumps(obj),)) if isinstance(obj, CodeType) else super().reducer_override(obj)


def _dumps(value: object) -> bytes:
    buffer = io.BytesIO()
    _Pickler(buffer).dump(value)
    return buffer.getvalue()


def _is_stray(name: str, module: object) -> bool:
    file = vars(module).get("__file__") if type(module) is ModuleType else None
    if (
        not isinstance(file, str)
        or vars(module).get("__name__") != name
        or not file.endswith(".py")
        or not is_users(file)
    ):
        return False
    spec = None
    for part in name.split("."):
        spec = PathFinder.find_spec(part, list(spec.submodule_search_locations or ()) if spec else None)
        if spec is None:
            return True
    return spec is None or spec.origin != file


@functools.lru_cache(maxsize=4)
def _unpack(parcel: Parcel) -> Any:
    sys.path.extend(entry for entry in parcel.path if entry not in sys.path)
    try:
        return pickle.loads(parcel.pickled)
    except Exception as error:
        raise InputError(f"a worker could not load the subject: {type(error).__name__}: {error}") from None


# These three run in a worker.


def try_list(setup: Parcel, ground: Parcel | None, draws: Draws) -> None:
    if ground is not None:
        _unpack(ground).declare_kinds()
    with session():
        discard(run_world(_unpack(setup), Faults(draws)))


def probe_all(setup: Parcel, ground: Parcel, batch: int, plans: Sequence[Plan]) -> list[Result]:
    prober = _unpack(ground).prober(_unpack(setup), batch)
    with session():
        return [prober.probe(plan) for plan in plans]


def first_draws(setup: Parcel, ground: Parcel, plan: Plan, count: int) -> Draws:
    """Return a plan's first draws, stopping its world before the last of them takes effect."""
    unpacked: Setup = _unpack(setup)
    faults = _unpack(ground).prober(unpacked, 0).faults_for(plan)
    faults.draws = _Tripwire(count)
    try:
        with session():
            discard(run_world(unpacked, faults))
    except _Tripped:
        pass
    return tuple(faults.draws)


class _Tripped(KeyboardInterrupt):
    """An interrupt is the one thing that every world lets through."""


class _Tripwire(list[FaultDraw]):
    def __init__(self, count: int) -> None:
        self._count = count

    def extend(self, draws: Any) -> None:
        super().extend(draws)
        if len(self) >= self._count:
            raise _Tripped
