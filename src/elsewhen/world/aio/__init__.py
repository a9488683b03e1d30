"""asyncio on the world's scheduler. Nothing here is imported until a world meets async code."""

# In a session, importing these loads their patches, which must not find a module of ours half imported.
import concurrent.futures.thread  # noqa: F401, I001
import asyncio  # noqa: F401
