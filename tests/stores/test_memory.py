from hypothesis import given
from hypothesis import strategies as st

from elsewhen_spi import Conflict, Event, Write
from elsewhen_stores import MemoryStore

SMALL = st.none() | st.integers(0, 3)


@given(st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from([None, "x"]), SMALL, SMALL), max_size=10))
def test_the_shortcut_for_one_event_agrees_with_planning(steps):
    def attempt(store, *writes):
        try:
            return list(store.insert(writes, 7))
        except Conflict as conflict:
            return conflict.args

    quick, planned = MemoryStore(), MemoryStore()
    for stream, event_id, expected_version, time_ns in steps:
        write = Write(stream, Event("A", id=event_id), expected_version=expected_version, time_ns=time_ns)
        assert attempt(quick, write) == attempt(planned, write, Write("nothing"))
    assert (quick.read_all(), quick.read("a")) == (planned.read_all(), planned.read("a"))
