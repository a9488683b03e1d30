"""Remembering draw lists in eight bytes each."""

from __future__ import annotations

from array import array
from bisect import bisect_left
from collections.abc import Iterable
from hashlib import blake2b

from elsewhen_stores.faults.draws import FaultDraw

_BUCKETS = 256


def prefix_keys(draws: Iterable[FaultDraw]) -> list[int]:
    """Return a key for the first draw, for the first two, and so on. Keys are the same in every process."""
    running, keys = blake2b(digest_size=8), []
    for draw in draws:
        running.update(
            repr((draw.kind, draw.process, draw.op, draw.target, draw.event, draw.nth, draw.params)).encode()
        )
        keys.append(int.from_bytes(running.digest()))
    return keys


def list_key(draws: Iterable[FaultDraw]) -> int:
    return (prefix_keys(draws) or [0])[-1]


class KeySet:
    """A set of keys at an eighth of the size of a `set`."""

    def __init__(self) -> None:
        self._buckets: dict[int, array[int]] = {}

    def __contains__(self, key: int) -> bool:
        bucket = self._buckets.get(key % _BUCKETS)
        return bucket is not None and (at := bisect_left(bucket, key)) < len(bucket) and bucket[at] == key

    def add(self, key: int) -> None:
        if key not in self:
            bucket = self._buckets.setdefault(key % _BUCKETS, array("Q"))
            bucket.insert(bisect_left(bucket, key), key)
