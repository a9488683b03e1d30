"""anyio's worker threads as the world's own. FastAPI runs every plain `def` route on one."""

from __future__ import annotations

import contextvars
import sys
from collections.abc import Callable
from typing import Any

from elsewhen.world.aio.patches import OrderedSet
from elsewhen.world.aio.runtime import Runtime
from elsewhen.world.aio.threads import Pools
from elsewhen.world.compat.anyio_internals import checked_backend, worker_locals
from elsewhen.world.compat.patching import Patch, attribute
from elsewhen.world.core.kernel import Kernel, here


def patches() -> list[Patch]:
    backend = checked_backend()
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
    home = kernel.state[Runtime].dispatcher.home()
    await backend.AsyncIOBackend.checkpoint()
    # The default limiter belongs to the loop, so a dead process would keep its tokens from the living.
    async with limiter or backend.CapacityLimiter(1):
        with backend.CancelScope(shield=not abandon_on_cancel) as scope:
            context = contextvars.copy_context()
            if sniffio := sys.modules.get("sniffio"):
                context.run(sniffio.current_async_library_cvar.set, None)
            thread_locals = worker_locals(home.loop, scope, shielded=not abandon_on_cancel)
            return await kernel.state[Pools][home.life, backend].start(home, func, args, context, thread_locals)
