"""Replacing the credentials in a request by pseudonyms. Anything without one is returned unchanged."""

from __future__ import annotations

import base64
import hmac
import html
import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import PurePosixPath
from urllib.parse import quote, unquote

from elsewhen.adapters.redaction.formats import Document, read_csv, read_form, read_json, read_xml, read_yaml
from elsewhen.adapters.redaction.media import Media, Part, is_text, join_parts, split_parts
from elsewhen.adapters.redaction.names import LONGEST_NAME, Names, Risk
from elsewhen.adapters.redaction.prose import credentials_in
from elsewhen.adapters.redaction.shapes import SECRET
from elsewhen.adapters.redaction.trees import Leaf, Members, leaves, member_risks

# Each encoding inside another is one more pass, so this is what keeps time linear.
_MOST_LAYERS = 8
_PSEUDONYM = re.compile(r"redacted-[0-9a-f]{12}")
_PLAIN = re.compile(r"[\w.-]{0,11}")
_JSON_START = re.compile(r'\s*+(?:\[\s*+)*+\{\s*+"')
_HEADINGS = re.compile(r"(?:[\w \"'-]{0,60}+[,;\t|])++[\w \"'-]{0,60}+(?=\r?\n.)")
_BASE64 = re.compile(r"(?<![\w+/-])[A-Za-z0-9_+/-]{12,}+(?:\r?\n[A-Za-z0-9+/]++(?=[=\r\n]|\Z))*+={0,2}")
_PACKED = (b"\x1f\x8b\x08", b"PK\x03\x04", b"\x28\xb5\x2f\xfd")  # gzip, zip and zstd
_LETTERS = re.compile(r"[A-Za-z_-]{6,64}")
_PERCENT = re.compile(r"%[0-9A-Fa-f]{2}")
_PIECE = re.compile(r"""[^\s&?"<>=]++""")
_ESCAPED = re.compile(r"&(?:quot|lt|amp|#\d{1,7}|#x[0-9a-fA-F]{1,6});")
_PATH_PARAMETER = re.compile(r";([^;=]++)=([^;]*+)")
# The hash of a body lets anybody test guesses at what was taken out of it.
_BODY_HASHES = frozenset({"content-md5", "digest", "content-digest", "repr-digest", "x-amz-content-sha256"})

_READERS: dict[str, Callable[[str], Document]] = {
    "json": read_json,
    "xml": read_xml,
    "yaml": read_yaml,
    "yml": read_yaml,
    "csv": read_csv,
    "tsv": read_csv,
    "tab-separated-values": read_csv,
}
_SYNTAX = re.compile(rf"(?:[/+.-]|nd)({'|'.join(_READERS)})(?:l|lines|-seq|-\d\.\d)?\Z")
_PROSE = re.compile(r"|text/.*|message/http|application/(?:x-)?(?:octet-stream|graphql|http|toml|sql|javascript|jwt)")


