"""One mapping of a specification. Its types are strict: `contains: 5` and a key with no value are errors."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

from elsewhen_files.nodes import Node
from elsewhen_invariants.reading.fields import is_number
from elsewhen_spi import InputError, InvalidData
from elsewhen_spi.canonical import encode


def _text(node: Node) -> str:
    if not isinstance(node.content, str):
        raise node.mismatch("text (in quotes, if YAML would read it as something else)")
    if not node.content.strip():
        raise node.mismatch("text that is not blank")
    return node.content


class Keys(NamedTuple):
    """The keys of one type of check. It must have at least one of `any_of`, or it would assert nothing."""

    required: Sequence[str]
    optional: Sequence[str]
    any_of: Sequence[str] = ()

    @property
    def all(self) -> list[str]:
        return [*self.required, *self.any_of, *self.optional]


class Entry:
    """Reads the keys of one mapping. A missing key is an error, unless the method has a default for it."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._keys = node.as_mapping()

    def __contains__(self, key: str) -> bool:
        return key in self._keys

    def error(self, key: str, cause: str) -> InputError:
        return self._node.find(key).error(f"{key!r} {cause}")

    def allow_only(self, *keys: str) -> None:
        self._node.as_fields((), keys)

    def need_any(self, *keys: str) -> None:
        if keys and not any(key in self for key in keys):
            raise self._node.error(f"this check asserts nothing; give at least one of {', '.join(keys)}")

    def text(self, key: str) -> str:
        return _text(self._at(key))

    def optional_text(self, key: str) -> str | None:
        return self.text(key) if key in self else None

    def label(self, key: str) -> str:
        if not self.text(key).isprintable():
            raise self._at(key).mismatch("printable text on one line")
        return self.text(key)

    def texts(self, key: str) -> tuple[str, ...]:
        return tuple(map(_text, self._nodes(key)))

    def choice(self, key: str, choices: Collection[str]) -> str:
        return self._at(key).as_choice(choices)

    def flag(self, key: str, default: bool | None = None) -> bool:
        return self._at(key).as_bool() if key in self or default is None else default

    def integer(self, key: str, least: int, most: int) -> int:
        wanted = f"a whole number from {least} to {most}"
        return int(self._fitting(key, wanted, lambda value: type(value) is int and least <= value <= most))

    def byte_limit(self, key: str, default: int) -> int:
        if key not in self:
            return default
        return int(self._fitting(key, "a whole number above 0", lambda value: type(value) is int and value > 0))

    def number(self, key: str) -> float:
        return self._fitting(key, "a number", is_number)

    def optional_amount(self, key: str) -> float | None:
        if key not in self:
            return None
        return self._fitting(key, "a number, 0 or more", lambda value: is_number(value) and value >= 0)

    def timeout(self, default: float) -> float:
        if "timeout_seconds" not in self:
            return default
        return self._fitting("timeout_seconds", "a number above 0", lambda value: is_number(value) and value > 0)

    def anything(self, key: str) -> Any:
        value = self._at(key).as_json()
        try:
            encode(value, repr(key))
        except InvalidData as error:
            raise self._at(key).error(str(error)) from None
        return value

    def items(self, key: str) -> list[Any]:
        self._nodes(key)
        return list(self.anything(key))

    def mapping(self, key: str) -> dict[str, Any]:
        self._at(key).as_mapping()
        return dict(self.anything(key))

    def child(self, key: str) -> Entry:
        return Entry(self._at(key))

    def children(self, key: str) -> list[Entry]:
        return list(map(Entry, self._nodes(key)))

    def _at(self, key: str) -> Node:
        if key not in self:
            raise self._node.error(f"the key {key!r} is missing")
        return self._keys[key]

    def _nodes(self, key: str) -> list[Node]:
        nodes = self._at(key).as_list()
        if not nodes:
            raise self.error(key, "must not be an empty list")
        return nodes

    def _fitting(self, key: str, wanted: str, fits: Callable[[Any], bool]) -> float:
        if not fits(self._at(key).content):
            raise self._at(key).mismatch(wanted)
        number: float = self.anything(key)
        return number
