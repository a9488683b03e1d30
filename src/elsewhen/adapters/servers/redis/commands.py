"""What a command is: its name in a point, and what the server's own table says of it."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from typing import NamedTuple

import attrs

from elsewhen.adapters.servers.redis.resp import Frame, Words, integer

SCRIPTS = frozenset({"EVAL", "EVALSHA", "EVAL_RO", "EVALSHA_RO", "FCALL", "FCALL_RO"})
SUBSCRIPTIONS = frozenset(f"{sort}{verb}SUBSCRIBE" for sort in ("", "P", "S") for verb in ("", "UN"))

_GROUPS = frozenset(
    {"ACL", "CLIENT", "CLUSTER", "COMMAND", "CONFIG", "FUNCTION", "LATENCY", "MEMORY", "MODULE", "OBJECT", "PUBSUB"}
    | {"SCRIPT", "SLOWLOG", "XGROUP", "XINFO"}
)
# Where the count of keys stands, in commands whose first key follows that.
_COUNT_AT = {
    **dict.fromkeys((*SCRIPTS, "BLMPOP", "BZMPOP"), 2),
    **dict.fromkeys(("LMPOP", "ZMPOP", "SINTERCARD", "ZDIFF", "ZINTER", "ZINTERCARD", "ZUNION"), 1),
}
# Ids that are made up at run time would tie a draw to one history.
_MADE_UP = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=[a-f]*\d)[0-9a-f]{16,}|\d{9,}(?:\.\d+)?", re.I)
_LONGEST_KEY = 60


class Facts(NamedTuple):
    flags: frozenset[str] = frozenset()
    """With its tips, such as "nondeterministic_output"."""
    first_key: int = 0


@attrs.frozen
class Command:
    words: Words
    name: str
    """In capitals, with its subcommand: "GET", "CLIENT LIST"."""
    facts: Facts

    @property
    def only_reads(self) -> bool:
        return "readonly" in self.facts.flags or self.name in ("PING", "ECHO", "TIME", "INFO", "WATCH")

    @property
    def key(self) -> str:
        """Its first key or channel, if it has one."""
        at = self._key_at()
        return _readable(self.words[at]) if 0 < at < len(self.words) else ""

    @property
    def label(self) -> str:
        """As in "LPOP queue:high"."""
        return f"{self.name} {self.key}".rstrip()

    def option_at(self, option: bytes, start: int, sizes: dict[bytes, int]) -> int | None:
        """Find an option among others, of which `sizes` has the number of arguments. Any other word ends the search."""
        at = start
        while at < len(self.words) and (word := self.words[at].upper()) != option:
            if word not in sizes:
                return None
            at += 1 + sizes[word]
        return at if at < len(self.words) else None

    def _key_at(self) -> int:
        if self.name in ("XREAD", "XREADGROUP"):
            return (self.option_at(b"STREAMS", 1, READ_OPTIONS) or -1) + 1
        if (at := _COUNT_AT.get(self.name)) is not None:
            return at + 1 if at < len(self.words) and integer(self.words[at]) else 0
        return 1 if self.name in SUBSCRIPTIONS or self.name == "PUBLISH" else self.facts.first_key


READ_OPTIONS = {b"GROUP": 2, b"COUNT": 1, b"BLOCK": 1, b"NOACK": 0, b"CLAIM": 1}


class CommandTable:
    def __init__(self, rows: Sequence[Frame]) -> None:
        """`rows` is the reply to COMMAND."""
        self._facts: dict[str, Facts] = {}
        self._add(rows)

    def __contains__(self, name: str) -> bool:
        return name in self._facts

    def read(self, words: Words) -> Command:
        name = first = _readable(words[0].upper())
        if name in _GROUPS and len(words) > 1:
            name = f"{name} {_readable(words[1].upper())}"
        return Command(words, name, self._facts.get(name) or self._facts.get(first) or Facts())

    def _add(self, rows: Sequence[Frame]) -> None:
        for row in rows:
            name, _, flags, first_key, *rest = row.items
            tips, subcommands = (rest[3].items, rest[5].items) if len(rest) > 5 else ((), ())  # since Redis 7
            words = frozenset(each.text.decode() for each in (*flags.items, *tips))
            self._facts[name.text.decode().upper().replace("|", " ")] = Facts(words, int(first_key.text))
            self._add(subcommands)


def _readable(word: bytes) -> str:
    return _in_words(word[: 4 * _LONGEST_KEY])


@functools.lru_cache(maxsize=4096)
def _in_words(word: bytes) -> str:
    text = word.decode(errors="backslashreplace")
    text = _MADE_UP.sub("*", text if text.isprintable() else text.encode("unicode_escape").decode())
    return text if len(text) <= _LONGEST_KEY else f"{text[:_LONGEST_KEY]}..."
