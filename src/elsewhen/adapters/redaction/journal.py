"""Redacting the exchanges that a world journals. They are in its digest, so these rules must never change."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import quote_plus, unquote_plus

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_WORDS = frozenset(
    {"auth", "pass", "pw", "pwd", "pin", "otp", "totp", "jwt", "sid", "sig", "hmac", "cvv", "cvc"}
)
_SECRET_STEM = re.compile(
    "authori[sz]ation|authentication|assertion|bearer|cookie|credential|csrf|xsrf|secret|sess(?:ion|id)|signature"
    "|pass(?:word|wd|phrase|code)|token(?!s)|cardnumber|codeverifier"
    "|(?:api|app|access|private|client|license|master|signing|subscription|functions|encryption)key"
)
# In a URL these carry API keys and OAuth grants, while in a body they are ordinary fields.
_SECRET_IN_QUERY = frozenset({"key", "code"})
_VALUE = frozenset({"value"})
_SECRET_VALUE = re.compile(
    r"\ABasic [\w+/=]{8,}\Z"
    r"|(?i:\bbearer) (?![a-z]++(?:[ .,]|\Z))[\w.~+/=-]{8,}|\ABearer [a-z]{8,}\Z"
    r"|(?<![A-Za-z0-9])(?:[sr]k_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|AIza)[\w-]{16,}"
    r"|(?s:-----BEGIN [A-Z ]{0,20}PRIVATE KEY.*)"
    r"|(?<![\w-])eyJ[\w-]++\.[\w-]++\.[\w-]*"  # a JWT
    r"|(?<=://)[^/?#\s]+(?=@)"  # the user and password of a URL
)
# How a value is named in free text: `name=`, `name: `, `"name":` or `<name>`. The value may hold spaces.
_LABEL = re.compile(r"""(?<![\w%-])([\w%-]++)(?:(?:[]"']? ?=|["']:|:(?=[\s"'])) ?)|<([\w:-]++)>""")
_LABELLED = re.compile(r"""(?:"(?:[^"\\]|\\.)*+"|'[^']*+')|<!\[CDATA\[[^]]*+|[^&<\r\n]*+""")
_PATH_PARAMETER = re.compile(r";([^;/=]++)=([^;/]*+)")
_PAIR = re.compile(r"(?:\A|(?<=[?&;#]))([^?&;#=]+)=([^&#]*)")
_FORM = re.compile(rb"[^\s=<]++=\S*+")


class Redactor:
    """Replaces each credential with `mask(credential)`. A credential is known by its name or by its shape."""

    def __init__(self, mask: Callable[[str], str]) -> None:
        self._mask = mask

    def field(self, name: str, value: str) -> str:
        """Redact a header, or any other named text."""
        return self._mask(value) if self._is_secret(name) else self._text(value)

    def target(self, target: str) -> str:
        """Redact a path and its query string."""
        path, mark, query = target.partition("?")
        path = _PATH_PARAMETER.sub(lambda pair: f";{pair[1]}={self.field(pair[1], pair[2])}", self._shapes(path))
        return path + mark + self._pairs(query, _SECRET_IN_QUERY)

    def body(self, body: bytes, content_type: str) -> bytes | None:
        """Return the very same bytes if they hold no credential, and None if they cannot be read as what they claim."""
        try:
            return self._document(body, content_type.lower()) if body else body
        except (ValueError, RecursionError):
            return None

    def _document(self, body: bytes, content_type: str) -> bytes:
        found: list[str] = []

        def watched(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
            # Of two members with one name the parser keeps the last, but the bytes would keep both.
            if len(members := dict(pairs)) < len(pairs):
                found.append("a repeated name")
            return members

        try:
            document = json.loads(body, object_pairs_hook=watched)  # clients often mislabel JSON
        except ValueError:
            if "json" in content_type or body.lstrip().startswith((b'{"', b'[{"')):
                raise
            if "x-www-form-urlencoded" in content_type or (not content_type and _FORM.fullmatch(body)):
                return self._pairs(body.decode("latin-1")).encode("latin-1")
            try:
                return self._prose(body.decode()).encode()
            except UnicodeDecodeError:  # an image would hold labels by chance
                return self._shapes(body.decode("latin-1")).encode("latin-1")
        clean = self._json(document, False)
        return body if clean == document and not found else json.dumps(clean, separators=(",", ":")).encode()

    def _json(self, value: Any, secret: bool) -> Any:
        if isinstance(value, dict):
            # As in {"name": "password", "value": "..."}.
            label = next((item for name, item in value.items() if name.lower() in ("name", "key")), None)
            also = _VALUE if isinstance(label, str) and self._is_secret(label) else frozenset()
            return {
                self._shapes(name): self._json(item, secret or self._is_secret(name, also))
                for name, item in value.items()
            }
        if isinstance(value, list):
            if not secret and value and all(map(_is_pair, value)):
                return [[self._text(name), self.field(name, item)] for name, item in value]
            return [self._json(item, secret) for item in value]
        if value is None or isinstance(value, bool):
            return value
        if secret:
            return self._mask(str(value))
        return self._text(value) if isinstance(value, str) else value

    def _pairs(self, pairs: str, also: frozenset[str] = frozenset()) -> str:
        def redact(pair: re.Match[str]) -> str:
            name, value = unquote_plus(pair[1]), unquote_plus(pair[2])
            clean = self._mask(value) if self._is_secret(name, also) else self._text(value)
            return pair[0] if clean == value else f"{pair[1]}={quote_plus(clean)}"

        return _PAIR.sub(redact, pairs)

    def _text(self, text: str) -> str:
        if not text.lstrip().startswith(("{", "[")):
            return self._prose(text)
        clean = self.body(text.encode(errors="replace"), "text/plain")
        return self._mask(text) if clean is None else clean.decode()

    def _prose(self, text: str) -> str:
        """Redact text of no known syntax: a link, a connection string, a query, a file of settings."""
        text, done = self._shapes(text), 0
        pieces: list[str] = []
        for label in _LABEL.finditer(text):
            also = _SECRET_IN_QUERY if text.endswith(("?", "&", "#"), 0, label.start()) else frozenset()
            if label.start() >= done and self._is_secret(unquote_plus(label[1] or label[2]), also):
                value = _LABELLED.match(text, label.end())
                if value and value[0]:
                    quote = value[0][0] if value[0][0] in "\"'" else ""
                    pieces += text[done : value.start()], quote, self._mask(value[0].strip(quote)), quote
                    done = value.end()
        return "".join(pieces) + text[done:]

    def _shapes(self, text: str) -> str:
        return _SECRET_VALUE.sub(lambda found: self._mask(found[0]), text)

    def _is_secret(self, name: str, also: frozenset[str] = frozenset()) -> bool:
        squeezed = _squeezed(name)
        return (
            squeezed in also
            or _SECRET_STEM.search(squeezed) is not None
            or any(word.lower() in _SECRET_WORDS for word in _WORD.findall(name))
        )


def _is_pair(value: object) -> bool:
    return isinstance(value, list) and len(value) == 2 and all(isinstance(item, str) for item in value)


def _squeezed(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))
