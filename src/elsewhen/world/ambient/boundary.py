"""Naming what a world cannot control: real threads, subprocesses and sockets. They still run."""

from __future__ import annotations

import _thread
import os
import sys
import threading
from collections.abc import Callable
from typing import Any

from elsewhen.world.ambient.patching import Patch, wrapped
from elsewhen.world.ambient.presence import IN_EFFECT, here
from elsewhen.world.sites import calling_site


def thread_patches() -> list[Patch]:
    return [
        _reported(threading.Thread, "start", _thread_name, threaded=True),
        _reported(_thread, "start_new_thread", lambda *_: "a real thread", threaded=True),
        *(
            _reported(os, name, lambda *_, name=name: f"a subprocess (os.{name})")
            for name in ("system", "fork", "posix_spawn", "posix_spawnp")
            if hasattr(os, name)
        ),
    ]


def executor_patches() -> list[Patch]:
    """A pool that is older than the world starts no thread in it."""
    pool = sys.modules["concurrent.futures.thread"].ThreadPoolExecutor
    return [_reported(pool, "submit", lambda *_: "a real thread (ThreadPoolExecutor)", threaded=True)]


def subprocess_patches() -> list[Patch]:
    return [_reported(sys.modules["subprocess"].Popen, "_execute_child", _command_name)]


def socket_patches() -> list[Patch]:
    socket = sys.modules["socket"].socket
    return [
        *(_reported(socket, name, _peer) for name in ("connect", "connect_ex", "sendto")),
        _reported(socket, "listen", lambda *_: "a listening socket"),
    ]


def _reported(owner: object, name: str, describe: Callable[..., str], *, threaded: bool = False) -> Patch:
    def wrap(real: Callable[..., Any]) -> Callable[..., Any]:
        def report(*args: Any, **kwargs: Any) -> Any:
            inside, served = here.kernel, here.served
            if kernel := inside or served:
                named_seam = inside is None or IN_EFFECT.get()
                (kernel.trace.notes if named_seam else kernel.trace.uncontrolled).setdefault(
                    describe(*args), calling_site()
                )
                kernel.ambient.threaded |= threaded and inside is not None
            here.kernel = here.served = None  # its own waits are real, and its parts are not reported again
            try:
                return real(*args, **kwargs)
            finally:
                here.kernel, here.served = inside, served

        return report

    return wrapped(owner, name, wrap)


def _thread_name(thread: Any) -> str:
    """A thread's default name holds a counter, which would differ from world to world."""
    target = getattr(thread, "_target", None) or getattr(thread, "function", None)
    name = getattr(target, "__name__", type(thread).__name__) if thread.name.startswith("Thread-") else thread.name
    return f"a real thread ({name})"


def _command_name(popen: object, args: Any, *_: object) -> str:
    """The program alone, since its arguments may hold secrets."""
    first = args[0] if isinstance(args, list | tuple) and args else args
    words = os.fsdecode(first).split() if isinstance(first, str | bytes | os.PathLike) else []
    program = next((word for word in words if "=" not in word), "unnamed")
    return f"a subprocess ({os.path.basename(program)})"


def _peer(socket: object, *args: Any) -> str:
    address = args[-1] if args else None
    return f"a socket connection to {':'.join(map(str, address[:2])) if isinstance(address, tuple) else address}"
