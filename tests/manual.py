"""Reading the manual's pages."""

import re
from typing import NamedTuple

FENCED = re.compile(r"^```(\w*)\n(?:# (\S+\.\w+)\n)?(.*?)^```", re.DOTALL | re.MULTILINE)


class Block(NamedTuple):
    language: str
    file: str
    """What a first line such as `# app.py` names. That line is no part of the body."""
    body: str


def blocks(page):
    return [Block(*found) for found in FENCED.findall(page.read_text(encoding="utf-8"))]


def prose(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


def missing_lines(shown, printed):
    """Return the shown lines from the first that was not printed in its turn. `...` stands for any text."""
    rest, lines = iter(printed.splitlines()), [line for line in shown.splitlines() if line.strip() not in ("", "...")]
    for number, line in enumerate(lines):
        pattern = ".*".join(map(re.escape, line.rstrip().split("...")))
        if not any(re.fullmatch(pattern, each.rstrip()) for each in rest):
            return lines[number:]
    return []
