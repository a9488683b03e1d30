"""A world in memory takes shortcuts that one on any other store does not. Both must give the same journal."""

from hypothesis import given
from hypothesis import strategies as st

import elsewhen as ew
from elsewhen_spi import InvalidData
from elsewhen_spi.canonical import decode, encode

names = st.sampled_from(["a", "b", 'q"\\', "é", "$x", ""])
versions = st.sampled_from([None, 0, 1, 2, -1, True])
operations = st.lists(st.tuples(st.sampled_from(["append", "append", "read"]), names, versions, st.integers(1, 2)))
draws = st.lists(
    st.builds(
        ew.FaultDraw,
        st.sampled_from(["crash_after", "reject", "lost_ack", "pause", "stale", "duplicate", "corrupt"]),
        nth=st.integers(0, 3),
    ),
    max_size=3,
)


class PlainPath(ew.MemoryStore):
    """Not `MemoryStore` itself, so neither the world nor the store takes a shortcut for appends."""


def perform(store, script):
    results = []
    for action, stream, version, count in script:
        try:
            if action == "append":
                results.append(store.append(stream, *[ew.Event('K"', {"n": count})] * count, expected_version=version))
            else:
                results.append([record[:3] + record[4:] for record in store.read(stream, after=version or 0)])
        except (ew.Conflict, ew.Unavailable, InvalidData) as error:
            results.append(repr(error))
    return results


@given(operations, draws)
def test_a_world_is_the_same_with_and_without_shortcuts(script, listed):
    def play(store):
        seen = []

        def subject(world):
            world.spawn('re"ader', lambda: world.store.subscribe('q"\\', seen.append))
            world.spawn('wr"iter', lambda: seen.append(perform(world.store, script)))
            seen.append(perform(world.store, script[:2]))
            world.run()

        run = ew.replay(subject, listed, store=store)
        for record in run.store.read_all():
            assert [encode(decode(text)) for text in record[6:]] == list(record[6:])
        return seen, run.digest

    assert play("memory") == play(PlainPath)


@given(operations)
def test_a_memory_store_is_the_same_with_and_without_shortcuts(script):
    assert perform(ew.MemoryStore(), script) == perform(PlainPath(), script)
