"""The SHA-256 chain digest of a log, the same on every backend."""

from __future__ import annotations

from collections.abc import Iterable
from hashlib import sha256

from elsewhen_spi.canonical import quote
from elsewhen_spi.store import EventStore
from elsewhen_spi.values import Row

GENESIS = "0" * 64


def chain(rows: Iterable[Row], start: str = GENESIS) -> str:
    """Extend the digest `start` by `rows`: their order, and every field but the position."""
    link = bytes.fromhex(start)
    for stream, version, _, time_ns, event_id, kind, payload, meta in rows:
        line = f"[{quote(stream)},{version},{time_ns},{quote(event_id)},{quote(kind)},{payload},{meta}]"
        link = sha256(link + line.encode()).digest()
    return link.hex()


def digest(store: EventStore) -> str:
    """Return the chain digest of everything in a store."""
    return chain(store.scan())
