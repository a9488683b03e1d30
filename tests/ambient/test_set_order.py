import collections
import copy
import ctypes
import dataclasses
import datetime as dt
import enum
import functools
import gc
import operator
import os
import pickle
import pprint
import re
import subprocess
import sys
import threading
import traceback
import uuid
import weakref
from decimal import Decimal
from fractions import Fraction
from pathlib import Path, PurePosixPath

import attrs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import elsewhen as ew
from elsewhen.world.ambient.sets import order as set_order
from elsewhen.world.ambient.sets import walks as set_walks
from elsewhen.world.core.kernel import here, real_world
from elsewhen.world.replay import replay_with
from elsewhen.world.runner import session
from elsewhen.world.setup import set_up

NAMES = ["ann", "bob", "cy", "dee", "eve", "flo", "gus", "hal"]


def in_world(action, seed=0, variant=0):
    """Return what an action gave, and the kernel of the world in which it ran."""
    seen = []
    setup = set_up(lambda world: seen.extend((action(), here.kernel)), seed=seed)
    with session():
        run = replay_with(attrs.evolve(setup, set_order=variant), [])
    if run.error is not None:
        raise run.error
    return seen


def inside(action, seed=0, variant=0):
    return in_world(action, seed, variant)[0]


class Early(set):
    pass


class EarlyList(list):
    pass


def extended(items, into=list):
    out = into()
    out.extend(items)
    return out


def added(items, into=list):
    out = into()
    out += items
    return out


def drained(items):
    items = set(items)
    return [items.pop() for _ in range(len(items))]


def starred_in_a_tangle(items):
    def generator(cell):
        for _ in range(1):
            try:
                raise KeyError
            except KeyError:
                with memoryview(b""):
                    yield (lambda: cell), [[0, *(items if cell else ())][1:] for cell in (1,)][0]  # noqa: B023, RUF015

    return next(generator(1))[1]


def unpacked(items):
    first, *rest = items
    return [first, *rest]


def words(text):
    return re.findall(r"'(\w+)'", text)


