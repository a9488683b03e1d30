"""A job reads a replica that lacks the write that caused the job, and takes the post to be deleted."""

import elsewhen as ew
from bench.corpus.bug import Bug

POSTS = range(8)


def timeline(world: ew.World, *, retries: bool) -> None:
    feed: list[int] = []
    push = world.effect("push", feed.append, key=str)

    def web() -> None:
        for post in POSTS:
            world.store.append(f"post-{post}", ew.Event("Published"))
            world.store.append("jobs", ew.Event("Distribute", {"post": post}))
            world.sleep(1)

    def distribute(job: ew.Record) -> None:
        post = job.payload["post"]
        while not world.store.read(f"post-{post}"):
            if not retries:
                return
            world.sleep(1)
        if not world.store.read("mutes"):
            push(post)

    world.spawn("web", web)
    world.spawn("worker", lambda: world.store.subscribe("jobs", distribute))
    world.run()
    assert sorted(feed) == list(POSTS), "every post reaches the feed"


def buggy(world: ew.World) -> None:
    timeline(world, retries=False)


def fixed(world: ew.World) -> None:
    timeline(world, retries=True)


BUG = Bug(
    name="job_outruns_replica",
    buggy=buggy,
    fixed=fixed,
    faults=("stale",),
    draws=(ew.FaultDraw("stale", process="worker", op="read", target="post-0"),),
    fix="Read from the primary, or retry until the write that caused the job is visible.",
    report="mastodon/mastodon#25850",
)
