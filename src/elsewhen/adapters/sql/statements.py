"""Reading just enough of an SQL statement to name it."""

from __future__ import annotations

import re
import sqlite3
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

_TOKEN = re.compile(
    r"""--[^\n]*|/\*.*?(?:\*/|\Z)
    |(?P<quoted>(?:'[^']*')+|(?:"[^"]*")+|(?:`[^`]*`)+|\[[^]]*])
    |(?P<word>[\w$]+)
    |(?P<mark>[();.])""",
    re.VERBOSE | re.DOTALL,
)
_ROW_WRITES = frozenset({"INSERT", "UPDATE", "DELETE", "REPLACE"})
_WRITES = _ROW_WRITES | {"CREATE", "DROP", "ALTER"}
_READS = frozenset({"SELECT", "VALUES"})
_BEFORE_A_NAME = frozenset(
    {"OR", "ROLLBACK", "ABORT", "FAIL", "IGNORE", "REPLACE", "INTO", "FROM", "IF", "NOT", "EXISTS", "SAVEPOINT"}
    | {"TABLE", "INDEX", "VIEW", "TRIGGER", "UNIQUE", "VIRTUAL", "TEMP", "TEMPORARY"}
)
_LONGEST_NAME = 200


class Statement(NamedTuple):
    verb: str
    subject: str
    """The first table, in lower case. For other verbs, the savepoint, the pragma or the kind of transaction."""
    begins: bool
    """Whether `sqlite3` opens a transaction for it, which it does by the first word alone."""
    pragmas: tuple[str, ...] = ()
    """Those that it sets or reads, as a statement or as a table."""

    @property
    def name(self) -> str:
        return f"{self.verb} {self.subject}".rstrip()

    @property
    def writes(self) -> bool:
        return self.verb in _WRITES

    @property
    def reads(self) -> bool:
        return self.verb in _READS and bool(self.subject)

    @property
    def locks(self) -> bool:
        return self.verb == "BEGIN" and self.subject in ("immediate", "exclusive")


@lru_cache(maxsize=4096)
def parse(sql: str) -> Statement:
    """Never fails: what is not SQL gets some name, and then the driver's own error."""
    tokens = [token[0] for token in _TOKEN.finditer(sql) if token.lastgroup and token[0] != ";"]
    words = [token.upper() for token in tokens]
    if not words:
        return Statement("", "", False)
    start = _main_verb(words) if words[0] == "WITH" else 0
    verb = "COMMIT" if words[start] == "END" else words[start]
    if verb in _READS:
        sources = (at + 1 for at, word in enumerate(words[:-1]) if word == "FROM" and words[at + 1] != "(")
        at = next(sources, len(words))
    else:
        at = next((at for at in range(start + 1, len(words)) if words[at] not in _BEFORE_A_NAME), len(words))
    if words[at + 1 : at + 2] == ["."]:
        at += 2
    subject = tokens[at].strip("'\"`[]").lower()[:_LONGEST_NAME] if at < len(tokens) else ""
    tables = [name[7:] for token in tokens if (name := token.strip('"`[]').lower()).startswith("pragma_")]
    return Statement(verb, subject, words[0] in _ROW_WRITES, (subject,) if verb == "PRAGMA" else tuple(tables))


def _main_verb(words: list[str]) -> int:
    depth = 0
    for at, word in enumerate(words):
        depth += (word == "(") - (word == ")")
        if depth == 0 and (word in _ROW_WRITES or word in _READS):
            return at
    return 0


def split(script: str) -> Iterator[str]:
    """Yield a script's statements. A trigger's body holds semicolons of its own."""
    start = 0
    for token in _TOKEN.finditer(script):
        if token[0] == ";" and sqlite3.complete_statement(script[start : token.end()]):
            yield script[start : token.end()]
            start = token.end()
    if script[start:].strip():
        yield script[start:]
