"""Traffic on sockets that C libraries own. It needs Linux, for epoll and /proc."""

from __future__ import annotations

import _socket
import gc
import os
import select
from collections.abc import Iterator
from contextlib import suppress

_DESCRIPTORS = "/proc/self/fd"

AVAILABLE = hasattr(select, "epoll") and os.path.isdir(_DESCRIPTORS)


def open_sockets() -> dict[int, str]:
    """Return each socket's descriptor, with a name that tells it from a later socket of that number."""
    found = {}
    for number in os.listdir(_DESCRIPTORS) if AVAILABLE else ():
        try:
            if int(number) > 2 and (name := os.readlink(f"{_DESCRIPTORS}/{number}")).startswith("socket:"):
                found[int(number)] = name
        except OSError:
            continue  # it has been closed, as the listing's own has
    return found


class SocketWatch:
    """An edge-triggered epoll reports each socket that has been woken since the last look, and takes no data."""

    def __init__(self) -> None:
        self._epoll = select.epoll()
        self._known: dict[int, str] = {}
        self._pythons: set[str] = set()
        self._lowest_free = -1

    def close(self) -> None:
        self._epoll.close()

    def stirred(self, *, thorough: bool) -> list[int]:
        """Return the sockets that have been opened or have had traffic since the last call."""
        # Listing descriptors is slow, and a new one nearly always takes the lowest free number.
        os.close(lowest_free := os.dup(self._epoll.fileno()))
        if thorough or lowest_free != self._lowest_free:
            self._lowest_free, earlier, self._known = lowest_free, self._known, open_sockets()
            for descriptor, _ in self._known.items() - earlier.items():
                with suppress(OSError):
                    self._epoll.register(descriptor, select.EPOLLIN | select.EPOLLOUT | select.EPOLLET)
        if not self._known:
            return []
        return [descriptor for descriptor, _ in self._epoll.poll(0) if descriptor in self._known]

    def of_c_libraries(self, descriptors: list[int]) -> Iterator[int]:
        """Leave out Python's own sockets. This thread's use of them is seen directly, and others' does not count."""
        names = {self._known[descriptor] for descriptor in descriptors}
        if not names <= self._pythons:
            owned = (each.fileno() for each in gc.get_objects() if issubclass(type(each), _socket.socket))
            self._pythons.update(self._known[descriptor] for descriptor in owned if descriptor in self._known)
        for descriptor in descriptors:
            with suppress(OSError):
                name = os.readlink(f"{_DESCRIPTORS}/{descriptor}")
                if name == self._known[descriptor] and name not in self._pythons:
                    yield descriptor
