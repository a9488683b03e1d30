"""What a story and a debugger show of Redis."""

import sys

import pytest

import elsewhen as ew
from elsewhen.report.answers import answer_words
from elsewhen.report.timeline import timeline_of
from tests.servers.redis.clients import PLAIN, Client, draw
from tests.servers.redis.test_faults import increments
from tests.story.telling import story_of


def test_a_lost_update_shows_the_read_that_differs():
    lines = story_of(increments(False), draw("pause", "SET n", seconds=1))
    assert '0s b calls redis: GET n -> null (with no fault, "1")' in lines


@pytest.mark.parametrize("client", [Client(protocol=2), Client(is_async=True, has_network=True)], ids=str)
def test_each_reply_goes_with_its_own_command_and_has_no_credential(client):
    async def use(r, sleep):
        await r.hset("user", mapping={"name": "ada", "password": "hunter2"})
        await r.set("api_token", "hunter2")
        for is_atomic in (False, True):
            pipeline = await r.pipeline(transaction=is_atomic)
            pipeline.real.incr("n").hget("user", "password").get("api_token").hgetall("user")
            await pipeline.execute()
        await r.blpop("jobs", 1)
        await r.lrange("jobs", 0, -1)

    said = [each.words + answer_words(each.answer) for each in timeline_of(client.passes(use)) if each.answer]
    assert [each.removeprefix("calls redis: ") for each in said] == [
        "HSET user -> 2",
        "SET api_token",
        "INCRBY n -> 1",
        'HGET user -> "redacted"',
        'GET api_token -> "redacted"',
        'HGETALL user -> "name", "ada", "password", "redacted"',
        "EXEC n",
        "BLPOP jobs -> null",
        "LRANGE jobs -> nothing",
    ]


def test_a_command_at_the_debuggers_prompt_is_refused_and_changes_nothing(monkeypatch):
    refused = []

    def hook():
        names = sys._getframe(1).f_locals
        for client in (names["busy"], names["idle"]):
            with pytest.raises(RuntimeError, match="stands still at the debugger's prompt"):
                client.get("n")
            refused.append(client)

    def work(url):
        busy, idle = PLAIN.connect(url), PLAIN.connect(url)
        idle.ping()
        busy.incr("n")
        idle.get("n")

    def subject(world):
        world.spawn("a", work, ew.redis(world))
        world.run()

    monkeypatch.setattr(sys, "breakpointhook", hook)
    draws = [draw("pause", "INCRBY n", seconds=1)]
    assert ew.replay(subject, draws, debug=True).digest == ew.replay(subject, draws).digest
    assert len(refused) == 2
