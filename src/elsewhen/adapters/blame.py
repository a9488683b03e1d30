"""Errors that no fault raised, but that one may have brought about."""

from __future__ import annotations

from weakref import WeakKeyDictionary

from elsewhen.world.core.kernel import Kernel

_counts: WeakKeyDictionary[Kernel, int] = WeakKeyDictionary()


def blamed_on_faults(kernel: Kernel, error: BaseException) -> BaseException:
    """After a fault, an error is one more of its effects. In a calm world it is the program's own doing."""
    firings = kernel.trace.firings
    if not firings:
        return error
    _counts[kernel] = count_blamed(kernel) + 1
    return kernel.injected(lambda: error, firings[-1].draw)


def count_blamed(kernel: Kernel) -> int:
    """Return how many errors this world has blamed on its faults so far."""
    return _counts.get(kernel, 0)
