from typing import Annotated, Any, ClassVar, Literal

import attrs
import pytest

from elsewhen_files.documents import Node, parse_document
from elsewhen_files.structure import structure
from elsewhen_spi import InputError


@attrs.frozen
class Part:
    size: int = attrs.field(validator=attrs.validators.ge(0))


@attrs.frozen
class Thing:
    ignore_prefix: ClassVar[str] = "x-"

    name: str
    enabled: bool = True
    weight: float | None = None
    colour: Literal["red", "green"] = "red"
    parts: tuple[Part, ...] = ()
    tags: list[str] = attrs.Factory(list)
    extra: dict[str, Any] = attrs.Factory(dict)
    shout: Annotated[str, lambda node: node.as_text().upper()] = ""
    unread: Node | None = None


def read(text):
    return structure(parse_document(text, "thing.yaml"), Thing)


def test_every_kind_of_field_is_read():
    text = "{name: a, enabled: no, weight: 2, colour: green, parts: [{size: 1}], tags: [b], extra: {c: [1]}, shout: d}"
    assert read(text) == Thing("a", False, 2.0, "green", (Part(1),), ["b"], {"c": [1]}, "D")
    assert read("name: a\nunread: 5").unread.line == 2


@pytest.mark.parametrize("typed", ["no", "007", "1.10", "12:30", "2024-01-01", "0x1F", "1_000", ".inf", "="])
def test_text_is_what_was_typed(typed):
    assert read(f"name: {typed}").name == typed


def test_an_empty_value_means_the_default():
    assert read("name: a\nenabled:\nparts:\ncolour: null\nx-note: [anything]") == Thing("a")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("enabled: 'false'", "'enabled' must be true or false, not the text 'false'"),
        ("enabled: 1", "'enabled' must be true or false, not 1"),
        ("parts: [{size: 1.9}]", "'size' must be a whole number, not 1.9"),
        ("parts: [{size: true}]", "'size' must be a whole number, not true"),
        ("parts: [{size: '1'}]", "'size' must be a whole number, not the text '1'"),
        ("parts: [{size: -1}]", "'size' must be >= 0: -1"),
        ("parts: [{}]", "the key 'size' is missing"),
        ("parts: [{size: }]", "'size' must be a whole number, not empty"),
        ("weight: .nan", "'weight' must be a finite number, not .nan"),
        ("tags: abc", "'tags' must be a list, not the text 'abc'"),
        ("tags: [[a]]", "'tags[0]' must be text, not a list"),
        ("colour: gren", "unknown colour 'gren'; did you mean 'green'?"),
        ("colour: blah", "unknown colour 'blah'; choose from 'green', 'red'"),
        ("Wieght: 1", "unknown key 'Wieght'; did you mean 'weight'?"),
        ('"tag\\e[2J": 1', "unknown key 'tag\\x1b[2J'; choose from"),
    ],
)
def test_nothing_is_coerced(line, message):
    with pytest.raises(InputError) as caught:
        read(f"name: a\n{line}")
    assert str(caught.value).startswith(f"thing.yaml:2: {message}")
