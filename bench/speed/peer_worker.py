"""The ten-order worker for tools that have no store or fault points of their own.

It has the same four operations an order as ours (deliver, read, charge, append), the same kinds of fault at each, and
the same restart from the backlog a second after a death. Each tool supplies the randomness, so that it can replay and
shrink it, and each operation awaits once, as I/O does. No journal is kept.
"""

from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

ORDERS = 10
FAULT_PERCENT = 2

AT_DELIVERY = ("crash", "pause", "delay", "duplicate")
AT_READ = ("crash", "reject", "pause")
AT_WRITE = ("crash", "crash_after", "reject", "lost_ack", "pause")

Draw = Callable[[Sequence[str]], str | None]
"""Returns one of the kinds at FAULT_PERCENT of calls, and otherwise None."""


class Died(Exception):
    """A crash, or an injected error that the worker does not catch."""


class Provider:
    """The payment provider, which outlives any crash."""

    def __init__(self, *, idempotent: bool) -> None:
        self.charges: list[int] = []
        self._idempotent = idempotent
        self._keys: set[int] = set()

    def charge(self, order: int) -> None:
        if not (self._idempotent and order in self._keys):
            self._keys.add(order)
            self.charges.append(order)

    def check(self, orders: int) -> None:
        assert sorted(self.charges) == list(range(orders)), "each order is charged once"


async def work(draw: Draw, sleep: Callable[[float], Awaitable[object]], *, idempotent: bool) -> None:
    provider = Provider(idempotent=idempotent)
    streams: dict[str, list[dict[str, Any]]] = {}

    async def reach(kinds: Sequence[str]) -> str | None:
        fault = draw(kinds)
        await sleep(1 if fault == "pause" else 0)
        if fault in ("crash", "reject"):
            raise Died
        return fault

    async def write(operation: Callable[[], None]) -> None:
        fault = await reach(AT_WRITE)
        operation()
        if fault in ("crash_after", "lost_ack"):
            raise Died

    async def handle(order: int) -> None:
        stream = f"order-{order}"
        await reach(AT_READ)
        if not streams.get(stream):
            await write(lambda: provider.charge(order))
            await write(lambda: streams.setdefault(stream, []).append({"kind": "Charged"}))

    async def worker() -> None:
        inbox = deque(streams["orders"])
        while inbox:
            placed = inbox.popleft()
            fault = await reach(AT_DELIVERY)
            if fault == "delay":
                inbox.append(placed)
                continue
            if fault == "duplicate":
                inbox.appendleft(placed)
            await handle(placed["order"])

    streams["orders"] = [{"kind": "Placed", "order": order} for order in range(ORDERS)]
    while True:
        try:
            await worker()
            break
        except Died:
            await sleep(1)
    provider.check(ORDERS)
