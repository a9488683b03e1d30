import threading

import pytest

from elsewhen_spi import Event, InvalidData, Unavailable, Write
from elsewhen_stores import MemoryStore, SqliteStore

WAIT = 30


def pollers():
    return {thread for thread in threading.enumerate() if thread.name == "elsewhen-subscriptions"}


def fail_at(version, error):
    def handler(record):
        if record.version == version:
            raise error

    return handler


def test_a_failed_subscription_keeps_its_error_and_says_where_to_resume(caplog):
    store, error = MemoryStore(), KeyError("total")
    subscription = store.subscribe("a", fail_at(2, error))
    assert store.append("a", Event("A"), Event("B"), Event("C")) == 3
    assert subscription.error is error
    (logged,) = caplog.records
    assert logged.getMessage() == "the subscription to 'a' ended on an error; subscribe again with after=1"
    assert logged.exc_info[1] is error


def test_an_error_in_the_backlog_is_the_subscribers_own_and_leaves_no_subscription():
    store, seen = MemoryStore(), []
    store.append("a", Event("A"))

    def handler(record):
        seen.append(record.version)
        raise KeyError

    with pytest.raises(KeyError):
        store.subscribe("a", handler)
    store.append("a", Event("B"))
    assert seen == [1]


def test_an_interrupt_reaches_the_writer_after_the_other_subscribers_are_served():
    store, seen = MemoryStore(), []
    store.subscribe("a", fail_at(1, KeyboardInterrupt()))
    store.subscribe("b", seen.append)
    with pytest.raises(KeyboardInterrupt):
        store.commit(Write("a", Event("A")), Write("b", Event("B")))
    assert [record.kind for record in seen] == ["B"]


def test_a_read_that_fails_after_a_commit_is_tried_again_with_no_further_commit():
    class Flaky(MemoryStore):
        failures = 0

        def select(self, *arguments):
            if self.failures:
                self.failures -= 1
                raise Unavailable
            return super().select(*arguments)

    delivered = threading.Event()
    with Flaky() as store:
        subscription = store.subscribe("a", lambda record: delivered.set())
        store.failures = 2
        assert store.append("a", Event("A")) == 1
        assert delivered.wait(WAIT)
        assert subscription.error is None


def test_a_stores_own_commits_are_delivered_before_they_return_however_it_polls():
    class Eager(MemoryStore):
        poll_seconds = 1e-6

    seen = []
    with Eager() as store:
        store.subscribe("a", lambda record: threading.Event().wait(1e-4) or seen.append(record))
        for _ in range(300):
            assert store.append("a", Event("A")) == len(seen)


def test_a_handler_that_exits_in_the_polling_thread_does_not_stop_the_others(tmp_path, caplog):
    delivered = threading.Event()
    with SqliteStore(tmp_path / "a.db") as reader, SqliteStore(tmp_path / "a.db") as writer:
        failing = reader.subscribe("a", fail_at(1, SystemExit()))
        reader.subscribe("a", lambda record: delivered.set())
        writer.append("a", Event("A"))
        assert delivered.wait(WAIT)
    assert isinstance(failing.error, SystemExit)
    assert "after=0" in caplog.text


@pytest.mark.parametrize("end", [lambda store, feed: store.close(), lambda store, feed: feed.cancel()])
def test_the_polling_thread_lives_only_while_there_are_subscriptions(tmp_path, end):
    before = pollers()
    with SqliteStore(tmp_path / "a.db") as store:
        assert pollers() <= before
        feed = store.subscribe("a", print)
        (poller,) = pollers() - before
        end(store, feed)
        poller.join(WAIT)
        assert not poller.is_alive()


def test_a_handler_in_the_polling_thread_may_close_its_store(tmp_path):
    closed = threading.Event()
    with SqliteStore(tmp_path / "a.db") as reader, SqliteStore(tmp_path / "a.db") as writer:
        feed = reader.subscribe("a", lambda record: (reader.close(), closed.set()))
        writer.append("a", Event("A"))
        assert closed.wait(WAIT)
    assert feed.error is None


def test_append_goes_through_a_subclasses_commit():
    class Audited(MemoryStore):
        def commit(self, *writes):
            audit.extend(writes)
            return super().commit(*writes)

    audit = []
    assert Audited().append("a", Event("A"), Event("B"), expected_version=0, token=3) == 2
    assert audit == [Write("a", Event("A"), Event("B"), expected_version=0, token=3)]


@pytest.mark.parametrize("arguments", [("a", None), ("", print), (None, print)])
def test_a_bad_subscription_is_refused_at_the_call(arguments):
    with pytest.raises(InvalidData):
        MemoryStore().subscribe(*arguments)
