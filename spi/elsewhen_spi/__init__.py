"""The EventStore contract: all that a backend author or a production service needs."""

from elsewhen_spi.digests import digest
from elsewhen_spi.errors import Conflict, Fenced, InputError, InvalidData, StoreError, Unavailable, Unsupported
from elsewhen_spi.planning import plan_rows, plan_tokens
from elsewhen_spi.store import FENCING, EventStore
from elsewhen_spi.subscriptions import Subscription
from elsewhen_spi.values import Event, Record, Row, Write

__all__ = [
    "FENCING",
    "Conflict",
    "Event",
    "EventStore",
    "Fenced",
    "InputError",
    "InvalidData",
    "Record",
    "Row",
    "StoreError",
    "Subscription",
    "Unavailable",
    "Unsupported",
    "Write",
    "digest",
    "plan_rows",
    "plan_tokens",
]
