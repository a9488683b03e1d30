"""`@ew.test` and `@ew.pin`. They need no pytest: the function that they return runs the search when it is called."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from typing import Any, TypeAlias, TypedDict, Unpack, overload

import attrs

from elsewhen.marks import ATTRIBUTE, Marks, Pin, marks_of, world_parameter
from elsewhen.search.api import prepare
from elsewhen.world.setup import StoreChoice, check_integer, subject_name
from elsewhen.world.world import World
from elsewhen_files.hints import unknown
from elsewhen_invariants import Invariant
from elsewhen_invariants.signatures import signature_of
from elsewhen_spi import InputError
from elsewhen_stores.faults.draws import FaultDraw
from elsewhen_stores.faults.injector import check_draws
from elsewhen_stores.faults.rates import FaultChoice

Test: TypeAlias = Callable[..., None]
Decorator: TypeAlias = Callable[[Callable[..., object]], Test]


class Keywords(TypedDict, total=False):
    """Those of `explore`."""

    faults: FaultChoice | None
    invariants: Iterable[Invariant] | None
    budget: int
    seed: int
    strategy: str
    max_faults: int
    max_failures: int
    max_steps: int
    store: StoreChoice
    workers: int
    executor: Executor | None
    time_limit: float | None
    stop_after: int | None


@overload
def test(function: Callable[..., object], /, **keywords: Unpack[Keywords]) -> Test: ...
@overload
def test(**keywords: Unpack[Keywords]) -> Decorator: ...
def test(function: Callable[..., object] | None = None, /, **keywords: Unpack[Keywords]) -> Test | Decorator:
    """Run a test in many worlds, and fail it with the fewest faults that break it. Takes the keywords of `explore`.

    The test's parameter `world` gets each world. Any others are left for fixtures and the like.
    """
    __tracebackhide__ = True
    for name in keywords:
        if name not in Keywords.__annotations__:
            raise InputError(f"@ew.test has an {unknown('keyword', name, Keywords.__annotations__)}")
    kept: dict[str, Any] = {name: list(each) if isinstance(each, Iterator) else each for name, each in keywords.items()}
    prepare(lambda world: None, **kept)
    decorate = functools.partial(_marked, keywords=kept, pins=())
    return decorate if function is None else decorate(function)


vars(test)["__test__"] = False  # or pytest would collect it after `from elsewhen import test`


def pin(*draws: FaultDraw, seed: int = 0) -> Decorator:
    """Run these draws before the search, every time. The test fails as stale if one of them never fires.

    With no `@ew.test` beside it, the search has the default keywords.
    """
    __tracebackhide__ = True
    check_integer("seed", seed, None)
    return functools.partial(_marked, keywords={}, pins=(Pin(tuple(check_draws(draws)), seed),))


def _marked(function: Any, keywords: dict[str, Any], pins: tuple[Pin, ...]) -> Test:
    __tracebackhide__ = True
    marks = marks_of(function)
    if marks is None:
        _check_function(function)
        if hasattr(function, "hypothesis"):
            return _for_each_example(function, Marks(function.hypothesis.inner_test, keywords, pins))
        return _searching(Marks(function, keywords, pins), function)
    keywords, pins = {**marks.keywords, **keywords}, pins + marks.pins
    decorated: Test = function
    if marks.wrapper is decorated:
        return _searching(attrs.evolve(marks, keywords=keywords, pins=pins), decorated)
    # Another decorator lies between, and will go on calling the wrapper that it holds.
    marks.keywords, marks.pins = keywords, pins
    return decorated


def _check_function(function: Any) -> None:
    if not callable(function) or isinstance(function, type | staticmethod | classmethod):
        raise InputError(f"@ew.test goes on a function and takes only keywords, but got {function!r}")
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise InputError(f"{subject_name(function)} is a generator, so its body would never run")


def _searching(marks: Marks, likeness: Callable[..., Any]) -> Test:
    place, parameter = world_parameter(marks.function)

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        if any(isinstance(given, World) for given in (*args[place : place + 1], kwargs.get(parameter.name))):
            return _as_plain_subject(marks, args, kwargs)
        from elsewhen.pytest_plugin.trials import Trial

        error = Trial(marks, args, kwargs).run()
        if error is not None:
            __tracebackhide__ = error.__traceback__ is not None  # pytest complains if no frame is left to show
            raise error
        return None

    marks.wrapper = wrapper
    return _disguised(wrapper, likeness, marks.function, marks)


def _as_plain_subject(marks: Marks, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """A test that is handed a world, as by `ew.replay(test, draws)`, runs in that world alone."""
    if marks.keywords.get("invariants"):
        name = subject_name(marks.function)
        raise InputError(f"the invariants of @ew.test would go unchecked; pass them and {name}.__wrapped__ instead")
    return marks.function(*args, **kwargs)


def _for_each_example(given: Any, marks: Marks) -> Test:
    """Above `@given`, move beneath it, so that each example gets a search and not each world every example."""
    searching, name = _searching(marks, marks.function), world_parameter(marks.function)[1].name

    @functools.wraps(marks.function)
    def example(*args: Any, **kwargs: Any) -> None:
        __tracebackhide__ = True
        del kwargs[name]
        searching(*args, **kwargs)

    def wrapper(*args: Any, **kwargs: Any) -> None:
        __tracebackhide__ = True
        # @settings and Hypothesis's own plugin leave their word on the outermost function.
        vars(given).update({key: value for key, value in vars(wrapper).items() if not key.startswith("__")})
        given(*args, **kwargs, **{name: ...})

    given.hypothesis.inner_test = example
    return _disguised(wrapper, given, given, marks)


def _disguised(wrapper: Test, likeness: Callable[..., Any], original: Callable[..., Any], marks: Marks) -> Test:
    """Give the wrapper the test's name and pytest marks, and its signature without the world."""
    signature, (_, world) = signature_of(original), world_parameter(original)
    others = [parameter for parameter in signature.parameters.values() if parameter.name != world.name]
    functools.update_wrapper(wrapper, likeness)
    vars(wrapper).update(
        {"__wrapped__": original, "__signature__": signature.replace(parameters=others), ATTRIBUTE: marks}
    )
    return wrapper
