"""The one JSON encoding: sorted keys, no spaces, and only values that come back equal."""

from __future__ import annotations

import json
import json.encoder
import math
from collections.abc import Callable, Iterable
from typing import Any

from elsewhen_spi.errors import InvalidData

MAX_BYTES = 16 * 1024 * 1024
MAX_DEPTH = 100
MAX_INTEGER_BITS = 2048  # fits the lowest limit that an interpreter can set on an integer's digits

quote: Callable[[str], str] = json.encoder.encode_basestring
_scan: Callable[[str, int], tuple[Any, int]] = json.JSONDecoder().scan_once  # type: ignore[attr-defined]
_plain = json.JSONEncoder(ensure_ascii=False, allow_nan=False, sort_keys=True, separators=(",", ":"))
# JSONEncoder.encode builds this object anew on every call, which costs more than a small payload does.
_chunks: Callable[[Any, int], Iterable[str]] = json.encoder.c_make_encoder(  # type: ignore[attr-defined]
    None, _plain.default, quote, None, ":", ",", True, False, False
)
_SCALARS = frozenset({str, bool, type(None)})
_INTEGER_LIMIT = 1 << MAX_INTEGER_BITS
_WORDS = {True: "true", False: "false", None: "null"}
_FEW_FIELDS, _SHORT = 6, 400
# Every world of a search decodes the same texts. An object of scalars is quicker to copy than to parse.
_flat_objects: dict[str, dict[str, Any]] = {}
_MOST_REMEMBERED = 1024


def encode(value: Any, what: str = "value") -> str:
    """Return the canonical text of a JSON value, or raise `InvalidData` naming the place in `what`."""
    # The usual payload is a few short scalars, and writing those out costs less than checking them for the encoder.
    if type(value) is dict and len(value) <= _FEW_FIELDS:
        fields = ""
        for key in value if len(value) < 2 else sorted(value, key=str):
            item = value[key]
            kind = type(item)
            if type(key) is not str:
                break
            if kind is str and len(item) < _SHORT:
                fields += f",{quote(key)}:{quote(item)}"
            elif (kind is int or kind is float) and -1e30 < item < 1e30:
                fields += f",{quote(key)}:{item!r}"
            elif kind in _SCALARS and kind is not str:
                fields += f",{quote(key)}:{_WORDS[item]}"
            else:
                break
        else:
            if fields.isascii() and len(fields) < MAX_BYTES:
                return f"{{{fields[1:]}}}"
    return _encode_any(value, what)


def _encode_any(value: Any, what: str) -> str:
    try:
        _check(value, 0, [MAX_BYTES])
    except _Refused as refusal:
        place = "".join(f"[{step!r}]" for step in refusal.steps[::-1][:8])
        raise InvalidData(f"{what}{place} {refusal.cause}") from None
    text = "".join(_chunks(value, 0))
    size = len(text) if text.isascii() else utf8_size(text, what)
    if size > MAX_BYTES:
        raise InvalidData(f"{what} {_TOO_LARGE}")
    return text


def decode(text: str) -> Any:
    """Return a fresh value from canonical text."""
    if (known := _flat_objects.get(text)) is not None:
        return known.copy()
    try:
        value, end = _scan(text, 0)
    except (StopIteration, ValueError, RecursionError):
        end = -1
    if end != len(text):
        raise InvalidData(f"stored text is not JSON: {text[:40]!r}")
    if end < _SHORT and text.rfind("{") == 0 and "[" not in text:
        if len(_flat_objects) >= _MOST_REMEMBERED:
            _flat_objects.clear()
        _flat_objects[text] = value.copy()
    return value


def utf8_size(text: str, what: str) -> int:
    """Return the bytes that `text` takes, refusing text that UTF-8 cannot hold."""
    try:
        return len(text.encode())
    except UnicodeEncodeError as error:
        raise InvalidData(f"{what} holds the lone surrogate {text[error.start]!a}, which is not text") from None


_TOO_LARGE = f"is larger than the limit of {MAX_BYTES // 2**20} MiB"


class _Refused(Exception):
    def __init__(self, cause: str) -> None:
        self.cause = cause
        self.steps: list[object] = []


def _check(value: Any, depth: int, room: list[int]) -> None:
    """Walk a value. `room` runs out early on shared parts that would encode to an enormous text."""
    if isinstance(value, dict):
        items: Iterable[tuple[Any, Any]] = value.items()
        for key in value:
            if not isinstance(key, str):
                raise _Refused(f"has the key {key!r}; JSON keys are strings")
            room[0] -= len(key)
    elif isinstance(value, list):
        items = enumerate(value)
    else:
        _check_scalar(value)
        return
    if depth >= MAX_DEPTH:
        raise _Refused(f"contains itself, or is nested more than {MAX_DEPTH} deep")
    room[0] -= 2 * len(value)
    for step, item in items:
        kind = type(item)
        if kind is str:
            room[0] -= len(item)
        elif kind not in _SCALARS and not (kind is int and -_INTEGER_LIMIT < item < _INTEGER_LIMIT):
            try:
                _check(item, depth + 1, room)
            except _Refused as refusal:
                refusal.steps.append(step)
                raise
    if room[0] < 0:
        raise _Refused(_TOO_LARGE)


def _check_scalar(value: Any) -> None:
    if isinstance(value, float):
        if not math.isfinite(value):
            raise _Refused(f"is {value!r}, which JSON cannot hold")
    elif isinstance(value, int):
        if value.bit_length() > MAX_INTEGER_BITS:
            raise _Refused(f"is an integer of more than {MAX_INTEGER_BITS} bits")
    elif isinstance(value, tuple):
        raise _Refused("is a tuple, which would come back as a list; pass a list")
    elif value is not None and not isinstance(value, str):
        raise _Refused(f"is a {type(value).__name__}, which is not a JSON value")