WAYS = {
    "for": lambda s: [x for x in s],  # noqa: C416
    "list": list,
    "mapped list": lambda s: next(map(list, [s])),
    "list subclass": EarlyList,
    "tuple": tuple,
    "extend": extended,
    "extend a subclass": lambda s: extended(s, EarlyList),
    "+=": added,
    "+= on a subclass": lambda s: added(s, EarlyList),
    "iconcat": lambda s: operator.iconcat([], s),
    "star": lambda s: [*s],
    "star in a tuple": lambda s: (*s,),
    "star of a temporary": lambda s: [*set(s)],
    "star in a call": lambda s: (lambda *args: args[1:])(0, *s),
    "star in a tangle": starred_in_a_tangle,
    "unpack": unpacked,
    "sorted with ties": functools.partial(sorted, key=bool),
    "fromkeys": lambda s: dict.fromkeys(s),
    "fromkeys of a subclass": lambda s: collections.defaultdict.fromkeys(s, 1),
    "join": lambda s: " ".join(s).split(),
    "deque": collections.deque,
    "pop": drained,
    "repr": lambda s: words(repr(s)),
    "format": lambda s: words(f"{[s]}"),
    "reduce": lambda s: s.__reduce__()[1][0],
    "pickled iterator": lambda s: pickle.loads(pickle.dumps(iter(s))),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("kind", [set, frozenset, Early])
def test_every_way_of_looking_sees_the_worlds_order(way, kind):
    def look():
        return {tuple(WAYS[way](kind(NAMES))) for _ in range(100)}  # often enough to be specialised

    look()
    assert inside(look) == {tuple(NAMES)}
    found, kernel = in_world(look, variant=1)
    assert found == {tuple(reversed(NAMES))}
    assert kernel.trace.set_sites
    assert not kernel.trace.sightings


def test_stars_are_ordered_under_a_tracer_and_in_a_generator_begun_earlier():
    def generator():
        while True:
            yield [*set(NAMES)]

    def tracer(frame, event, argument):
        return tracer

    begun, earlier = generator(), sys.gettrace()
    next(begun)
    sys.settrace(tracer)
    try:
        assert inside(lambda: (next(begun), starred_in_a_tangle(set(NAMES)))) == (NAMES, NAMES)
    finally:
        sys.settrace(earlier)


def test_a_starred_set_is_neither_leaked_nor_freed():
    items = set(NAMES)

    def count():
        before = sys.getrefcount(items), sys.getrefcount(NAMES[0])
        for _ in range(100):
            assert [*items] == [*set(items)]
        return before == (sys.getrefcount(items), sys.getrefcount(NAMES[0]))

    assert inside(count)


def test_seeds_and_variants_shuffle_and_variant_one_is_the_reverse():
    def order(seed, variant):
        return tuple(inside(lambda: list(set(NAMES)), seed, variant))

    assert len({order(seed, variant) for seed in (0, 1, -5) for variant in range(8)}) == 24
    assert order(7, 1) == order(7, 0)[::-1]


@dataclasses.dataclass(frozen=True)
class Frozen:
    value: object
    extra: object = dataclasses.field(default=None, compare=False)


@attrs.frozen
class Attrs:
    value: object


@attrs.frozen(cache_hash=True)
class CachedAttrs:
    value: object


class Plain:
    def __init__(self, value):
        self.value = value

    def __repr__(self):
        raise AssertionError("repr was called")

    def method(self):
        pass


class Slotted:
    __slots__ = ("value",)

    def __init__(self, value):
        self.value = value


class Cached(Plain):
    def __init__(self, value):
        self._hash, self.value = hash(value), value

    def __hash__(self):
        return self._hash

    def __eq__(self, other):
        return self.value == other.value


class ById(Plain):
    def __hash__(self):
        return hash(id(self))


class Numbered(Plain):
    def __hash__(self):
        return self.value


Name = enum.Enum("Name", NAMES)
KEPT = {name: Plain(name) for name in NAMES}
VARYING = {
    "str": str,
    "bytes": str.encode,
    "enum": Name.__getitem__,
    "path": PurePosixPath,
    "date": lambda name: dt.date(2020, 1, ord(name[0]) - 96),
    "datetime": lambda name: dt.datetime(2020, 1, 1, 0, 0, 0, ord(name[0])),
    "time": lambda name: dt.time(0, 0, 0, ord(name[0])),
    "with None": lambda name: (None, ord(name[0])),
    "tuple": lambda name: (1, name),
    "frozenset": lambda name: frozenset({name, "zz", 3}),
    "dataclass": Frozen,
    "attrs": Attrs,
    "attrs of numbers": lambda name: Attrs(ord(name[0])),
    "attrs with a cache": CachedAttrs,
    "object": Plain,
    "nested object": lambda name: Plain(Plain([name])),
    "object in a dataclass": lambda name: Frozen(Plain(name)),
    "object in a tuple": lambda name: (Plain(name), 1),
    "slots": Slotted,
    "cached hash": Cached,
    "hash of id": ById,
    "method": lambda name: Plain(name).method,
    "closure": lambda name: lambda: name,
    "partial": lambda name: functools.partial(print, name),
    "class": lambda name: type(name, (), {}),
    "pattern": re.compile,
    "weak reference": lambda name: weakref.ref(KEPT[name]),
}


def ranks(make):
    items = [make(name) for name in NAMES]
    places = {id(item): place for place, item in enumerate(items)}
    return [places[id(item)] for item in set(items)]


@pytest.mark.parametrize("kind", VARYING)
def test_what_varies_is_sorted_in_the_first_world(kind):
    assert inside(lambda: ranks(VARYING[kind])) == list(range(8))
    assert inside(lambda: ranks(VARYING[kind]), variant=1) == list(range(8))[::-1]


@pytest.mark.parametrize(
    "make",
    [
        *(int, float, complex, Decimal, Frozen, Numbered, dt.timedelta),
        lambda n: Fraction(n, 7),
        lambda n: uuid.UUID(int=n << 70),
        lambda n: (n, Frozen((2**40 + n, 0.5)), frozenset({n})),
        lambda n: dt.datetime.fromtimestamp(n, dt.UTC),
    ],
)
@pytest.mark.parametrize("size", [9, 90])
def test_an_order_that_never_varies_is_kept(make, size):
    items = {make(n * 37 % 1000) for n in range(size)}

    def look():
        return [list(map(id, way(items))) for way in (list, tuple, drained)]

    found, kernel = in_world(look, seed=3, variant=1)
    assert found == look()
    assert not kernel.trace.set_sites


def everything():
    mixed = {None, 1, 2.5, "a", b"a", ("a", 1), (1, "a"), Name.ann, float("nan"), Decimal(7), Frozen("a")}
    found = [ranks(make) for make in VARYING.values()]
    found += [list(way(set(NAMES))) for way in WAYS.values()]
    todo, done = {f"n{n}" for n in range(200)}, []
    while todo:
        done.append(todo.pop() if len(done) % 3 else next(iter(todo)))
        todo.discard(done[-1])
        todo.update([done[-1] + "x"] * (len(done[-1]) < 5))
    return [found, repr(mixed), done]


def test_a_world_is_the_same_under_any_hash_seed():
    script = f"from {__spec__.name} import *; print([inside(everything, *at) for at in ((0, 0), (0, 4), (9, 1))])"
    path = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed, "PYTHONPATH": path}, text=True
        )
        for seed in "123"
    }
    assert outputs == {f"{[inside(everything, *at) for at in ((0, 0), (0, 4), (9, 1))]}\n"}


