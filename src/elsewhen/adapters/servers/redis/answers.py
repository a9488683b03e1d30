"""The replies to one connection's commands, for a story."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise

from elsewhen.adapters.servers.redis.resp import INTEGER, SIMPLE, Frame, Words, integer
from elsewhen.inner_seam import Answer, Cell, Seam, keep_answer

_MOST_LABELS = 12


class Answers:
    """A command is journalled as it is sent, and answered later. Both ends know it by its number on the connection."""

    def __init__(self, seam: Seam) -> None:
        self._seam = seam
        self._awaited: dict[int, Answer] = {}
        self._answered = 0

    def expect(self, number: int) -> None:
        self._awaited[number] = answer = Answer(None, is_table=False)
        keep_answer(self._seam, answer)

    def begin(self) -> None:
        """The server has begun the next command."""
        self._answered += 1

    def hear(self, words: Words, reply: Frame) -> None:
        answer = self._awaited.pop(self._answered, None)
        if answer is None or reply.mark == SIMPLE or reply.is_error:
            return
        # A value is shown only if all the words that asked for it are at hand, since any may name a credential.
        if reply.items and (words[0].upper() == b"EXEC" or len(words) > _MOST_LABELS):
            return
        answer.asked = list(words)
        answer.add(_cells(reply, [_label(word) for word in words[1:_MOST_LABELS]]))


def _cells(reply: Frame, labels: Sequence[str]) -> Iterator[Cell]:
    """Nothing says which items are names, so each is labelled by the command's words and by the item before it."""
    for before, leaf in pairwise([Frame(SIMPLE), *_leaves(reply)]):
        if leaf.is_null or leaf.mark == INTEGER:  # what was stored comes back as text
            yield Cell("", integer(leaf.text))
        else:
            yield Cell("", leaf.text, [*labels, _label(before.text)])


def _leaves(frame: Frame) -> Iterator[Frame]:
    if frame.is_null or not frame.is_nested:
        yield frame
    for item in frame.items:
        yield from _leaves(item)


def _label(word: bytes) -> str:
    return word[:100].decode(errors="replace")
