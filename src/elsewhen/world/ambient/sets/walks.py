"""One world's order for its sets, and iterating and popping in that order."""

from __future__ import annotations

import itertools
import marshal
import operator
import weakref
from collections.abc import Container, Iterator
from hashlib import blake2b
from typing import Any

from elsewhen.world.ambient.sets.keys import Key, Keys, is_dead, natural
from elsewhen.world.compat.set_layout import holds_itself
from elsewhen.world.core.sightings import Sighting
from elsewhen.world.core.trace import Trace

VARIES = "differs between interpreters, so a replay may too"
TIED = Sighting("the order of a set of like objects that hash by address", "order alike", False, problem=VARIES)
MIXED = Sighting("the order of a large set of numbers that gained others", "order mixed", False, problem=VARIES)

_SMALL = 32
"""A set of up to this size is sorted each time. A larger one keeps its order between uses."""
_DEEPEST = 3
_NUMBERS = frozenset({int, bool})
_first = operator.itemgetter(0)


class Order:
    """The order of one set. Sorting it again costs its size in credit, which using it earns."""

    __slots__ = ("credit", "head", "queue", "set", "size", "tied")

    def __init__(self, queue: list[Any] | None, tied: bool, size: int, credit: int) -> None:
        self.queue = queue
        """None if the natural order is the same in every interpreter."""
        self.head = 0
        """Where the queue begins, now that its first elements have left the set."""
        self.tied, self.size, self.credit = tied, size, credit
        self.set: weakref.ref[Any] | None = None


class SetOrder:
    __slots__ = ("_kept", "keys", "seed", "trace", "variant")

    def __init__(self, seed: int, variant: int, trace: Trace) -> None:
        self.seed, self.variant, self.trace = seed, variant, trace
        self.keys = Keys()
        self._kept: dict[int, Order] = {}

    def of(self, items: Any, size: int) -> tuple[Order, bool]:
        """Return a set's order, and whether it was worked out just now."""
        if size <= _SMALL:
            return Order(*self.arrange([*natural(items)]), size, 0), True
        kept, place = self._kept, id(items)
        order = kept.get(place)
        if order is None or order.set is None or order.set() is not items:
            credit = 4 * size
        else:
            order.credit += 2
            changed, order.size = order.size != size, size
            # Only a set that has surely changed may change its order.
            if order.credit < size or not (changed or order.queue is None):
                return order, False
            credit = order.credit - size
        order = kept[place] = Order(*self.arrange([*natural(items)]), size, credit)
        order.set = weakref.ref(items, lambda _: kept.pop(place, None))
        return order, True

    def arrange(self, members: list[Any], *, always: bool = False) -> tuple[list[Any] | None, bool]:
        """Put elements in this world's order, unless theirs never varies. Also say whether any were tied."""
        types = set(map(type, members))
        if types <= _NUMBERS and not always:
            return None, False
        shuffled, tied = self.seed != 0 or self.variant > 1, False
        labels: list[Any] = members
        if types == {str}:
            members.sort()
        else:
            keys = self.keys
            outer, keys.varies = keys.varies, False
            keyed = [(keys.of(member), member) for member in members]
            varies, keys.varies = keys.varies, outer
            if not varies and not always:
                return None, False
            members, labels = [], []
            for key, group in _groups(keyed):
                if len(group) > 1:
                    tied |= self._tell_apart(group, 1)
                # Attributes decide only the rank, so a counter or a port among them does not stir the shuffle.
                labels += [(key, rank) for rank in range(len(group))]
                members += group
        if shuffled:
            salt = f"{self.seed}/{self.variant if self.variant > 1 else 0}/".encode()
            weights = [blake2b(salt + marshal.dumps(label, 2), digest_size=8).digest() for label in labels]
            members = [member for _, member in sorted(zip(weights, members, strict=True), key=_first)]
        if self.variant == 1:
            members.reverse()
        return members, tied

    def _tell_apart(self, members: list[Any], depth: int) -> bool:
        """Sort elements that share a key, looking no deeper than is needed. Return whether a tie is left."""
        if depth > _DEEPEST:
            return not all(map(is_dead, members))
        groups, tied = _groups([(self.keys.detail(member, depth), member) for member in members]), False
        members.clear()
        for _, group in groups:
            if len(group) > 1:
                tied |= self._tell_apart(group, depth + 1)
            members += group
        return tied

    def check_natural(self, order: Order, item: object) -> None:
        """An order that was found natural a while ago is trusted, but each element that it gives is looked at."""
        if type(item) is not int and self.keys.hash_varies(item):
            order.set = None
            self.trace.see(MIXED)

    def pop(self, items: set[Any], order: Order, fresh: bool) -> Any:
        """Remove and return the first element. Raise LookupError if none can be found by its hash any more."""
        for _ in range(2):
            queue = order.queue or []
            while order.head < len(queue):
                item, queue[order.head] = queue[order.head], _GONE
                order.head += 1
                if _holds(items, item, fresh):
                    set.discard(items, item)
                    return item
            order.queue, order.head, fresh = self.rest(items, []), 0, True
        raise LookupError

    def rest(self, items: Any, given: list[Any]) -> list[Any]:
        """Return in order the elements that a queue has missed."""
        known = set(map(id, given))
        queue, tied = self.arrange([item for item in [*natural(items)] if id(item) not in known], always=True)
        if tied and self.trace.own_sets_from is not None:
            self.trace.see(TIED)
        return queue or []


