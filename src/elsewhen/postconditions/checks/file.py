"""The `file` check: existence, phrases and a hash."""

from __future__ import annotations

import re
from hashlib import file_digest
from typing import Any, ClassVar, Self

import attrs

from elsewhen.postconditions.access.sandbox import Sandbox, decoded, kind_of, opened, read_limited
from elsewhen.postconditions.checks.comparisons import composed
from elsewhen.postconditions.checks.entries import Entry, Keys
from elsewhen.postconditions.findings import CannotTell, Finding, Seen, shown, unless_any
from elsewhen_files.text import with_lf

_PHRASES = ("contains", "not_contains")


@attrs.frozen
class FileProbe:
    KEYS: ClassVar[Keys] = Keys(["path"], ["max_read_bytes"], any_of=["exists", *_PHRASES, "sha256"])

    path: str
    exists: bool | None
    phrases: dict[str, str]
    sha256: str | None
    max_read_bytes: int

    @classmethod
    def parse(cls, entry: Entry) -> Self:
        sha256 = entry.optional_text("sha256")
        if sha256 is not None and not re.fullmatch("[0-9a-fA-F]{64}", sha256):
            raise entry.error("sha256", "must be 64 hexadecimal digits")
        return cls(
            entry.text("path"),
            entry.flag("exists") if "exists" in entry else None,
            {key: entry.text(key) for key in _PHRASES if key in entry},
            sha256 and sha256.lower(),
            entry.byte_limit("max_read_bytes", 2**20),
        )

    def question(self) -> list[Any]:
        return [self.path, self.phrases, self.sha256 is not None, self.max_read_bytes]

    def look(self, sandbox: Sandbox) -> Seen:
        path = sandbox.locate(self.path)
        seen: Seen = {"kind": kind_of(path)}
        if seen["kind"] == "file" and self.phrases:
            data = read_limited(path, self.max_read_bytes)
            seen["found"] = {key: _holds_phrase(data, phrase) for key, phrase in self.phrases.items()}
        if seen["kind"] == "file" and self.sha256:
            with opened(path) as file:
                seen["sha256"] = file_digest(file, "sha256").hexdigest()
        return seen

    def assess(self, seen: Seen, now: float) -> Finding:
        exists, found = seen["kind"] != "missing", seen.get("found", {})
        needs_content = bool(self.phrases or self.sha256)
        observed = {"exists": exists} | {key: found[key] == (key == "contains") for key in found}
        if "sha256" in seen:
            observed["sha256"] = seen["sha256"]
        complaints = {
            f"{self.path} does not exist": not exists and (self.exists is True or needs_content),
            f"{self.path} exists": exists and self.exists is False,
            f"{self.path} is not a regular file": seen["kind"] == "other" and needs_content,
            f"{self.path} lacks {shown(self.phrases.get('contains'))}": found.get("contains") is False,
            f"{self.path} holds {shown(self.phrases.get('not_contains'))}": found.get("not_contains") is True,
            f"{self.path} has another SHA-256": seen.get("sha256", self.sha256) != self.sha256,
        }
        return unless_any(complaints, observed)

    def expected(self) -> Any:
        asserted = {"exists": self.exists, "sha256": self.sha256, **self.phrases}
        return {key: value for key, value in asserted.items() if value is not None}

    def evidence(self) -> dict[str, Any]:
        return {"path": self.path}


def _holds_phrase(data: bytes, phrase: str) -> bool:
    """Search decoded text. A phrase counts as absent only if no doubt about the encoding could be hiding it."""
    phrase, text = with_lf(phrase), data.decode(errors="replace")
    is_utf8 = text.encode() == data
    if is_utf8 and phrase in with_lf(text):
        return True
    is_plain = is_utf8 and "\0" not in text
    text = with_lf(text if is_plain else decoded(data))
    if phrase in text:
        return True
    if not phrase.isascii() and composed(phrase) in composed(text):
        raise CannotTell(f"the file holds {shown(phrase)} only in another Unicode form")
    if is_plain:
        return False
    if any(phrase.encode(encoding) in data for encoding in ("utf-8", "utf-16-le", "utf-16-be")):
        raise CannotTell(f"the file mixes encodings, and {shown(phrase)} is in a part that cannot be decoded")
    if b"\0" not in data and not phrase.isascii():
        raise CannotTell(f"the file is not Unicode, so {shown(phrase)} may be in it in another encoding")
    return False
