"""Bytes to text, for files as people save them."""

from __future__ import annotations

import math
import os
import re
from typing import TypeAlias

from elsewhen_spi.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]

MAX_FILE_BYTES = 16 * 2**20

_CHUNK = 2**20
_NARROW = ["utf_8", "cp1252"]
_WIDE = ["utf_16_le", "utf_16_be", "utf_32_le", "utf_32_be"]
_MARKED = ("utf-8", "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
_ASCII = re.compile(r"[\x01-\x7f]+")
_BAD_BYTE = re.compile(r"[\x00\udc80-\udcff]")


def read_text(path: PathLike, *, limit: int = MAX_FILE_BYTES) -> str:
    """Return a file's text as `decode_text` gives it, refusing more than `limit` bytes."""
    return decode_text(read_bytes(path, limit=limit), path)


def read_bytes(path: PathLike, *, limit: int = MAX_FILE_BYTES) -> bytes:
    """Return a file's bytes. A pipe or device is read no further than the limit."""
    data = bytearray()
    try:
        with open(os.fspath(path), "rb") as file:
            while len(data) <= limit and (chunk := file.read(_CHUNK)):
                data += chunk
    except FileNotFoundError:
        raise InputError("there is no such file", path) from None
    except IsADirectoryError:
        raise InputError("this is a folder, not a file", path) from None
    except (OSError, ValueError) as error:
        raise InputError(f"cannot be read: {getattr(error, 'strerror', None) or error}", path) from None
    if len(data) > limit:
        raise InputError(f"the file is larger than the limit of {describe_size(limit)}", path)
    return bytes(data)


def decode_text(data: bytes, path: PathLike | None = None, *, keep_newlines: bool = False) -> str:
    """Decode UTF-8, UTF-16 or UTF-32, with or without a mark, or else Windows-1252. Lines end in `\\n`."""
    # ASCII, which most files are, does not pay for the library's import.
    text = data.decode() if data.isascii() and b"\0" not in data else _decode(data, path)
    text = text.lstrip("\ufeff").removesuffix("\x1a")  # the second is the end-of-file mark of old Windows tools
    return text if keep_newlines else with_lf(text)


def with_lf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def describe_size(size: int) -> str:
    """Spell a byte limit for a message."""
    return f"{size // 2**20} MiB" if size and size % 2**20 == 0 else f"{size:,} bytes"


def _decode(data: bytes, path: PathLike | None) -> str:
    from charset_normalizer import from_bytes

    declared = next((name for name in _MARKED if data.startswith("\ufeff".encode(name))), None)
    encodings = [declared.replace("-", "_")] if declared else _WIDE if b"\0" in data else _NARROW
    # No threshold: the library's is made for prose, and rejects data that is rich in symbols.
    for match in from_bytes(data, cp_isolation=encodings, threshold=math.inf, preemptive_behaviour=False):
        for encoding in match.could_be_from_charset:
            if not _is_garbled(data, encoding, text := data.decode(encoding), declared):
                return text
    raise _not_text(data, declared or "utf-8", path)


def _not_text(data: bytes, encoding: str, path: PathLike | None) -> InputError:
    try:
        before = data.decode(encoding).partition("\0")[0]
        cause = "this is not text: it holds a NUL character (a binary file, or mixed encodings)"
    except UnicodeDecodeError as error:
        before = data[: error.start].decode(encoding)
        cause = f"byte 0x{data[error.start]:02x} is not valid {encoding.upper()}"
        cause += "; the file is cut short or mixes encodings. Save it as UTF-8"
    return InputError(cause, path, with_lf(before).count("\n") + 1)


def _is_garbled(data: bytes, encoding: str, text: str, declared: str | None) -> bool:
    """Almost any bytes decode as Windows-1252 or as unmarked UTF-16, so those readings can be wrong without failing."""
    if encoding == "cp1252":  # wrong if the first, or most, of the other characters are valid UTF-8
        others = _ASCII.sub("", data.decode(errors="surrogateescape"))
        return not _BAD_BYTE.match(others) or 2 * len(_BAD_BYTE.sub("", others)) >= len(others)
    head = text[:2048]
    if not declared and encoding.startswith("utf_16") and 4 * len(head.encode("latin-1", "ignore")) <= len(head):
        return True  # too few of the zero bytes that ASCII characters have
    return "\0" in text
