"""Every use of CPython's, asyncio's and anyio's private names and layouts."""
