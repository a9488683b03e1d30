"""What `@ew.test` and `@ew.pin` leave on a function, for pytest and the command line to find."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import attrs

from elsewhen.world.setup import Subject, subject_name
from elsewhen.world.world import World
from elsewhen_invariants.signatures import signature_of
from elsewhen_spi import InputError
from elsewhen_stores.faults.draws import FaultDraw

ATTRIBUTE = "elsewhen_marks"
"""With no underscore, because Hypothesis copies only such attributes to the function that it returns."""


class Pin(NamedTuple):
    draws: tuple[FaultDraw, ...]
    seed: int


@attrs.define(eq=False)
class Marks:
    function: Callable[..., Any]
    """The test as it was written, which takes a world."""
    keywords: Mapping[str, Any] = attrs.Factory(dict)
    pins: tuple[Pin, ...] = ()
    wrapper: Callable[..., None] | None = None
    """The function that runs the search. Other decorators may have wrapped it since."""

    def subject(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Subject:
        """Return the test with every argument but its world filled in."""
        function, (place, parameter) = self.function, world_parameter(self.function)
        name, by_position = parameter.name, parameter.kind is parameter.POSITIONAL_ONLY or len(args) > place

        def subject(world: World) -> Any:
            if by_position and parameter.kind is not parameter.KEYWORD_ONLY:
                return function(*args[:place], world, *args[place:], **kwargs)
            return function(*args, **kwargs, **{name: world})

        carried = ("__name__", "default_faults", "default_invariants")
        return functools.update_wrapper(subject, function, assigned=carried, updated=())


def marks_of(function: object) -> Marks | None:
    marks = getattr(function, ATTRIBUTE, None)
    return marks if isinstance(marks, Marks) else None


def world_parameter(function: Callable[..., Any]) -> tuple[int, inspect.Parameter]:
    """Return the place of the parameter that is named `world` or annotated `World`, and the parameter."""
    parameters = list(enumerate(signature_of(function).parameters.values()))
    named = [each for each in parameters if each[1].name == "world"]
    annotated = [each for each in parameters if _names_world(each[1].annotation)]
    if not named and not annotated:
        raise InputError(f"{subject_name(function)} needs a parameter named `world`, or one annotated ew.World")
    return (named or annotated)[0]


def _names_world(annotation: object) -> bool:
    return annotation is World or str(getattr(annotation, "__forward_arg__", annotation)).split(".")[-1] == "World"
