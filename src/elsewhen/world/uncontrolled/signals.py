"""Signal handlers that a process installs. A world sends no signals, and must not leave a handler behind."""

from __future__ import annotations

import signal
from collections.abc import Callable
from typing import Any

from elsewhen.world.compat.patching import Patch, wrapped
from elsewhen.world.uncontrolled.seeing import in_bare_process, see_unfaulted


def patches() -> list[Patch]:
    return [wrapped(signal, "signal", _installing)]


def see_handler(number: int) -> None:
    name = next((each.name for each in signal.Signals if each == number), str(number))
    see_unfaulted(f"the handler of {name}", f"signal {name}", "is not tested, since a world sends no signals")


def _installing(real: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def install(signalnum: Any, handler: Any) -> Any:
        earlier = real(signalnum, handler)
        if (kernel := in_bare_process()) is not None:
            if earlier is not None:
                kernel.resources.callback(real, signalnum, earlier)
            if callable(handler):
                see_handler(signalnum)
        return earlier

    return install
