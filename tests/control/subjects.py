import re

import elsewhen as ew


def doing(action, *allowed):
    """Return a subject whose one process passes a fault point and then acts."""

    def subject(world):
        if allowed:
            world.allow(*allowed)
        world.spawn("p", lambda: (world.store.read("s"), action()))
        world.run()

    return subject


def offered(message):
    """Return the words that a message offers for `world.allow`."""
    return re.findall(r'world\.allow\("([^"]*)"\)', message)


def search(subject, **keywords):
    return ew.explore(subject, **{"budget": 8} | keywords)
