"""Bytes to text, for files as people save them."""

from __future__ import annotations

import codecs
import os
import re
from typing import TypeAlias

from elsewhen_spi.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]

MAX_FILE_BYTES = 16 * 2**20

_CHUNK = 2**20
# UTF-32 comes first, because its little-endian mark begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)
_UTF8_SEQUENCE = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}")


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
    encoding = _encoding_of(data)
    try:
        text = data.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        text = _decode_legacy(data, path, error, encoding)
    text = text.lstrip("\ufeff").removesuffix("\x1a")  # the second is the end-of-file mark of old Windows tools
    lines = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in lines:
        line = lines.count("\n", 0, lines.index("\0")) + 1
        raise InputError("this is not text: it holds a NUL character (a binary file, or mixed encodings)", path, line)
    return text if keep_newlines else lines


def describe_size(size: int) -> str:
    """Spell a byte limit for a message."""
    return f"{size // 2**20} MiB" if size and size % 2**20 == 0 else f"{size:,} bytes"


def _encoding_of(data: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    head = data[:4096]
    if b"\0" not in head:
        return None
    # With no mark, the zero bytes of ASCII characters show the width and the byte order.
    zeros = [head[offset::4].count(0) for offset in range(4)]
    units = len(head) // 4
    if len(data) % 4 == 0:
        if zeros[3] == units and 2 * zeros[2] > units:
            return "utf-32-le"
        if zeros[0] == units and 2 * zeros[1] > units:
            return "utf-32-be"
    even, odd = zeros[0] + zeros[2], zeros[1] + zeros[3]
    if len(data) % 2 == 0 and 2 * abs(even - odd) > units:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _decode_legacy(data: bytes, path: PathLike | None, error: UnicodeDecodeError, declared: str | None) -> str:
    """Fall back to Windows-1252, unless there are signs of Unicode, which that would garble in silence."""
    if declared is None and not _UTF8_SEQUENCE.search(data, 0, error.start) and not _is_mostly_utf8(data):
        try:
            return data.decode("cp1252")
        except UnicodeDecodeError:
            pass
    encoding = declared or "utf-8"
    line = data[: error.start].decode(encoding, "replace").count("\n") + 1
    cause = f"byte 0x{data[error.start]:02x} is not valid {encoding.upper()}; the file is cut short or mixes encodings"
    raise InputError(f"{cause}. Save it as UTF-8", path, line)


def _is_mostly_utf8(data: bytes) -> bool:
    text = data.decode("utf-8", "replace")
    broken = text.count("\ufffd")
    return len(text) - len(text.encode("ascii", "ignore")) - broken >= broken