class Scrubber:
    def __init__(self, redact: Iterable[str] = (), keep: Iterable[str] = ()) -> None:
        self._names = Names(redact, keep)
        # Equal credentials get equal pseudonyms, so sessions stay apart. The key is never stored.
        self._key = os.urandom(32)

    def pseudonym(self, credential: str) -> str:
        if _PSEUDONYM.fullmatch(credential):
            return credential
        return "redacted-" + hmac.digest(self._key, credential.encode(errors="surrogatepass"), "sha256").hex()[:12]

    def header(self, name: str, value: str) -> str:
        is_hash = name in _BODY_HASHES and not self._names.is_kept(name)
        clean = self._value(value, Risk.ALWAYS if is_hash else self._names.risk(name), 0)
        return clean.encode("latin-1", "backslashreplace").decode("latin-1")

    def path(self, path: str) -> str:
        def parameter(pair: re.Match[str]) -> str:
            return f";{pair[1]}={self._value(pair[2], self._names.risk(unquote(pair[1])), 0)}"

        segments, before = [], ""
        for segment in path.split("/"):
            # `/token/x` gives a credential, while `/tokens/x` is the address of one.
            is_named = self._names.is_label(before) and not before.endswith("s")
            first, mark, rest = segment.partition(";")
            plain = unquote(first, errors="surrogateescape")
            clean = self._value(plain, Risk.IF_RANDOM if is_named else Risk.NONE, 0)
            shown = first if clean == plain else quote(clean, safe=":@=,", errors="surrogateescape")
            segments.append(shown + _PATH_PARAMETER.sub(parameter, self._shapes(mark + rest)))
            before = plain
        return "/".join(segments)

    def query(self, query: str) -> str:
        return self._document(read_form(query, in_url=True), query, 0)

    def body(self, body: bytes, content_type: str) -> bytes | None:
        """Return None for a body that cannot be read."""
        try:
            return self._body(body, Media.of(content_type), 0) if body else body
        except (ValueError, RecursionError):
            return None

    def _body(self, body: bytes, media: Media, layers: int, suffix: str = "") -> bytes:
        if layers > _MOST_LAYERS:
            raise ValueError("nested too deeply")
        if media.type and self._names.is_kept(media.type):
            return body
        if media.is_multipart:
            return self._multipart(body, media.boundary, layers)
        syntax = _SYNTAX.search(media.type) or _SYNTAX.search(suffix)
        try:
            text, codec = media.decode(body)
        except ValueError:
            if syntax or media.is_form or media.type.startswith("text/"):
                raise
            return self._opaque(body)
        if syntax:
            document: Document | None = _READERS[syntax[1]](text)
        else:
            document = _recognised(text)  # clients often mislabel JSON and XML
        if document is None and media.is_form and "\n" not in text.strip():
            document = read_form(text)
        if document is not None:
            clean = self._document(document, text, layers)
        elif media.is_form or _PROSE.fullmatch(media.type):
            clean = self._unstructured(text, layers)
        else:
            return self._opaque(body)
        return body if clean == text else clean.encode(codec, "xmlcharrefreplace")

    def _opaque(self, body: bytes) -> bytes:
        """A body of unknown syntax cannot be edited, so it is stored only if it shows no sign of a credential."""
        text = body.decode("latin-1").replace("\0", "")
        names = (self._names.risk(run.lower()) >= Risk.UNLESS_NUMBER for run in set(_LETTERS.findall(text)))
        if body.startswith(_PACKED) or SECRET.search(text) or any(names):
            raise ValueError("a sign of a credential")
        return body

    def _multipart(self, body: bytes, boundary: str, layers: int) -> bytes:
        parts = split_parts(body, boundary)
        fields = Members([(Leaf(part.name), Leaf(part.raw[: LONGEST_NAME + 1].decode("latin-1"))) for part in parts])
        for part, risk in zip(parts, member_risks(fields, self._names), strict=True):
            part.head = self._text(part.head, layers + 1)
            try:
                content = part.content
                if content and (clean := self._part(part, content, risk, layers)) != content:
                    part.replace(clean)
            except (ValueError, RecursionError):  # the other parts are still of use
                part.replace(self.pseudonym(part.raw.decode("latin-1")).encode())
        return join_parts(parts, boundary)

    def _part(self, part: Part, content: bytes, risk: Risk, layers: int) -> bytes:
        file, text = PurePosixPath(part.filename), content.decode(errors="surrogateescape")
        if risk.hides(text) or self._names.is_label(file.stem):
            return self.pseudonym(text).encode()
        return self._body(content, Media.of(part.content_type), layers + 1, file.suffix.lower())

    def _document(self, document: Document, text: str, layers: int) -> str:
        changed = False
        for root in document.roots:
            for leaf, risk in leaves(root, self._names):
                if leaf.bare and (not risk or leaf.text in ("true", "false", "null")):
                    continue
                if (clean := self._value(leaf.text, risk, layers)) != leaf.text:
                    leaf.clean, changed = clean, True
        return document.write() if changed else text

    def _value(self, value: str, risk: Risk, layers: int) -> str:
        return self.pseudonym(value) if value and risk.hides(value) else self._text(value, layers + 1)

    def _text(self, text: str, layers: int) -> str:
        if _PLAIN.fullmatch(text):
            return text
        if layers <= _MOST_LAYERS:
            with suppress(ValueError, RecursionError):
                document = _recognised(text)
                return self._unstructured(text, layers) if document is None else self._document(document, text, layers)
        return self.pseudonym(text)

    def _unstructured(self, text: str, layers: int) -> str:
        headings = _HEADINGS.match(text)
        if headings and any(map(self._names.is_label, re.split(r"[,;\t|]", headings[0]))):
            return self._document(read_csv(text), text, layers)
        text, done = self._shapes(text), 0
        pieces: list[str] = []
        for start, end in credentials_in(text, self._names):
            pieces += self._decoded(text[done:start], layers), self.pseudonym(text[start:end])
            done = end
        return "".join(pieces) + self._decoded(text[done:], layers)

    def _shapes(self, text: str) -> str:
        return SECRET.sub(lambda found: self.pseudonym(found[0]), text)

    def _decoded(self, text: str, layers: int) -> str:
        """Look under one layer of HTML escapes, or of percent-encoding and base64."""

        def piece(found: re.Match[str]) -> str:
            if not _PERCENT.search(found[0]):
                return found[0]
            plain = unquote(found[0], errors="surrogateescape")
            clean = self._text(plain, layers + 1)
            return found[0] if clean == plain else quote(clean, safe="", errors="surrogateescape")

        if _ESCAPED.search(text):
            plain = html.unescape(text)
            clean = self._text(plain, layers + 1)
            return text if clean == plain else html.escape(clean)
        if "%" in text:
            text = _PIECE.sub(piece, text)
        return _BASE64.sub(lambda found: self._base64(found[0], layers), text)

    def _base64(self, text: str, layers: int) -> str:
        try:
            raw = base64.urlsafe_b64decode(text + "==")  # this reads either alphabet
            if raw.startswith(_PACKED):
                return self.pseudonym(text)
            plain = raw.decode()
        except ValueError:  # one line of several may still be base64
            return "\n".join([self._base64(line, layers) for line in text.split("\n")]) if "\n" in text else text
        if not is_text(plain) or (clean := self._text(plain, layers + 1)) == plain:
            return text
        encode = base64.urlsafe_b64encode if "-" in text or "_" in text else base64.b64encode
        return encode(clean.encode(errors="replace")).decode() + ("\r" if text.endswith("\r") else "")


def _recognised(text: str) -> Document | None:
    """Read text as JSON or XML if it is either. Truncated JSON raises: the rules for prose could miss its secrets."""
    first = text.lstrip()[:1]
    try:
        return read_json(text) if first in ("{", "[", '"') else read_xml(text) if first == "<" else None
    except ValueError:
        if _JSON_START.match(text):
            raise
        return None
