"""Content types, charsets and the parts of a multipart body. Each raises ValueError for what it cannot read."""

from __future__ import annotations

import base64
import codecs
import json
import quopri
import re
from email.message import Message
from email.parser import HeaderParser
from email.utils import collapse_rfc2231_value

import attrs

_LONGEST_HEAD = 4096  # the standard library reads parameters in quadratic time
_DECLARED = re.compile(rb"""<\?xml\s[^>]{0,100}?encoding=["']([\w.-]{1,40})""")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a\x1c\x1d\x1f]")
_ASCII = bytes(range(32, 127)).translate(None, b"\\~")  # Shift JIS has other signs for these two
_NO_CHARSETS = ("idna", "punycode", "unicode-escape", "raw-unicode-escape")
_BLANK_LINE = re.compile(rb"(?:\A|\r?\n)\r?\n")


@attrs.frozen
class Media:
    type: str
    charset: str = ""
    boundary: str = ""

    @classmethod
    def of(cls, content_type: str) -> Media:
        head = _head(f"Content-Type: {content_type}")
        kind = content_type.partition(";")[0].strip().lower()
        return cls(kind, _parameter(head, "charset"), _parameter(head, "boundary"))

    @property
    def is_multipart(self) -> bool:
        return self.type.startswith("multipart/")

    @property
    def is_form(self) -> bool:
        return self.type.endswith("x-www-form-urlencoded")

    def decode(self, body: bytes) -> tuple[str, str]:
        """Return the text and the name of its codec."""
        codec: str = json.detect_encoding(body)  # by a byte order mark, or by where the zeros are
        if codec == "utf-8":
            declared = _DECLARED.match(body)
            codec = self.charset or (declared[1].decode() if declared else "latin-1" if self.is_form else codec)
            try:
                # ASCII that is labelled UTF-16 decodes to other letters, among which no name would be found.
                if codecs.lookup(codec).name in _NO_CHARSETS or _ASCII.decode(codec) != _ASCII.decode():
                    raise ValueError("not a charset that the bytes can be in")
            except LookupError as error:
                raise ValueError(error) from None
        text = body.decode(codec)
        if not is_text(text):
            raise ValueError("not text")
        return text, codec


def is_text(text: str) -> bool:
    return _CONTROL.search(text) is None


@attrs.define
class Part:
    head: str
    gap: bytes
    raw: bytes
    name: str
    filename: str
    content_type: str
    encoding: str

    @property
    def content(self) -> bytes:
        if self.encoding == "base64":
            return base64.b64decode(b"".join(self.raw.split()), validate=True)
        if self.encoding == "quoted-printable":
            return quopri.decodestring(self.raw)
        if self.encoding not in ("", "7bit", "8bit", "binary"):
            raise ValueError("an unknown encoding")
        return self.raw

    def replace(self, content: bytes) -> None:
        if self.encoding == "base64":
            content = base64.b64encode(content)
        self.raw = quopri.encodestring(content) if self.encoding == "quoted-printable" else content


def split_parts(body: bytes, boundary: str) -> list[Part]:
    """Return the parts. What comes before the first and after the last means nothing, and is left out."""
    delimiter = re.compile(rb"(?:\A|\r?\n)--" + re.escape(boundary.encode("latin-1")) + rb"(?:(--)|[ \t]*+\r?\n)")
    pieces = delimiter.split(body)
    if not boundary or b"--" not in pieces[1::2]:
        raise ValueError("a multipart body with no end")
    parts = []
    for piece in pieces[2 : 2 * pieces[1::2].index(b"--") + 1 : 2]:
        gap = _BLANK_LINE.search(piece)
        if gap is None:
            raise ValueError("a part with no blank line")
        head = _head(text := piece[: gap.start()].decode("latin-1"))
        name, filename = (_parameter(head, key, "content-disposition") for key in ("name", "filename"))
        encoding = head.get("content-transfer-encoding") or head.get("content-encoding", "")
        kind = head.get("content-type", "")
        parts.append(Part(text, gap[0], piece[gap.end() :], name, filename, str(kind), str(encoding).strip().lower()))
    return parts


def join_parts(parts: list[Part], boundary: str) -> bytes:
    delimiter = b"--" + boundary.encode("latin-1")
    framed = [delimiter + b"\r\n" + part.head.encode("latin-1") + part.gap + part.raw + b"\r\n" for part in parts]
    return b"".join(framed) + delimiter + b"--\r\n"


def _head(text: str) -> Message:
    if len(text) > _LONGEST_HEAD:
        raise ValueError("headers too long")
    return HeaderParser().parsestr(text)


def _parameter(head: Message, name: str, header: str = "content-type") -> str:
    try:
        return collapse_rfc2231_value(head.get_param(name, "", header))
    except TypeError as error:  # a parameter that is both numbered and not
        raise ValueError(error) from None