def notifying(world):
    sent = []
    send = world.effect("send", sent.append, key=str)
    world.spawn("w", lambda: [send(name) for name in set(NAMES)])
    world.run()
    assert sent.count("ann") == 1 or sent.count("dee") == 1


def test_workers_agree_with_a_serial_search(monkeypatch):
    monkeypatch.setenv("PYTHONHASHSEED", "random")
    serial, parallel = (ew.explore(notifying, budget=60, workers=workers) for workers in (1, 2))
    assert serial.failures
    assert [(f.seed, f.draws) for f in serial.failures] == [(f.seed, f.draws) for f in parallel.failures]
    assert serial.worlds == parallel.worlds


STEPS = st.lists(st.tuples(st.sampled_from(["add", "discard", "swap", "pop", "first", "all"]), st.integers(0, 80)))


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(size=st.sampled_from([3, 31, 34, 70]), steps=STEPS, seed=st.integers(0, 2))
def test_a_set_gives_what_it_really_holds_in_a_steady_order(size, steps, seed):
    def play():
        items = {Frozen(str(n)) for n in range(size)}
        for step, n in [*steps * 3, ("all", 0)]:
            with real_world():
                held = set(map(id, items))
            if step in ("discard", "swap"):
                items.discard(Frozen(str(n)))
            if step in ("add", "swap"):
                items.add(Frozen(str(n)))
            if step == "pop" and items:
                popped = items.pop()
                assert id(popped) in held and popped not in items and len(items) == len(held) - 1
            if step == "first" and items:
                assert id(next(iter(items))) in held
            if step == "all" and items:
                first, order = next(iter(items)), list(map(id, items))
                assert sorted(order) == sorted(held)
                assert order[0] == id(first) and order == list(map(id, list(items)))

    inside(play, seed)


def outcome(action):
    try:
        return action()
    except Exception as error:
        return type(error), str(error), [frame.filename for frame in traceback.extract_tb(error.__traceback__)]


def changed_midway(taken, change):
    items = set(NAMES)
    iterator = iter(items)
    for _ in range(taken):
        next(iterator, None)
    found = [operator.length_hint(iterator)]
    change(items)
    found += [operator.length_hint(iterator), outcome(lambda: bool(next(iterator)))]
    items.clear()
    items.update(NAMES)
    return found, outcome(lambda: bool(next(iterator)))[:2]


class Loop:
    def __init__(self, name, items):
        self.name, self.items = name, items

    def __repr__(self):
        return repr(self.items)


def looped(kind):
    items = kind()
    items.update([Loop("a", items), Loop("b", items)])
    return repr(items)


def with_broken_hashes():
    items = {Numbered(2**40 + n) for n in range(3)} | {"a"}
    for item in items - {"a"}:
        item.value = None
    return len(list(items)), len([items.pop() for _ in range(4)])


@pytest.mark.parametrize(
    "action",
    [
        *(functools.partial(changed_midway, n, change) for n in (0, 3, 8) for change in (set.pop, set.clear)),
        lambda: set().pop(),
        lambda: set.pop(frozenset(NAMES)),
        lambda: list(5),
        lambda: list(1 / 0 for _ in "a"),  # noqa: C400
        lambda: hash([]),
        lambda: sorted(),
        lambda: sorted(set(NAMES), reverse=True),
        lambda: dict.fromkeys(),
        lambda: added(None),
        lambda: looped(set),
        lambda: looped(Early),
        lambda: (repr(set()), repr(frozenset("a")), repr(Early("a"))),
        lambda: pprint.pformat(set(NAMES), width=10),
        lambda: (copy.deepcopy(Early(NAMES)), pickle.loads(pickle.dumps(frozenset(NAMES), 2))),
        lambda: pickle.loads(pickle.dumps((set.pop, sorted, hash, list.extend))),
        lambda: pickle.loads(pickle.dumps(dict.fromkeys))("a"),
        lambda: (set.pop.__name__, repr(set.__iter__), dict.fromkeys.__name__),
        with_broken_hashes,
    ],
)
def test_all_else_is_as_with_real_sets(action):
    found, real = inside(lambda: outcome(action)), outcome(action)
    assert found == real


