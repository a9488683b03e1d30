"""An echo client and server on asyncio's streams, and simloop's search of them."""

import asyncio

from bench.speed.sampling import Stopwatch, require

LINES = [b"line %d\n" % number for number in range(10)]
PORT = 7


async def serve() -> None:
    async def echo(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        while line := await reader.readline():
            writer.write(line)
            await writer.drain()
        writer.close()

    async with await asyncio.start_server(echo, "0.0.0.0", PORT) as server:
        await server.serve_forever()


async def call(heard: list[bytes]) -> None:
    await asyncio.sleep(1)
    reader, writer = await asyncio.open_connection("server", PORT)
    for line in LINES:
        writer.write(line)
        await writer.drain()
        heard.append(await reader.readline())
    writer.close()
    await writer.wait_closed()


def seconds_under_simloop(worlds: int) -> float:
    """It collects garbage after each world, so this module imports nothing that would add to the heap."""
    import simloop

    async def scenario() -> None:
        net, heard = asyncio.get_running_loop().net, []  # type: ignore[attr-defined]
        net.set_defaults(latency=(0.001, 0.050))
        net.host("server").create_task(serve())
        await net.host("client").create_task(call(heard))
        assert heard == LINES

    with Stopwatch() as watch:
        failure = simloop.explore(scenario, range(worlds))
    require(failure is None, "every line comes back")
    return watch.seconds / worlds
