"""Any callable as a fault point."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from elsewhen.world.kernel import Kernel
from elsewhen_spi import InputError, Unavailable
from elsewhen_spi.journal import EFFECTS
from elsewhen_spi.values import check_name
from elsewhen_stores.draws import CALL_KINDS, FaultDraw
from elsewhen_stores.host import Raises
from elsewhen_stores.rates import check_rates


class Effects:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._declared: dict[str, tuple[bool, frozenset[str]]] = {}

    def wrap(
        self,
        name: str,
        fn: Callable[..., Any],
        key: Callable[..., object] | None,
        raises: Raises,
        idempotent: bool,
        faults: Iterable[str] | None,
    ) -> Callable[..., Any]:
        kernel = self._kernel
        kinds = self._declare(check_name(name, "an effect's name"), fn, key, raises, faults)

        def journal(event: str | None, ran: bool) -> None:
            process = kernel.current and kernel.current.name
            called = {"name": name, "key": event, "idempotent": bool(idempotent), "ran": ran, "process": process}
            kernel.ledger.entries.append((EFFECTS, kernel.scheduler.now_ns, None, "effect", called, "{}"))

        def begin(event: str | None, draws: Sequence[FaultDraw]) -> FaultDraw | None:
            if draws and draws[0].kind == "pause":
                kernel.pause(draws[0].by_ns)
                draws = draws[1:]
            journal(event, not (draws and draws[0].kind in ("crash", "reject")))
            return kernel.before(draws, raises)

        def effect(*args: Any, **kwargs: Any) -> Any:
            event = None if key is None else str(key(*args, **kwargs))
            draws = kernel.visit("call", name, event, kinds)
            if not draws:
                journal(event, True)
                return fn(*args, **kwargs)
            return kernel.perform(begin(event, draws), lambda: fn(*args, **kwargs), raises)

        effect.__name__ = effect.__qualname__ = name
        return effect

    def _declare(
        self, name: str, fn: object, key: object, raises: Raises, faults: Iterable[str] | None
    ) -> frozenset[str]:
        if not callable(fn) or inspect.isgeneratorfunction(fn):
            raise InputError(f"effect {name!r} needs a function to call, not {fn!r}")
        if key is not None and not callable(key):
            raise InputError(f"effect {name!r}: key must be a function of the call's arguments, not {key!r}")
        if raises is not Unavailable:
            _try_raises(name, raises)
        kinds = CALL_KINDS if faults is None else frozenset(check_rates(faults))
        if not kinds <= CALL_KINDS:
            raise InputError(f"effect {name!r}: {', '.join(sorted(kinds - CALL_KINDS))} cannot strike a call")
        # A draw's `nth` would be ambiguous if one name stood for two kinds of point.
        if self._declared.setdefault(name, (key is None, kinds)) != (key is None, kinds):
            raise InputError(
                f"effect {name!r} was declared before with another `key` or `faults`; give it its own name"
            )
        return kinds


def _try_raises(name: str, raises: Raises) -> None:
    try:
        sample: object = raises()
    except Exception as error:
        raise InputError(f"effect {name!r}: raises() must build an error with no arguments, but: {error}") from error
    if not isinstance(sample, BaseException):
        raise InputError(f"effect {name!r}: raises() must return an exception, not {sample!r}")