_GONE: Any = object()


def _groups(keyed: list[tuple[Key, Any]]) -> list[tuple[Key, list[Any]]]:
    keyed.sort(key=_first)
    return [(key, [member for _, member in group]) for key, group in itertools.groupby(keyed, _first)]


def _holds(items: set[Any], item: object, fresh: bool) -> bool:
    if not issubclass(type(items), set):
        return True  # it is frozen
    try:
        return set.__contains__(items, item) and (fresh or holds_itself(items, item, hash(item)))
    except Exception:  # its hash has broken since it went in
        return False


class Walk:
    """An iterator over a set. A real one goes along with it, to say when the set has changed size."""

    __slots__ = ("_astray", "_fresh", "_given", "_items", "_order", "_orders", "_place", "_queue", "_real")

    def __init__(self, orders: SetOrder, items: Any, order: Order, fresh: bool) -> None:
        self._orders, self._items, self._order, self._fresh = orders, items, order, fresh
        self._queue, self._place = order.queue, order.head
        self._astray: Container[int] = ()
        """The ids of elements that the set holds but can no longer find by their hashes."""
        self._given: list[Any] = []
        self._real = natural(items)

    def __iter__(self) -> Walk:
        return self

    def __next__(self) -> Any:
        try:
            if self._queue is None:
                item = next(self._real)
                if not self._fresh:
                    self._orders.check_natural(self._order, item)
            else:
                item = self._next_in_queue(self._queue)
        except StopIteration:
            self._items, self._queue, self._given, self._real = None, None, [], iter(())
            raise
        except RuntimeError as error:
            error.__traceback__ = None  # the set's error, and none of ours
            raise
        self._order.credit += 1
        return item

    def _next_in_queue(self, queue: list[Any]) -> Any:
        left, order = self.__length_hint__(), self._order
        if not left:
            if not operator.length_hint(self._real):
                next(self._real)  # it raises if the size has changed
            raise StopIteration
        while True:
            if self._place == len(queue):
                rest = self._orders.rest(self._items, self._given)
                if not rest:
                    raise StopIteration
                queue = self._queue = order.queue = self._given + rest
                self._place, order.head = len(self._given), 0
                self._astray = {id(item) for item in rest if not _holds(self._items, item, fresh=False)}
            item = queue[self._place]
            self._place += 1
            if _holds(self._items, item, self._fresh) or id(item) in self._astray:
                self._given.append(item)
                return item
            if queue is order.queue and self._place == order.head + 1:
                order.head += 1

    def __length_hint__(self) -> int:
        left = operator.length_hint(self._real)
        return left if self._queue is None else max(left - len(self._given), 0)

    def __reduce__(self) -> tuple[Any, tuple[list[Any]]]:
        twin = object.__new__(Walk)
        for name in self.__slots__:
            setattr(twin, name, getattr(self, name))
        if self._queue is None:
            return self._real.__reduce__()  # type: ignore[no-any-return]
        twin._given = self._given.copy()
        return iter, ([*twin],)


def walk(orders: SetOrder, items: Any, order: Order, fresh: bool) -> Iterator[Any]:
    if order.queue is None and order.set is None:
        return natural(items)  # type: ignore[no-any-return]
    return Walk(orders, items, order, fresh)
