"""The operators. Numbers compare exactly, and values of different types never pass `ne`."""

from __future__ import annotations

import json
import operator
import unicodedata
from collections.abc import Iterable
from fractions import Fraction
from typing import Any, NamedTuple, Self

from elsewhen.postconditions.checks.entries import Entry
from elsewhen.postconditions.findings import CannotTell, Finding, shown
from elsewhen_invariants.reading.fields import is_number
from elsewhen_invariants.verdicts import Outcome

OPERANDS = ("value", "values", "min", "max", "tolerance")
COMPARISON_KEYS = ("operator", *OPERANDS)

ORDERINGS = {"lt": operator.lt, "lte": operator.le, "gt": operator.gt, "gte": operator.ge}
OPERATORS = {
    "eq": "{value}",
    "ne": "anything but {value}",
    "lt": "less than {value}",
    "lte": "at most {value}",
    "gt": "more than {value}",
    "gte": "at least {value}",
    "between": "from {min} to {max}",
    "in": "one of {values}",
}
_TYPE_NAMES = {bool: "a boolean", int: "a number", float: "a number", str: "text", list: "a list", dict: "an object"}
_NULL_AS_TEXT = frozenset({"", "null", "none", "nan", "n/a"})


def exact(number: float) -> Fraction:
    """Return a number as it is written, so that 1.1 - 1.0 is 0.1."""
    return Fraction(repr(number)) if isinstance(number, float) else Fraction(number)


def same(observed: Any, wanted: Any) -> bool | None:
    """Compare two JSON values deeply. Return None if they differ only in type or Unicode form."""
    if wanted is None and observed is not None:  # `ne null` asks for any value, of whatever type
        return None if isinstance(observed, str) and observed.strip().lower() in _NULL_AS_TEXT else False
    if type_name(observed) != type_name(wanted):
        return None
    if isinstance(wanted, dict):
        return observed.keys() == wanted.keys() and all_of(same(observed[key], wanted[key]) for key in wanted)
    if isinstance(wanted, list):
        return len(observed) == len(wanted) and all_of(map(same, observed, wanted))
    if isinstance(wanted, str) and observed != wanted:
        return None if composed(observed) == composed(wanted) else False
    return bool(exact(observed) == exact(wanted) if is_number(wanted) else observed == wanted)


def composed(text: str) -> str:
    """Return text with each accent in one form: macOS writes an é as two characters where others write one."""
    return unicodedata.normalize("NFC", text)


def _may_be_garbled(observed: Any, wanted: Any) -> bool:
    """Tell whether `wanted` has letters that Windows-1252 lacks, and `observed` has bytes that could stand for them."""
    found, letters = (json.dumps(value, ensure_ascii=False) for value in (observed, wanted))
    return not found.isascii() and letters.encode("cp1252", "ignore").decode("cp1252") != letters


def all_of(answers: Iterable[bool | None]) -> bool | None:
    """Combine answers, of which False outranks None and None outranks True."""
    seen = set(answers)
    return False if False in seen else None if None in seen else True


def type_name(value: Any) -> str:
    return _TYPE_NAMES.get(type(value), "null")


class Comparison(NamedTuple):
    operator: str
    operands: dict[str, Any]

    @classmethod
    def parse(cls, entry: Entry) -> Self:
        name = entry.choice("operator", OPERATORS)
        operands: dict[str, Any]
        if name == "between":
            operands = {"min": entry.number("min"), "max": entry.number("max")}
            if exact(operands["min"]) > exact(operands["max"]):
                raise entry.error("min", "is above 'max'")
        elif name == "in":
            operands = {"values": entry.items("values")}
        elif name in ORDERINGS:
            operands = {"value": entry.number("value")}
        elif "tolerance" in entry:
            operands = {"value": entry.number("value"), "tolerance": entry.optional_amount("tolerance")}
        else:
            operands = {"value": entry.anything("value")}
        for key in OPERANDS:
            if key in entry and key not in operands:
                raise entry.error(key, f"means nothing to the operator {name!r}; remove it")
        return cls(name, operands)

    @property
    def expected(self) -> Any:
        """The operands, as a report shows them."""
        return self.operands if self.operator == "between" else self.operands.get("values", self.operands.get("value"))

    @property
    def is_about_numbers(self) -> bool:
        return any(map(is_number, self.operands.get("values", self.operands.values())))

    def assess(self, subject: str, observed: Any, *, legacy_encoding: bool = False) -> Finding:
        """Compare `observed`, which the summary calls `subject`, and whose code page may have been guessed."""
        fact = f"{subject} is {shown(observed)}"
        try:
            holds = self._holds(observed)
        except CannotTell as cause:
            return Finding(Outcome.UNKNOWN, f"{fact}, {cause}", observed)
        if legacy_encoding and self.operator == "ne" and holds and _may_be_garbled(observed, self.expected):
            doubt = f"which may be {shown(self.expected)} in another code page; save the file as UTF-8"
            return Finding(Outcome.UNKNOWN, f"{fact}, {doubt}", observed)
        if holds:
            return Finding(Outcome.PASS, fact, observed)
        hint = f" ({self._mismatch(observed)})" if holds is None else ""
        return Finding(Outcome.FAIL, f"{fact}, expected {self._wording()}{hint}", observed)

    def _holds(self, observed: Any) -> bool | None:
        if self.operator == "in":
            return any(same(observed, member) for member in self.operands["values"])
        if self.operator in ("eq", "ne") and "tolerance" not in self.operands:
            equal = same(observed, self.operands["value"])
            if self.operator == "eq":
                return equal
            if equal is None:
                raise CannotTell(f"which cannot be told from {shown(self.expected)}: {self._mismatch(observed)}")
            return not equal
        if not is_number(observed):
            raise CannotTell(f"which is {type_name(observed)} and not a number")
        number, operands = exact(observed), {key: exact(value) for key, value in self.operands.items()}
        if self.operator == "between":
            return operands["min"] <= number <= operands["max"]
        if self.operator in ORDERINGS:
            return bool(ORDERINGS[self.operator](number, operands["value"]))
        return (abs(number - operands["value"]) <= operands["tolerance"]) == (self.operator == "eq")

    def _wording(self) -> str:
        text = OPERATORS[self.operator].format_map({key: shown(value) for key, value in self.operands.items()})
        return f"{text} give or take {self.operands['tolerance']}" if "tolerance" in self.operands else text

    def _mismatch(self, observed: Any) -> str:
        found, wanted = type_name(observed), type_name(self.expected)
        if found == wanted:
            return "they differ only in Unicode form" + ("" if found == "text" else " or in the types of their parts")
        if isinstance(observed, str) and isinstance(self.expected, bool):
            return "text against a boolean; YAML reads an unquoted off, on, no or yes as a boolean, so quote it"
        return f"{found} against {wanted}"
