import pytest

import elsewhen as ew
from elsewhen import FaultDraw


def calling(*draws, **options):
    ran, got = [], []

    def subject(world):
        send = world.effect("send", lambda to, secret: ran.append(to) or "ok", key=lambda to, secret: to, **options)

        def caller():
            try:
                got.append(send(7, secret="hunter2"))
            except Exception as error:
                got.append(type(error))

        world.spawn("caller", caller, restart=False)
        world.run()

    return ran, got, ew.replay(subject, draws)


@pytest.mark.parametrize(
    ("kind", "ran", "got"),
    [
        ("pause", [7], ["ok"]),
        ("crash", [], []),
        ("crash_after", [7], []),
        ("reject", [], [TimeoutError]),
        ("lost_ack", [7], [TimeoutError]),
    ],
)
def test_each_fault_at_a_call(kind, ran, got):
    *seen, run = calling(FaultDraw(kind, op="call", target="send", event="7"), raises=TimeoutError)
    assert seen == [ran, got]
    (record,) = run.store.read("$effects")
    assert record.payload == {"name": "send", "key": "7", "idempotent": False, "ran": bool(ran), "process": "caller"}
    assert "hunter2" not in repr(run.store.read_all())


def test_an_effect_can_narrow_its_faults():
    *_, run = calling(FaultDraw("crash"), faults=["reject"])
    assert (run.outcome, run.draws) == ("UNKNOWN", ())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"raises": UnicodeDecodeError}, "no arguments"),
        ({"raises": lambda: "text"}, "must return an exception"),
        ({"faults": ["drop"]}, "cannot strike a call"),
    ],
)
def test_a_bad_effect_is_refused_in_the_calm_world(options, cause):
    assert cause in calling(**options)[2].verdicts[0].explanation
