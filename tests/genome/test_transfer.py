"""Genomes from the corpus, on systems that were not written for them."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import elsewhen as ew
from tests.adapters.eventsourcing_subject import new_runner, old_runner
from tests.genome import systems
from tests.genome.systems import BUGS, genome_of, known, twins


@pytest.mark.parametrize("system", [systems.batch_mailer, systems.queue_mailer, systems.sql_mailer])
def test_the_double_charge_carries_over_with_the_same_id(system):
    buggy, fixed = twins(system)
    result = ew.challenge(known("double_charge"), buggy, controls=[fixed])
    assert result.ok, result
    assert [(draw.kind, draw.target) for draw in result.draws] == [("crash_after", "smtp")]
    assert genome_of(buggy, "crash_after") == known("double_charge")


@pytest.mark.parametrize("system", [systems.batch_mailer, systems.sql_mailer])
def test_dying_before_the_record_is_dying_after_the_effect(system):
    assert genome_of(twins(system)[0], "crash") == known("double_charge")


def test_a_refused_record_is_one_mechanism_in_a_store_and_in_a_database():
    for system in (systems.batch_mailer, systems.sql_mailer):
        buggy, fixed = twins(system)
        result = ew.challenge(known("double_charge_by_reject"), buggy, [fixed])
        assert result.ok, result
        assert ew.extract(buggy, result.failure) == known("double_charge_by_reject")


def test_the_same_fault_with_another_harm_is_not_a_reproduction():
    result = ew.challenge(known("double_charge"), systems.forgetful_mailer)
    assert result.outcome == "not_reproduced"
    assert ew.replay(systems.forgetful_mailer, result.other_failures[0].draws).outcome == "FAIL"
    assert "it fails in another way" in str(result)
    lost = genome_of(systems.forgetful_mailer, "crash_after")
    assert lost != known("double_charge")
    assert ew.challenge(lost, BUGS["double_charge"].buggy).outcome == "not_reproduced"


def test_a_two_fault_genome_carries_over():
    buggy, fixed = twins(systems.transcoder)
    result = ew.challenge(known("recovery_gives_up"), buggy, [fixed])
    assert result.ok, result
    assert [draw.kind[:5] for draw in result.draws] == ["crash", "rejec"]
    assert ew.extract(buggy, result.failure) == known("recovery_gives_up")


def test_a_race_between_two_processes_carries_over_to_two_tasks():
    buggy, fixed = twins(systems.pipeline)
    result = ew.challenge(known("writes_race_checkpoint"), buggy, [fixed])
    assert result.ok, result
    assert ew.extract(buggy, result.failure) == known("writes_race_checkpoint")


def test_a_longer_genome_does_not_take_credit_for_a_shorter_bug():
    result = ew.challenge(known("recovery_gives_up"), systems.forgetful_mailer)
    assert result.outcome == "not_reproduced"
    assert len(result.other_failures[0].draws) == 1


def test_the_eventsourcing_bug_is_a_write_that_landed_after_all():
    result = ew.challenge(known("landed_after_all"), new_runner, [old_runner])
    assert result.ok
    assert [(draw.kind, draw.target) for draw in result.draws] == [("lost_ack", "insert")]
    assert ew.extract(new_runner, result.failure) == known("landed_after_all")
    assert result.notes == ()


def test_the_corpuss_blind_retry_reproduces_the_eventsourcing_bug_and_says_what_it_cannot_confirm():
    result = ew.challenge(known("blind_retry"), new_runner, [old_runner])
    assert result.ok
    assert [(draw.kind, draw.target) for draw in result.draws] == [("lost_ack", "insert")]
    assert "may not be a repeat" in str(result)
    found = [entry.name for entry in ew.scan(new_runner, faults=["lost_ack"]).found]
    assert found == ["landed_after_all"]


def test_a_recovery_by_another_process_is_the_same_mechanism():
    def subject(world):
        held = {"room"}
        release = world.effect("release", held.clear, faults=["crash", "reject"])

        def guest():
            with suppress(ew.Unavailable):
                return release()
            return guest()

        def sweeper():
            world.sleep(30)
            with suppress(ew.Unavailable):
                release()

        world.spawn("guest", guest, restart=False)
        world.spawn("sweeper", lambda: (world.sleep(1), held and sweeper()))
        world.run()
        assert not held

    assert genome_of(subject, "crash", "reject") == known("recovery_gives_up")


def test_a_lost_last_message_is_no_lost_wakeup_where_every_message_matters():
    bug = BUGS["double_charge"]
    result = ew.challenge(known("lost_wakeup"), bug.fixed)
    assert (result.outcome, len(result.other_failures)) == ("not_reproduced", 1)
    assert ew.extract(bug.fixed, result.other_failures[0]).mechanism[0].position is None


def test_a_missed_deadline_is_not_a_reordering():
    def subject(world):
        heard = {}
        world.spawn("ear", world.store.subscribe, "pings", lambda ping: heard.setdefault(ping.id, world.time()))
        for _ in range(2):
            world.store.append("pings", ew.Event("Ping"))
            world.run(10)
        assert heard["pings:1"] < 5

    assert ew.challenge(known("old_webhook_wins"), subject).outcome == "not_reproduced"
    assert genome_of(subject, "delay").mechanism[0].timing is None


def shop(names):
    """Has a double charge, a late correction and a recovery that gives up. Every name in it comes from `names`."""
    inbox, book, effect, worker, judge, placed, voided, done, field, other_field, rule, *items = names

    def subject(world):
        charged = []
        charge = world.effect(effect, charged.append, key=str)

        def pay(record):
            item = record.payload.get(field)
            if record.kind == placed and item not in [each.payload[field] for each in world.store.read(book)]:
                charge(item)
                world.store.append(book, ew.Event(done, {field: item}))

        def is_busy(view):
            gone = {record.payload[other_field] for record in view if record.kind == voided}
            return len({record.payload[field] for record in view if record.kind == placed} - gone) > 1

        def decide():
            world.store.subscribe(inbox, lambda record: None)
            world.sleep(5)
            world.decide(rule, is_busy)

        world.store.append(inbox, *(ew.Event(placed, {field: item}) for item in items))
        world.store.append(inbox, ew.Event(voided, {other_field: items[-1]}))
        world.spawn(worker, world.store.subscribe, inbox, pay)
        world.spawn(judge, decide)
        world.run()
        assert len(charged) == len(set(charged))

    return subject


TRICKY = ["correction", "corrects", "truth", "decision", "id", "kind", "COMMIT", "POST /x", "a-1", "a-2", "7", "é"]
NAMES = st.sampled_from(TRICKY) | st.text("abAB019-_:/. ", min_size=1, max_size=6).filter(lambda n: n == n.strip())


@settings(max_examples=25)
@given(st.lists(NAMES, min_size=13, max_size=13, unique=True))
def test_renaming_everything_leaves_the_id_alone(names):
    subject = shop(names)
    for fault, name in [
        ("crash_after", "double_charge"),
        ("reject", "double_charge_by_reject"),
        ("lost_ack", "blind_retry"),
        ("delay", "late_correction"),
    ]:
        assert genome_of(subject, fault, budget=20, strategy="exhaustive").id == known(name).id


def test_a_long_run_of_faults_has_a_genome():
    def gives_up_after(tries, stream):
        def subject(world):
            def save():
                for _ in range(tries):
                    with suppress(ew.Unavailable):
                        return world.store.append(stream, ew.Event("Saved"))
                return None

            world.spawn("saver", save)
            world.run()
            assert world.store.read(stream)

        return subject

    first, draws = gives_up_after(12, "a"), [ew.FaultDraw("reject", nth=nth) for nth in range(12)]
    genome = ew.extract(first, ew.minimize(first, draws).failures[0])
    assert ew.challenge(genome, gives_up_after(12, "b"), [gives_up_after(13, "b")]).ok


def test_a_harmless_repeat_during_recovery_does_not_make_lost_work_a_double():
    def subject(world):
        ship = world.effect("ship", str, key=str)

        def work():
            resuming = world.store.read("log")
            if not resuming:
                world.store.append("log", ew.Event("Begun"))
            ship("parcel")
            with suppress(*[ew.Unavailable] * len(resuming)):
                world.store.append("done", ew.Event("Shipped"))

        world.spawn("worker", work)
        world.run()
        assert world.store.read("done")

    draws = (ew.FaultDraw("crash_after", op="call"), ew.FaultDraw("reject", target="done"))
    assert ew.extract(subject, ew.Failure(draws, 0, "assertion", (), "", 1)) == known("recovery_gives_up")
