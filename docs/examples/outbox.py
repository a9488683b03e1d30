"""A transactional outbox on SQLAlchemy: two workers claim messages, publish them and mark them sent."""

import time
from functools import partial

from sqlalchemy import Column, Float, Integer, MetaData, String, Table, create_engine, insert, or_, select, update

import elsewhen as ew

LEASE_SECONDS = 5

metadata = MetaData()
outbox = Table(
    "outbox",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("state", String, default="waiting"),
    Column("claimed_at", Float),
)


def claim(engine, is_free):
    """Take the oldest free message, in one statement, so that no other worker can take it too."""
    oldest = select(outbox.c.id).where(is_free).order_by(outbox.c.id).limit(1).scalar_subquery()
    claiming = update(outbox).where(outbox.c.id == oldest).values(state="claimed", claimed_at=time.time())
    with engine.begin() as connection:
        return connection.scalar(claiming.returning(outbox.c.id))


def mark(engine, message, state):
    with engine.begin() as connection:
        connection.execute(update(outbox).where(outbox.c.id == message, outbox.c.state != "sent").values(state=state))


def has_unsent(engine):
    with engine.connect() as connection:
        return connection.scalar(select(outbox.c.id).where(outbox.c.state != "sent").limit(1)) is not None


def relay_with_leases(engine, publish):
    """Correct: a claim runs out, so whatever a dead worker held is taken up again."""
    while has_unsent(engine):
        expired = (outbox.c.state == "claimed") & (outbox.c.claimed_at < time.time() - LEASE_SECONDS)
        message = claim(engine, or_(outbox.c.state == "waiting", expired))
        if message is None:
            time.sleep(LEASE_SECONDS)
            continue
        publish(message)
        mark(engine, message, "sent")


def relay_with_finally(engine, publish):
    """Wrong: only `finally` gives a claim back, and a killed process runs no `finally`."""
    while (message := claim(engine, outbox.c.state == "waiting")) is not None:
        state = "waiting"
        try:
            publish(message)
            state = "sent"
        finally:
            mark(engine, message, state)


def two_workers(relay, world):
    engine = ew.sql(world, create_engine(f"sqlite:///{ew.fresh_database(world)}"))
    metadata.create_all(engine)
    with engine.begin() as connection:
        connection.execute(insert(outbox), [{"id": message} for message in range(4)])

    published = set()  # the broker drops repeats
    publish = world.effect("publish", published.add, key=str, idempotent=True)
    for name in ("worker-1", "worker-2"):
        world.spawn(name, relay, engine, publish)
    world.run(30)
    world.settle(30)
    assert published == {0, 1, 2, 3}


with_leases = partial(two_workers, relay_with_leases)
with_finally = partial(two_workers, relay_with_finally)

if __name__ == "__main__":
    print(ew.explore(with_leases, budget=1000))
    print(ew.explore(with_finally, max_failures=1))
