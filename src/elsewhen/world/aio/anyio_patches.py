"""anyio's worker threads as the world's own. FastAPI runs every plain `def` route on one."""

from __future__ import annotations

import contextvars
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from elsewhen.world.aio.patches import OrderedSet
from elsewhen.world.aio.runtime import Runtime
from elsewhen.world.aio.threads import run_in
from elsewhen.world.compat.anyio_internals import as_a_worker, checked_backend
from elsewhen.world.compat.patching import Patch, attribute
from elsewhen.world.core.kernel import Kernel, here
from elsewhen.world.threads.pools import Pools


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
            call = partial(context.run, as_a_worker, home.loop, scope, not abandon_on_cancel, func, *args)
            return await run_in(kernel.state[Pools][home.life, backend], home, func, call)
