"""Work done twice, whatever the effect is made of, and the harmless repeats that must not be taken for it."""

from contextlib import suppress

import pytest

import elsewhen as ew
from bench.corpus.retrying import retried
from tests.genome.systems import GUESTS, genome_of, known, mailbox, twins

TRIGGERS = {
    "crash_after": "double_charge",
    "crash": "double_charge",
    "reject": "double_charge_by_reject",
    "lost_ack": "blind_retry",
}


def relay(world, *, safe):
    """Its effect is an append."""

    def work():
        for guest in GUESTS[len(world.store.read("cursor")) :]:
            writes = [ew.Write("outbox", ew.Event("Mail", {"to": guest})), ew.Write("cursor", ew.Event("Moved"))]
            for together in [writes] if safe else zip(writes):
                world.store.commit(*together)

    world.spawn("relay", work)
    world.run()
    assert len(world.store.read("outbox")) == len(GUESTS)


def chatty_mailer(world, *, safe):
    """Logs before the effect, and between the effect and its record."""
    sent, send = mailbox(world, safe)

    def work():
        world.store.append("log", ew.Event("Booted"))
        for guest in GUESTS:
            if not world.store.read(guest):
                send(guest)
                world.store.append("log", ew.Event("Sent"))
                world.store.append(guest, ew.Event("Marked"))

    world.spawn("mailer", work)
    world.run()
    assert sent == GUESTS


def fresh_keys(world, *, safe):
    """The provider honours idempotency keys, but each try makes up a new one."""
    paid = set()
    pay = world.effect("pay", paid.add, key=str, idempotent=True)

    def work():
        if not world.store.read("invoice"):
            pay("invoice" if safe else world.rng.random())
            world.store.append("invoice", ew.Event("Paid"))

    world.spawn("payer", work)
    world.run()
    assert len(paid) == 1


@pytest.mark.parametrize("kind", TRIGGERS)
@pytest.mark.parametrize("system", [relay, chatty_mailer, fresh_keys])
def test_each_shape_of_double_has_the_catalogues_genome(system, kind):
    (buggy, fixed), genome = twins(system), known(TRIGGERS[kind])
    assert ew.challenge(genome, buggy, [fixed]).ok
    assert {ew.extract(buggy, failure) for failure in ew.explore(buggy, [kind], budget=30).failures} == {genome}


def loses_a_mail(world):
    """A restart repeats the log line and the lookup, which do no harm. What fails is that a mail is never sent."""
    sent, waiting = [], list(GUESTS)
    look_up = world.effect("directory", str, key=str)

    def work():
        world.store.append("log", ew.Event("Booted"))
        look_up("server")
        while waiting:
            guest = waiting.pop(0)
            world.store.append(guest, ew.Event("Taken"))
            sent.append(guest)

    world.spawn("mailer", work)
    world.run()
    assert sent == GUESTS


@pytest.mark.parametrize("kind", TRIGGERS)
def test_bookkeeping_that_a_restart_repeats_does_not_make_lost_work_a_double(kind):
    result = ew.challenge(known(TRIGGERS[kind]), loses_a_mail)
    assert (result.outcome, len(result.other_failures)) == ("not_reproduced", 1)
    assert genome_of(loses_a_mail, kind).violates == "wrong_outcome"


def test_a_story_names_no_double_where_only_an_append_may_be_bookkeeping():
    def subject(world):
        waiting, done = ["job"], []

        def work():
            world.store.append("log", ew.Event("Booted"))
            while waiting:
                done.append((waiting.pop(), world.store.read("config")))

        world.spawn("worker", work)
        world.run()
        assert done

    story = ew.explain(ew.explore(subject, ["crash"]))
    assert "@ew.pin" in story
    assert "known failure" not in story


def test_what_the_first_fault_repeats_harmlessly_is_not_the_harm_of_two():
    def subject(world):
        waiting, done = ["job"], set()

        def work():
            retried(world, world.store.append, "log", ew.Event("Booted"))
            with suppress(ew.Unavailable):
                done.update(record.payload["job"] for record in world.store.read("begun"))
            while waiting:
                retried(world, world.store.append, "begun", ew.Event("Begun", {"job": waiting[0]}))
                job = waiting.pop()
                retried(world, world.store.read, "config")
                done.add(job)

        world.spawn("worker", work)
        world.run()
        assert done

    result = ew.challenge(known("recovery_gives_up"), subject)
    assert result.ok, result
    assert ew.extract(subject, result.failure) == known("recovery_gives_up")
