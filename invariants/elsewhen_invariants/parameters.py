"""One check of an invariant's parameters, by their type hints, whether they come from YAML or from Python."""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable, Collection
from functools import wraps
from typing import Annotated, Any, ParamSpec, TypeAlias, get_origin

from elsewhen_files.hints import nearest, shown
from elsewhen_files.nodes import Node
from elsewhen_invariants.contract import NamedInvariant
from elsewhen_invariants.reading.fields import FIELDS, is_field, is_number
from elsewhen_invariants.signatures import hint_of, signature_of
from elsewhen_invariants.verdicts import Invariant
from elsewhen_spi import InputError

P = ParamSpec("P")

_READABLE = "str, int, float, bool, Any, a Literal, an attrs class, X | None, list[X], tuple[X, ...] or dict[str, X]"


class BadParameter(InputError):
    """A value that does not fit the other parameters. In a file, it is reported at that parameter's line."""

    def __init__(self, cause: str, *, parameter: str = "") -> None:
        super().__init__(cause)
        self.parameter = parameter


def read_name(node: Node) -> str:
    if not (name := node.as_text()).strip():
        raise node.mismatch("a name")
    return name


def _read_names(node: Node) -> tuple[str, ...]:
    nodes = node.as_list() if isinstance(node.content, list) else [node]
    if not nodes:
        raise node.error(f"{shown(node.name or '')} must list at least one name")
    return tuple(dict.fromkeys(map(read_name, nodes)))


def _read_field(node: Node) -> str:
    if not is_field(field := read_name(node)):
        head, dot, path = field.partition(".")
        meant = nearest(head, ("payload", "meta") if dot else FIELDS, cutoff=0.75)
        guess = f"{meant}{dot}{path}" if meant else f"payload.{field}"
        hint = f"did you mean {shown(guess)}?" if is_field(guess) else "a path has a name on each side of every dot"
        raise node.error(f"unknown field {shown(field)}; {hint}")
    return field


def _read_count(node: Node) -> int:
    if (count := node.as_int()) < 0:
        raise node.mismatch("zero or more")
    return count


def read_number(node: Node) -> float:
    """Unlike `as_float`, keep a large integer exact."""
    if not is_number(number := node.as_json()):
        raise node.mismatch("a number")
    return number


Name: TypeAlias = Annotated[str, read_name]
Names: TypeAlias = Annotated[str | Collection[str], _read_names]
"""One name or several. The function that declares it gets a tuple."""
Field: TypeAlias = Annotated[str, _read_field]
Count: TypeAlias = Annotated[int, _read_count]
Number: TypeAlias = Annotated[float, read_number]


def read_parameters(factory: Callable[..., object], given: Node) -> dict[str, Any]:
    """Return the keyword arguments for `factory`. A parameter with no hint takes any JSON value."""
    named = [
        parameter
        for parameter in signature_of(factory).parameters.values()
        if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
    ]
    required = [parameter.name for parameter in named if parameter.default is parameter.empty]
    optional = [parameter.name for parameter in named if parameter.default is not parameter.empty]
    fields = given.as_fields(required, optional)
    return {name: _read(node, name, _hint(factory, name, node)) for name, node in fields.items()}


def _read(node: Node, name: str, hint: Any) -> Any:
    from cattrs import StructureHandlerNotFoundError  # cattrs is slow to import

    from elsewhen_files.structure import structure

    try:
        return structure(node, hint)
    except (StructureHandlerNotFoundError, TypeError, ValueError, IndexError) as error:
        if isinstance(error, InputError) or get_origin(hint) is Annotated:
            raise
        written = hint.__name__ if isinstance(hint, type) else hint
        raise node.error(f"{shown(name)} is annotated {written}, which no file can give; use {_READABLE}") from None


def _hint(factory: Any, name: str, given: Node) -> Any:
    try:
        return hint_of(factory.__init__ if isinstance(factory, type) else factory, name)  # type: ignore[misc]
    except (NameError, AttributeError, SyntaxError) as error:
        raise given.error(f"{shown(name)} is read by its annotation, which must work at run time: {error}") from None


def configurable(factory: Callable[P, Invariant]) -> Callable[P, NamedInvariant]:
    """Make a factory refuse bad arguments at the call, and name its invariants after itself."""
    name = factory.__name__

    @wraps(factory)
    def configure(*positional: P.args, **arguments: P.kwargs) -> NamedInvariant:
        if positional:
            raise InputError(f"{name} takes keywords and returns the invariant: write {name}(...), with the brackets")
        try:
            check = factory(**read_parameters(factory, _as_node(arguments, name)))  # type: ignore[call-arg]
        except InputError as error:
            if isinstance(error, BadParameter):
                raise
            raise InputError(f"{name}: {error.cause}") from None
        return NamedInvariant(name, check, description=inspect.getdoc(factory) or "")

    return configure


def _as_node(value: object, name: str) -> Node:
    if isinstance(value, dict):
        return Node({str(key): _as_node(item, str(key)) for key, item in value.items()}, None, None, 0, name)
    if isinstance(value, list | tuple | set | frozenset):
        items = value if isinstance(value, list | tuple) else sorted(value, key=str)
        return Node([_as_node(item, name) for item in items], None, None, 0, name)
    if isinstance(value, str):
        return Node(str.__str__(value), str.__str__(value), None, 0, name)
    if value is None or isinstance(value, int | float):
        return Node(value, json.dumps(value), None, 0, name)
    raise InputError(f"{shown(name)} must be a JSON value, not {value!r}")
