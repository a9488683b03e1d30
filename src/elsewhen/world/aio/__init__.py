"""asyncio on the world's scheduler. Nothing here is imported until a world meets async code."""
