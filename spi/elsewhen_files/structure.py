"""The one strict cattrs converter: from a document's nodes to attrs classes.

Fields may be `str`, `int`, `float`, `bool`, `Any` (a JSON value), `Literal` of strings, `X | None`, `list[X]`,
`tuple[X, ...]`, `dict[str, X]`, other attrs classes, `Node` (left unread), or `Annotated[X, reader]`, where `reader`
takes a `Node`. A field's key is its attrs alias. An empty value means the field's default.
"""

from __future__ import annotations

from collections.abc import Callable
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeAlias, TypeVar, Union, get_args, get_origin

import attrs
import cattrs
from cattrs.fns import raise_error
from cattrs.gen import make_dict_structure_fn

from elsewhen_files.documents import Document
from elsewhen_files.nodes import Node
from elsewhen_spi.errors import InputError

T = TypeVar("T")
_Hook: TypeAlias = Callable[[Node, Any], Any]


def structure(source: Document | Node, kind: type[T]) -> T:
    """Build a `kind`, or raise `InputError` with the line at fault.

    A class may set `ignore_prefix: ClassVar[str]` to let keys with that prefix pass. A `ValueError` from its
    validators is reported at the line where its mapping starts.
    """
    return _converter.structure(source.root if isinstance(source, Document) else source, kind)


def _class_hook(kind: type) -> _Hook:
    build: Any = make_dict_structure_fn(kind, _converter, _cattrs_use_alias=True)
    fields = [field for field in attrs.fields(kind) if field.init]
    required = [field.alias for field in fields if field.default is attrs.NOTHING]
    optional = [field.alias for field in fields if field.default is not attrs.NOTHING]
    ignore_prefix = getattr(kind, "ignore_prefix", None)

    def hook(node: Node, _: Any) -> Any:
        given = node.as_fields(required, optional, ignore_prefix=ignore_prefix)
        try:
            return build(given, kind)
        except InputError as error:
            raise (node.error(error.cause) if error.line is None else error) from None
        except ValueError as error:
            raise node.error(str(error.args[0] if error.args else error)) from None

    return hook


def _sequence(node: Node, kind: Any) -> Any:
    item = get_args(kind)[0]
    return get_origin(kind)(_converter.structure(child, item) for child in node.as_list())


def _mapping(node: Node, kind: Any) -> dict[str, Any]:
    item = get_args(kind)[1]
    return {key: _converter.structure(child, item) for key, child in node.as_mapping().items()}


def _optional(node: Node, kind: Any) -> Any:
    (present,) = (choice for choice in get_args(kind) if choice is not NoneType)
    return None if node.is_empty else _converter.structure(node, present)


def _make_converter() -> cattrs.BaseConverter:
    converter = cattrs.BaseConverter(detailed_validation=False, structure_fallback_factory=lambda _: raise_error)
    scalars: dict[Any, _Hook] = {
        str: lambda node, _: node.as_text(),
        bool: lambda node, _: node.as_bool(),
        int: lambda node, _: node.as_int(),
        float: lambda node, _: node.as_float(),
        Node: lambda node, _: node,
    }
    for scalar, hook in scalars.items():
        converter.register_structure_hook(scalar, hook)
    generics: dict[Any, _Hook] = {
        list: _sequence,
        tuple: _sequence,
        dict: _mapping,
        Union: _optional,
        UnionType: _optional,
        Literal: lambda node, kind: node.as_choice(get_args(kind)),
        Annotated: lambda node, kind: get_args(kind)[-1](node),
    }
    converter.register_structure_hook_factory(attrs.has, _class_hook)
    converter.register_structure_hook_factory(
        lambda kind: get_origin(kind) in generics, lambda kind: generics[get_origin(kind)]
    )
    converter.register_structure_hook_func(lambda kind: kind is Any, lambda node, _: node.as_json())
    return converter


_converter = _make_converter()
