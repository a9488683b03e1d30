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


@pytest.mark.parametrize(("wrap", "outcome"), [(RuntimeError, "PASS"), (lambda error: RuntimeError(), "FAIL")])
def test_an_error_that_holds_an_injected_one_is_injected(wrap, outcome):
    def subject(world):
        def work():
            try:
                world.effect("call", int)()
            except ew.Unavailable as error:
                raise wrap(error)  # noqa: B904

        world.spawn("p", work)
        world.run()

    assert ew.replay(subject, [ew.FaultDraw("reject")]).outcome == outcome
