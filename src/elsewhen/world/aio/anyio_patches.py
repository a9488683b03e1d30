"""anyio's worker threads as the world's own. FastAPI runs every plain `def` route on one."""

from __future__ import annotations

import contextvars
import sys
from collections.abc import Callable
from typing import Any

from elsewhen.world.aio.patches import OrderedSet
from elsewhen.world.compat.patching import Patch, attribute
from elsewhen.world.core.current import here
from elsewhen.world.core.kernel import Kernel

ANYIO_BACKEND = "anyio._backends._asyncio"


def patches() -> list[Patch]:
    backend = sys.modules[ANYIO_BACKEND]
    real = backend.AsyncIOBackend.run_sync_in_worker_thread

    async def run_sync_in_worker_thread(*args: Any, **kwargs: Any) -> Any:
        kernel = here.kernel
        return await (real(*args, **kwargs) if kernel is None else _run_sync(kernel, backend, *args, **kwargs))

    return [
        attribute(backend, "set", OrderedSet),
        attribute(backend.AsyncIOBackend, "run_sync_in_worker_thread", staticmethod(run_sync_in_worker_thread)),
    ]


async def _run_sync(
    kernel: Kernel,
    backend: Any,
    func: Callable[..., Any],
    args: tuple[Any, ...],
    abandon_on_cancel: bool = False,
    limiter: Any = None,
) -> Any:
    loop = kernel.event_loop()
    await backend.AsyncIOBackend.checkpoint()
    # The default limiter belongs to the loop, so a dead process would keep its tokens from the living.
    async with limiter or backend.CapacityLimiter(1):
        with backend.CancelScope(shield=not abandon_on_cancel) as scope:
            context = contextvars.copy_context()
            if sniffio := sys.modules.get("sniffio"):
                context.run(sniffio.current_async_library_cvar.set, None)
            seen_scope = scope if abandon_on_cancel else scope._parent_scope or scope
            return await loop.threads.start(func, args, context, None, _thread_locals(backend, loop, seen_scope))


def _thread_locals(backend: Any, loop: object, scope: object) -> Callable[[bool], None]:
    """Return the switch for what `anyio.from_thread` looks for in a worker thread."""
    claims = []

    def switch(on: bool) -> None:
        if on:
            claims.append(backend.claim_worker_thread(backend.AsyncIOBackend, loop))
            claims[-1].__enter__()
            backend.threadlocals.current_cancel_scope = scope
        else:
            claims.pop().__exit__(None, None, None)
            del backend.threadlocals.current_cancel_scope

    return switch
