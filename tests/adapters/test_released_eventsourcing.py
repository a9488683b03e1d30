import elsewhen as ew
from tests.adapters.eventsourcing_subject import new_runner, old_runner


def test_a_follower_under_the_new_runner_skips_an_event_for_good():
    pinned = (ew.FaultDraw("lost_ack", process="shop", op="call", target="insert", nth=1),)
    assert pinned in [failure.draws for failure in ew.explore(new_runner, budget=60).failures]
    assert ew.replay(new_runner, pinned).outcome == "FAIL"
    assert ew.explore(old_runner, budget=60).ok
