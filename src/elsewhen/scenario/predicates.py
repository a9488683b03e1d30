"""The grammar of a rule's `when`: text to a tree. docs/scenarios.md describes the language."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import attrs

from elsewhen.scenario.durations import nanoseconds
from elsewhen_files.hints import lookalike, shown, unknown
from elsewhen_spi import InputError

MAX_LENGTH = 100_000
MAX_DEPTH = 64

FUNCTIONS = ("count", "exists", "acknowledged")
FLAGS = ("corrected", "not_corrected", "distinct")
FIELDS = ("id", "kind", "source_id", "event_time_ns", "received_time_ns", "priority", "quality", "unit")
PAYLOAD = "payload."

Literal: TypeAlias = str | int | float | bool | None

_ACK_ARGUMENTS = ("ack_kind", "within_ns")
_CONSTANTS: dict[str, Literal] = {"true": True, "false": False, "null": None}
_KEYWORDS = ("and", "or", "not")
_TOKEN = re.compile(
    r"""\s*(?:
        (?P<number>-?[0-9]{1,30}(?:\.[0-9]{1,30})?)(?P<unit>ns|us|ms|s|m|h)?(?![\w.])
      | (?P<string>'[^']*'|"[^"]*")
      | (?P<name>[^\W\d][\w.]*)
      | (?P<operator>[=!<>]=|[=<>])
      | (?P<mark>[(),])
      | (?P<stray>-?[0-9][\w.]*|\S)
    )""",
    re.VERBOSE,
)


@attrs.frozen
class Filter:
    field: str
    operator: str
    literal: Literal


@attrs.frozen
class Call:
    """A function over the deliveries that pass its filters and flags, and what its result is compared with."""

    function: str
    filters: tuple[Filter, ...]
    flags: frozenset[str]
    comparison: tuple[str, int | float] | None = None
    ack_kind: str = "ack"
    within_ns: int | float | None = None


@attrs.frozen
class Logic:
    """`and` or `or` over two or more operands, or `not` over one."""

    operator: str
    operands: tuple[Predicate, ...]


Predicate: TypeAlias = Call | Logic


def parse_predicate(text: str) -> Predicate:
    """Return the tree of `text`, or raise `InputError` with the place at fault."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"the predicate is longer than the limit of {MAX_LENGTH:,} characters")
    return _Parser(text).parse()


def calls_in(predicate: Predicate) -> Iterator[Call]:
    """Yield a predicate's calls from left to right."""
    if isinstance(predicate, Call):
        yield predicate
    else:
        for operand in predicate.operands:
            yield from calls_in(operand)


class _Token(NamedTuple):
    kind: str
    text: str
    column: int
    value: Any = None


def _error(column: int, cause: str) -> InputError:
    return InputError(f"bad predicate at character {column}: {cause}")


def _tokens(text: str) -> Iterator[_Token]:
    for match in _TOKEN.finditer(text.rstrip()):
        word = match[0].lstrip()
        column = match.end() - len(word) + 1
        if match["stray"]:
            raise _error(column, _explain_stray(word))
        if number := match["number"]:
            plain = float(number) if "." in number else int(number)
            yield _Token("number", word, column, nanoseconds(number, match["unit"]) if match["unit"] else plain)
        elif match["string"]:
            yield _Token("string", word, column, word[1:-1])
        elif word.lower() in _CONSTANTS:
            yield _Token("constant", word, column, _CONSTANTS[word.lower()])
        elif match["mark"] or word.lower() in _KEYWORDS:
            yield _Token(word.lower(), word, column)
        else:
            yield _Token("name" if match["name"] else "operator", word, column)
    yield _Token("end", "", len(text.rstrip()) + 1)


def _explain_stray(word: str) -> str:
    if word in ("'", '"'):
        return "this quote is never closed"
    if word in ("&", "|", "!"):
        return f"{word!r} is not an operator; write 'and', 'or' or 'not'"
    if len(word) > 1:
        return f"{shown(word)} is not a plain decimal of up to 30 digits, or one with a unit (ns, us, ms, s, m or h)"
    return f"{word!r} has no meaning here{lookalike(word)}"


