"""Random numbers that are the same on every platform and in every release."""

from __future__ import annotations

import random
from hashlib import sha256
from typing import Any

_MASK = 2**64 - 1


class Rng(random.Random):
    """A `random.Random` on splitmix64."""

    def __init__(self, seed: int = 0) -> None:
        self.seed(seed)

    def seed(self, a: Any = 0, version: int = 2) -> None:
        self._origin = self._state = a & _MASK if isinstance(a, int) else _hashed(repr(a))
        self.gauss_next = None

    def fork(self, label: str) -> Rng:
        """Return a generator that depends on the seed and the label alone, not on what has been drawn."""
        return Rng(_hashed(f"{self._origin}/{label}"))

    def random(self) -> float:
        return (self._next() >> 11) / 2**53

    def getrandbits(self, k: int, /) -> int:
        if k < 0:
            raise ValueError("number of bits must be non-negative")
        words = b"".join(self._next().to_bytes(8) for _ in range(0, k, 64))
        return int.from_bytes(words) >> (-k % 64)

    def getstate(self) -> tuple[Any, ...]:
        return self._origin, self._state, self.gauss_next

    def setstate(self, state: tuple[Any, ...]) -> None:
        self._origin, self._state, self.gauss_next = state

    def _next(self) -> int:
        mixed = self._state = (self._state + 0x9E3779B97F4A7C15) & _MASK
        mixed = ((mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9) & _MASK
        mixed = ((mixed ^ (mixed >> 27)) * 0x94D049BB133111EB) & _MASK
        return mixed ^ (mixed >> 31)


def _hashed(text: str) -> int:
    return int.from_bytes(sha256(text.encode(errors="surrogatepass")).digest()[:8])
