"""The Flask webhook handler, driven from Python, with its own database under the world."""

import httpx
from webhooks_app import LAST_TO_ARRIVE_WINS, NEWEST_WINS, SCHEMA, create_app

import elsewhen as ew


def webhook(record):
    return httpx.Request("POST", "/webhooks", json={"id": record.id, "type": record.kind, "data": record.payload})


def subject_for(upsert):
    def build(world):
        return create_app(ew.sql(world, ew.fresh_database(world, SCHEMA)), upsert)

    service = ew.Service(
        build,
        routes={"subscription.created": webhook, "subscription.updated": webhook},
        decision="GET /subscriptions/{name}",
    )

    def subject(world):
        billing = service.start(world, "billing", streams=["provider"])
        for kind, status, version in [("created", "incomplete", 1), ("updated", "active", 2)]:
            change = {"id": "sub-1", "status": status, "version": version}
            world.store.append("provider", ew.Event(f"subscription.{kind}", change, id=kind))
            world.sleep(1)
        world.run(30)
        world.settle(30)
        billing.decide("sub-1")

    return subject


last_to_arrive_wins = subject_for(LAST_TO_ARRIVE_WINS)
newest_wins = subject_for(NEWEST_WINS)
