import asyncio

import pytest

import elsewhen as ew
from tests.aio.runs import passes, pause

FORMS = {
    "async def": lambda send: send,
    "returns a coroutine": lambda send: lambda: send(),
    "returns a task": lambda send: lambda: asyncio.ensure_future(send()),
}


def history(form, *draws):
    seen = []

    def subject(world):
        async def send():
            await asyncio.sleep(2)
            seen.append("sent")

        effect = world.effect("send", FORMS[form](send))

        async def main():
            try:
                async with asyncio.timeout(10):
                    await effect()
                seen.append("told")
            except (ew.Unavailable, TimeoutError) as error:
                seen.append((type(error).__name__, world.time()))

        world.spawn("p", main, restart=False)
        world.run()

    (call,) = passes(subject, *draws).store.read("$effects")
    assert call.payload["ran"] == ("sent" in seen)
    return seen


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("draws", "expected"),
    [
        ([], ["sent", "told"]),
        ([ew.FaultDraw("crash", op="call")], []),
        ([ew.FaultDraw("crash_after")], ["sent"]),
        ([ew.FaultDraw("reject")], [("Unavailable", 0)]),
        ([ew.FaultDraw("lost_ack")], ["sent", ("Unavailable", 2)]),
        ([pause(60, op="call")], [("TimeoutError", 10)]),
        ([pause(3, op="call"), ew.FaultDraw("lost_ack")], ["sent", ("Unavailable", 5)]),
    ],
)
def test_each_fault_strikes_at_its_own_end_of_the_call(form, draws, expected):
    assert history(form, *draws) == expected
