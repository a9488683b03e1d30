"""HTML in which every string is text, unless this module made it."""

from __future__ import annotations

from collections.abc import Iterable
from html import escape
from typing import TypeAlias

from elsewhen_files.hints import printable


class Markup(str):
    """Finished HTML."""


Content: TypeAlias = "str | Iterable[Content] | None"

_VOID = ("input",)


def tag(element: str, *contents: Content, **attributes: str | int | bool) -> Markup:
    """Build an element. `p.quiet` gives a class, and `aria_label` stands for `aria-label`."""
    name, *classes = element.split(".")
    if classes:
        attributes["class"] = " ".join(classes)
    spelt = "".join(
        f' {key.replace("_", "-")}="{"" if value is True else escape(visible(str(value)))}"'
        for key, value in attributes.items()
        if value is not False
    )
    return Markup(f"<{name}{spelt}>" + ("" if name in _VOID else f"{joined(contents)}</{name}>"))


def joined(content: Content) -> Markup:
    if isinstance(content, Markup):
        return content
    if isinstance(content, str):
        return Markup(escape(visible(content)))
    return Markup("".join(map(joined, content or ())))


def visible(text: str) -> str:
    """Spell out each character that would hide or reorder text, and keep line breaks."""
    return text if text.isprintable() else "\n".join(map(printable, text.split("\n")))