class _Parser:
    def __init__(self, text: str) -> None:
        self._tokens = _tokens(text)
        self._next = next(self._tokens)

    def parse(self) -> Predicate:
        predicate = self._chain("or", 0)
        self._expect("'and', 'or' or the end", "end")
        return predicate

    def _chain(self, operator: str, depth: int) -> Predicate:
        operands = []
        while True:
            operands.append(self._chain("and", depth) if operator == "or" else self._operand(depth))
            if not self._accept(operator):
                return operands[0] if len(operands) == 1 else Logic(operator, tuple(operands))

    def _operand(self, depth: int) -> Predicate:
        if depth > MAX_DEPTH:
            raise _error(self._next.column, f"it is nested deeper than the limit of {MAX_DEPTH}")
        if self._accept("not"):
            return Logic("not", (self._operand(depth + 1),))
        if self._accept("("):
            inner = self._chain("or", depth + 1)
            self._expect("'and', 'or' or ')'", ")")
            return inner
        return self._call()

    def _call(self) -> Call:
        name = self._expect("count(...), exists(...) or acknowledged(...)", "name")
        if name.text not in FUNCTIONS:
            raise _error(name.column, unknown("function", name.text, FUNCTIONS))
        self._expect("'('", "(")
        filters: list[Filter] = []
        flags: set[str] = set()
        settings: dict[str, Any] = {}
        if not self._accept(")"):
            self._argument(name.text, filters, flags, settings)
            while self._expect("',' or ')'", ",", ")").kind == ",":
                self._argument(name.text, filters, flags, settings)
        comparison = None
        if operator := self._accept("operator"):
            comparison = _normal(operator), self._expect("a number or a duration", "number").value
        return Call(name.text, tuple(filters), frozenset(flags), comparison, **settings)

    def _argument(self, function: str, filters: list[Filter], flags: set[str], settings: dict[str, Any]) -> None:
        name = self._expect("a filter such as kind='alert', or a flag", "name")
        if (operator := self._accept("operator")) is None:
            if _is_field(name.text):
                self._expect(f"an operator after {shown(name.text)}", "operator")
            if name.text not in FLAGS:
                raise _error(name.column, unknown("flag", name.text, FLAGS))
            flags.add(name.text)
            return
        if name.text in _ACK_ARGUMENTS:
            if function != "acknowledged":
                raise _error(name.column, f"only acknowledged(...) takes {name.text}")
            if _normal(operator) != "=":
                raise _error(operator.column, f"{name.text} takes '=', not {operator.text!r}")
            if name.text in settings:
                raise _error(name.column, f"{name.text} is given twice")
            wanted = ("a quoted kind", "string") if name.text == "ack_kind" else ("a duration such as 30s", "number")
            settings[name.text] = self._expect(*wanted).value
        elif _is_field(name.text):
            value = self._expect("a quoted string, a number, true, false or null", "string", "number", "constant")
            filters.append(Filter(name.text, _normal(operator), value.value))
        else:
            valid = [*FIELDS, PAYLOAD + name.text.rstrip(".").rpartition(".")[2]]
            raise _error(name.column, unknown("field", name.text, [*valid, *_ACK_ARGUMENTS]))

    def _accept(self, *kinds: str) -> _Token | None:
        token = self._next
        if token.kind not in kinds:
            return None
        self._next = next(self._tokens, token)
        return token

    def _expect(self, wanted: str, *kinds: str) -> _Token:
        if (token := self._accept(*kinds)) is None:
            found = "the end" if self._next.kind == "end" else shown(self._next.text)
            raise _error(self._next.column, f"expected {wanted}, found {found}")
        return token


def _is_field(name: str) -> bool:
    return name in FIELDS or (name.startswith(PAYLOAD) and all(name.split(".")))


def _normal(operator: _Token) -> str:
    return "=" if operator.text == "==" else operator.text
