"""Unmodified HTTP clients against unmodified servers and served origins."""

import time

import pytest
import requests

import elsewhen as ew
from tests.net import parties

pairs = pytest.mark.parametrize(
    ("client", "server", "scheme"),
    [
        (client, server, scheme)
        for client in parties.CLIENTS
        for server in parties.SERVERS
        for scheme in ("http", "https")
    ],
    ids=lambda each: getattr(each, "__name__", each),
)


def shop(client, server, scheme, body=b"42"):
    """The client never retries, so each error that a fault causes must restart it."""
    is_served = server in (parties.wsgi_app, parties.asgi_app)
    authority = None if is_served else parties.certificates()[0]

    def subject(world):
        world.set_date("2026-03-01")
        net, charged, answers = ew.network(world), {}, []
        if is_served:
            net.serve(f"{scheme}://api:8000", server(charged.setdefault))
        else:
            world.spawn("api", server, charged.setdefault, scheme == "https")
        world.spawn("client", lambda: answers.append(client(f"{scheme}://api:8000/charges", "k", body, authority)))
        world.run(6)
        world.settle(7)
        assert answers == [body]
        assert charged == {"k": body}

    return subject


@pairs
def test_megabytes_go_there_and_back_the_same_way_each_time(client, server, scheme):
    subject = shop(client, server, scheme, bytes(range(256)) * 12_000)
    first, second = ew.replay(subject, []), ew.replay(subject, [])
    assert first.ok, ew.explain(first)
    assert first.digest == second.digest
    sent = [record.payload["message"] for record in first.store.read("$network") if record.kind == "sent"]
    assert sent[0] == "POST /charges"
    assert not [note for note in first.notes if "passes no fault point" in note]


@pytest.mark.parametrize(
    ("client", "server", "scheme"),
    [
        (client, parties.SERVERS[(at + turn) % 5], scheme)
        for at, client in enumerate(parties.CLIENTS)
        for turn, scheme in enumerate(["http", "https"])
    ],
    ids=lambda each: getattr(each, "__name__", each),
)
def test_whatever_a_library_calls_a_faults_error_it_restarts_the_process(client, server, scheme):
    report = ew.explore(shop(client, server, scheme), budget=40)
    assert report.ok, ew.explain(report)


def paying(*, with_key):
    def subject(world):
        world.set_date("2026-03-01")
        charges = []

        def charge(key, body):
            if not key or key not in charges:
                charges.append(key)
            return b"charged"

        def pay():
            while True:
                try:
                    headers = {"key": "order-1" * with_key}
                    return requests.post("https://api.pay.example/charges", "42", headers=headers, timeout=5)
                except requests.RequestException:
                    time.sleep(1)

        ew.network(world).serve("https://api.pay.example", parties.wsgi_app(charge))
        world.spawn("shop", pay)
        world.run(30)
        world.settle(60)
        assert len(charges) == 1

    return subject


def test_a_retried_post_is_found_to_charge_twice():
    report = ew.explore(paying(with_key=False), faults=["lost_ack"])
    (failure,) = report.failures
    assert failure.draws == (
        ew.FaultDraw("lost_ack", process="shop", op="send", target="api.pay.example", event="POST /charges"),
    )
    story = ew.explain(report)
    assert "shop loses its connection after sending POST /charges to api.pay.example, before the answer comes" in story
    assert "answers POST /charges with 200 charged again" in story
    assert {len(each.draws) for each in ew.explore(paying(with_key=False)).failures} == {1}


def test_with_an_idempotency_key_it_passes_a_thousand_worlds():
    report = ew.explore(paying(with_key=True))
    assert (report.outcome, report.worlds, report.notes) == ("PASS", 1000, ())
    assert {"partition", "split"} <= set(report.bounds.kinds)
