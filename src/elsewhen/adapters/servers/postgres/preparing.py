"""Making the state that every world of a search starts from.

`setup` runs in a calm world of its own, so the times, ids and random numbers that it stores are the same in every OS
process.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable

import attrs

from elsewhen.adapters.lending import free_places_at_exit
from elsewhen.adapters.servers.binaries import postgres_folder
from elsewhen.adapters.servers.postgres import psycopg2_hooks, psycopg_hooks
from elsewhen.adapters.servers.postgres.backends import Refused
from elsewhen.adapters.servers.postgres.server import Origin, Server, servers
from elsewhen.inner_seam import BackendDown, Seam, World, ambience_of, run_twin, seam_of
from elsewhen_spi import InputError

_SETUP_STEPS = 10**7
_MOST_SCHEMAS = 4

_by_schema: dict[object, Origin] = {}


def provide(seam: Seam, name: str, schema: str, setup: Callable[[str], object] | None) -> str:
    seam.check_open()
    for server in seam.state(servers).values():
        if server.name == name:
            return server.url
    seed, _, date = ambience_of(seam)
    key = Origin, name, schema, setup is None, seed, date
    if key not in seam.kept:
        programs = postgres_folder()
        _hook_drivers(seam)
        seam.kept[key] = (
            _prepare(seam, name, schema, setup) if setup else _of_schema(seam, name, schema, (key, programs))
        )
    if isinstance(origin := seam.kept[key], InputError):
        raise InputError(*origin.args) from origin.__cause__
    _hook_drivers(seam)
    return Server(seam, name, origin).url


def _of_schema(seam: Seam, name: str, schema: str, key: object) -> Origin | InputError:
    """A script alone always makes the same state, so searches share it."""
    origin = _by_schema.pop(key, None) or (_prepare(seam, name, schema, None) if schema else Origin())
    if isinstance(origin, InputError):
        return origin
    _by_schema[key] = origin
    if len(_by_schema) > _MOST_SCHEMAS:
        del _by_schema[next(iter(_by_schema))]
    return attrs.evolve(origin)


def _hook_drivers(seam: Seam) -> None:
    seam.patch_module("psycopg", psycopg_hooks.patches)
    seam.patch_module("psycopg2", psycopg2_hooks.patches)
    free_places_at_exit(seam)


def _prepare(seam: Seam, name: str, schema: str, setup: Callable[[str], object] | None) -> Origin | InputError:
    origin = Origin(is_being_made=True)

    def prepare(world: World) -> None:
        server = Server(seam_of(world), name, origin)
        server.run_script(schema)
        if setup is not None:
            _run_setup(world, f"the setup of {name}", lambda: setup(server.url))

    error, _ = run_twin(seam, prepare)
    if isinstance(error, BackendDown):
        seam.give_up("PostgreSQL", error.cause)
    if isinstance(error, Refused):
        return InputError(f"the schema of the database {name!r} does not run: {error}")
    if error is not None:
        problem = InputError(f"the setup of the database {name!r} failed: {type(error).__name__}: {error}")
        problem.__cause__ = error
        return problem
    origin.is_being_made = False
    return origin


def _run_setup(world: World, name: str, setup: Callable[[], object]) -> None:
    """As a process, it has random numbers and thread-locals of its own. Threads that it leaves are not waited for."""
    seam = seam_of(world)
    done = seam.wait_queue("its setup")

    def run() -> None:
        if inspect.isawaitable(result := setup()):
            seam.finish(result)
        done.wake()

    seam.allow_steps(_SETUP_STEPS)
    world.spawn(name, run, restart=False)
    done.wait()
