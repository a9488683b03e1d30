"""Taking credentials out of what a story overhears, by a recording's rules."""

from __future__ import annotations

import functools

from elsewhen.adapters.redaction.scrubber import Scrubber

REDACTED = "redacted"


class _Blanking(Scrubber):
    """Pseudonyms would make every page of one world different."""

    def pseudonym(self, credential: str) -> str:
        return REDACTED


_scrubber = functools.cache(_Blanking)


def redacted(text: str, media_type: str = "text/plain") -> str:
    clean = _scrubber().body(text.encode(errors="backslashreplace"), f"{media_type}; charset=utf-8")
    return "(not shown, since it may hold a credential)" if clean is None else clean.decode(errors="replace")