def test_an_element_that_left_during_a_loop_is_not_given():
    def swap():
        items = set(NAMES)
        iterator = iter(items)
        items.remove("bob")
        items.add("zed")
        return list(iterator)

    assert inside(swap) == ["ann", *NAMES[2:], "zed"]


def test_changing_attributes_does_not_reorder_a_set_or_keep_its_elements_alive():
    def play():
        items = {Plain(n) for n in range(5)}
        before = list(map(id, items))
        for item in items:
            item.value *= -1
        same, alive = before == list(map(id, items)), weakref.WeakSet(items)
        del items, item
        return same, len(alive)

    assert inside(play) == (True, 0)


class Counted(Plain):
    calls = 0

    def __hash__(self):
        Counted.calls += 1
        return hash(self.value)


@pytest.mark.parametrize("value", [str, int])
@pytest.mark.parametrize("take", [set.pop, lambda items: next(iter(items))])
def test_draining_a_set_that_is_also_fed_takes_linear_work(value, take):
    def work(size):
        Counted.calls, items = 0, {Counted(value(n)) for n in range(size)}
        for n in range(2 * size):
            items.discard(take(items))
            if n % 2:
                items.add(Counted(value(size + n)))
            if not items:
                break
        return Counted.calls

    assert inside(lambda: work(2000)) < 6 * inside(lambda: work(500))


def test_subclasses_made_in_a_session_work_in_it_and_after_it():
    def make():
        class Late(set):
            def __iter__(self):
                return super().__iter__()

        class Later(frozenset):
            pass

        assert list(Late(NAMES)) == list(Later(NAMES)) == NAMES
        return Late, Later

    for kind in inside(make):
        assert list(kind(NAMES)) == list(set(NAMES))
        assert inside(lambda: list(kind(NAMES))) == NAMES  # noqa: B023


def test_everything_is_restored_and_other_threads_see_the_natural_order():
    get_slot = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_int)(("PyType_GetSlot", ctypes.pythonapi))

    def state():
        slots = [get_slot(cls, slot) for cls in (set, frozenset, list, Early, EarlyList) for slot in range(1, 80)]
        tools = [sys.monitoring.get_tool(tool) for tool in range(6)] if sys.version_info >= (3, 12) else []
        return slots, tools, [type(method) for cls in (set, frozenset, list, dict) for method in vars(cls).values()]

    items, seen = set(map(str, range(30))), []
    before, natural = state(), list(items)

    def look_from_a_thread():
        with real_world():
            thread = threading.Thread(target=lambda: seen.extend([list(items), [*items], list(iter(items))]))
            thread.start()
            thread.join()
        gc.collect()
        return state()

    assert inside(look_from_a_thread) != before
    assert seen == [natural] * 3
    assert (state(), list(items)) == (before, natural)


def test_a_sighting_names_the_line():
    def look():
        sorted({"a", "b"}), sorted({("a", 1), ("b", 2)}), list({"a"}), list({1, 2}), hash(5), {Frozen("a")}
        tuple({"a", "b"})

    assert [site.source() for site in in_world(look)[1].trace.set_sites] == ['tuple({"a", "b"})']


def test_sorting_what_has_no_total_order_is_a_sighting():
    assert in_world(lambda: sorted({frozenset("a"), frozenset("b")}))[1].trace.set_sites


def fed_while_drained():
    items = set(range(1000))
    for _ in range(10):
        items.pop()
    items.add("a")
    return list(iter(items))


@pytest.mark.parametrize(
    ("action", "what"),
    [
        (lambda: hash("key") % 4, set_order.HASH),
        (lambda: list({object(), object()}), set_walks.TIED),
        (fed_while_drained, set_walks.MIXED),
        (with_broken_hashes, set_order.BROKEN),
    ],
)
def test_what_still_varies_is_named(action, what):
    run = ew.replay(lambda world: (world.spawn("p", action), world.run()))
    assert any(note.startswith(f"{what.what} at tests/ambient/test_set_order.py") for note in run.notes)


class Helped(Plain):
    def __hash__(self):
        return self.helper()

    def helper(self):
        return hash(tuple(self.value))


class Renamed(Plain):
    __hash__ = lambda self: hash(self.value)  # noqa: E731


def test_no_hash_changes_in_a_world():
    helped, renamed = Helped(frozenset(NAMES)), Renamed("a")
    table = {helped: 1, renamed: 2}
    found, kernel = in_world(lambda: (table[helped], table[renamed]), seed=4)
    assert found == (1, 2)
    assert not kernel.trace.set_sites
    assert inside(lambda: (hash("b"), Cached("b")._hash)) == (hash("b"),) * 2
