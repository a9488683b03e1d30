"""How a message shows a user's text, and tells them what they probably meant."""

from __future__ import annotations

from collections.abc import Iterable

CURLY_QUOTES = "“”‘’„‚«»"
ODD_SPACES = "\u00a0\u202f\u2007\u2009\u3000"
INVISIBLE = "\u200b\u2060\ufeff"

_SHOWN = 60
_LISTED = 16


def printable(text: str) -> str:
    """Spell out each character that a terminal would obey or hide."""
    return text if text.isprintable() else "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def shown(text: str) -> str:
    """Quote a user's text for a message: short, and with control characters escaped."""
    return repr(text) if len(text) <= _SHOWN else f"{text[:_SHOWN]!r}..."


def unknown(what: str, name: str, valid: Iterable[str]) -> str:
    """Say that `name` is not a known `what`, with the nearest valid name or else the choices."""
    choices = sorted(valid)
    cause = f"unknown {what} {shown(name)}{lookalike(name)}"
    if (meant := nearest(name, choices)) is not None:
        return f"{cause}; did you mean {shown(meant)}?"
    if not choices:
        return f"{cause}; there are none to choose from"
    listed = ", ".join(map(shown, choices[:_LISTED]))
    return f"{cause}; choose from {listed}{', ...' if len(choices) > _LISTED else ''}"


def nearest(name: str, valid: Iterable[str], *, cutoff: float = 0.6) -> str | None:
    """Return the valid name that is most like `name`, if any is like it."""
    from difflib import get_close_matches  # only needed on the way to an error

    folded = {choice[:_SHOWN].casefold(): choice for choice in valid}
    matches = get_close_matches(name[:_SHOWN].casefold(), folded, n=1, cutoff=cutoff)
    return folded[matches[0]] if matches else None


def lookalike(text: str) -> str:
    """Name, in brackets, a character that a word processor may have put into `text`; or return nothing."""
    for characters, cause in (
        (ODD_SPACES, "a non-breaking space; type an ordinary space"),
        (INVISIBLE, "an invisible character; delete it"),
        (CURLY_QUOTES, "a curly quote; type a straight one"),
        ("\u2212\u2013\u2014", "a typographic dash; type a hyphen"),
    ):
        for character in characters:
            if character in text:
                return f" (U+{ord(character):04X} is {cause})"
    return ""
