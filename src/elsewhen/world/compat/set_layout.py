"""What ordering sets needs to know of CPython's layout: descriptors, type slots, a set's table and a frame's stack.

See ADR 17.
"""

from __future__ import annotations

import ctypes
import dis
import itertools
import sys
from collections.abc import Callable, Iterator
from types import ClassMethodDescriptorType, CodeType, FrameType, MethodType, WrapperDescriptorType
from typing import Any

from elsewhen.world.compat.cpython import keep_for_good
from elsewhen.world.compat.patching import Patch, Undo

LISTS_READ_THE_TABLE = sys.version_info >= (3, 13)
"""Whether making or extending a list goes round a set's `__iter__`."""

_WORD = ctypes.sizeof(ctypes.c_void_p)
_HEAD = object.__basicsize__
_word_at = ctypes.c_size_t.from_address
_Object, _Address = ctypes.py_object, ctypes.c_void_p
_let_go = ctypes.PYFUNCTYPE(None, _Address)(("Py_DecRef", ctypes.pythonapi))
_lookup = ctypes.PYFUNCTYPE(_Address, _Object, _Object)(("_PyType_Lookup", ctypes.pythonapi))


def _field(owner: object, index: int) -> ctypes.c_size_t:
    return _word_at(id(owner) + _HEAD + index * _WORD)


# Methods and slots

_TP_REPR, _TP_AS_NUMBER, _TP_AS_SEQUENCE, _TP_FLAGS, _TP_ITER, _TP_INIT, _TP_VECTORCALL = 9, 10, 11, 19, 25, 35, 48
_METHOD_DESCRIPTOR = 1 << 17
# A slot is a field of the type, or an entry in the table that a field points to.
_SLOTS: dict[str, list[tuple[int, int | None]]] = {
    "__iter__": [(_TP_ITER, None)],
    "__repr__": [(_TP_REPR, None)],
    "__init__": [(_TP_INIT, None)],
    "__iadd__": [(_TP_AS_NUMBER, 19), (_TP_AS_SEQUENCE, 8)],  # nb_inplace_add, sq_inplace_concat
}


def original(cls: type, name: str) -> Any:
    """Return a copy of a builtin type's method, which `diverted` leaves as it is."""
    method = vars(cls)[name]
    if isinstance(method, WrapperDescriptorType):
        maker, parts = "PyDescr_NewWrapper", [_field(method, 3).value, _field(method, 4).value]  # d_base, d_wrapped
    else:
        maker = "PyDescr_NewClassMethod" if isinstance(method, ClassMethodDescriptorType) else "PyDescr_NewMethod"
        parts = [_field(method, 3).value]  # d_method
    return ctypes.PYFUNCTYPE(_Object, _Object, *[_Address] * len(parts))((maker, ctypes.pythonapi))(cls, *parts)


def diverted(cls: type, name: str, wrap: Callable[[Any], Callable[..., Any]]) -> Patch:
    """Make a builtin type's method, and the slots that stand for it, call `wrap(original)`.

    The method object stays in the type's dict and changes its class. Replacing it would spend the type's version tags,
    and a type that has none left is slow for good.
    """
    method, real = vars(cls)[name], original(cls, name)
    kind = _field(method, -1)  # ob_type
    before, after = kind.value, id(_diversion(real, wrap(real)))
    slots = _SLOTS.get(name, [])
    direct = _field(method, 4).value if slots else 0
    by_name = _slots_of(type("Model", (), {name: lambda self: None}), slots[:1])[0].value if slots else 0

    def repoint(old: int, new: int) -> None:
        for member in _family(cls) if slots else ():
            if _lookup(member, name) == id(method):
                for slot in _slots_of(member, slots):
                    if slot.value == old:
                        slot.value = new

    def undo() -> None:
        kind.value = before
        repoint(by_name, direct)

    def apply() -> Undo:
        kind.value = after
        repoint(direct, by_name)
        return undo

    return apply


def _diversion(real: Any, stand_in: Callable[..., Any]) -> type:
    of_class = isinstance(real, ClassMethodDescriptorType)

    def bind(self: Any, instance: object, owner: type | None = None) -> Any:
        if of_class:
            return MethodType(self, owner or type(instance))
        return self if instance is None else MethodType(self, instance)

    members = {
        "__slots__": ("_owner",),  # it lies over d_type, and gives the class the collector's header
        "__call__": staticmethod(stand_in),
        "__get__": bind,
        "__getattr__": lambda self, name: getattr(real, name),
        "__repr__": lambda self: repr(real),
        "__reduce__": lambda self: real.__reduce__(),
        "__class__": type(real),
        "__doc__": real.__doc__,
    }
    diversion = type(type(real).__name__, (), members)
    if not of_class:
        _field(diversion, _TP_FLAGS).value |= _METHOD_DESCRIPTOR
    keep_for_good(diversion)  # the reference that its one instance would own
    keep_for_good(diversion)
    return diversion


def _slots_of(cls: type, slots: list[tuple[int, int | None]]) -> list[ctypes.c_size_t]:
    fields = [(_field(cls, index), entry) for index, entry in slots]
    return [at if entry is None else _word_at(at.value + entry * _WORD) for at, entry in fields if at.value]


def _family(cls: type) -> Iterator[type]:
    yield cls
    subclasses: list[type] = type.__subclasses__(cls)
    for subclass in subclasses:
        yield from _family(subclass)


def calls_init(cls: type) -> Patch:
    """Close the shortcut by which calling a builtin type goes round its `__init__`."""
    slot = _field(cls, _TP_VECTORCALL)
    shortcut = slot.value

    def apply() -> Undo:
        slot.value = 0
        return lambda: setattr(slot, "value", shortcut)

    return apply


# A set's table

_LINEAR_PROBES, _PERTURB_SHIFT, _ROUNDS = 10, 5, 64


_iterate = original(set, "__iter__")


def holds_itself(items: set[Any], item: object, hashed: int) -> bool:
    """Whether a set that contains `item` holds that very object, and not one equal to it."""
    mask, perturb = _field(items, 2).value, hashed % 2 ** (8 * _WORD)
    start = perturb & mask
    for _ in range(_ROUNDS):
        cursor = _iterate(items)
        _field(cursor, 2).value = start  # si_pos; the iterator checks its own bounds
        for found in itertools.islice(cursor, _LINEAR_PROBES):
            if found is item:
                return True
        perturb >>= _PERTURB_SHIFT
        start = (start * 5 + 1 + perturb) & mask
    return False


# A frame's stack


def top_of_stack(frame: FrameType, depth: int) -> ctypes.c_size_t:
    """Return the slot of an instruction's last operand, from a `sys.monitoring` callback on that instruction."""
    data = _field(frame, 1).value  # f_frame
    if sys.version_info >= (3, 14):
        return _word_at(_word_at(data + 8 * _WORD).value - _WORD)  # stackpointer
    return _word_at(data + (9 + depth - 1) * _WORD)  # localsplus


def depths(code: CodeType, opcode: int) -> dict[int, int]:
    """Return the offsets of one kind of instruction, each with how many slots of its frame are then in use."""
    if sys.version_info >= (3, 14):  # the frame itself says
        return {2 * index: 0 for index, found in enumerate(code.co_code[::2]) if found == opcode}
    bytecode: Any = dis.Bytecode(code)
    steps = list(bytecode)
    places = {step.offset: place for place, step in enumerate(steps)}
    todo = [(0, 0), *((places[entry.target], entry.depth + 1 + entry.lasti) for entry in bytecode.exception_entries)]
    known: dict[int, int] = {}
    while todo:
        place, depth = todo.pop()
        if place not in known:
            known[place], step = depth, steps[place]
            if step.opcode in dis.hasjrel:
                todo.append((places[step.argval], depth + dis.stack_effect(step.opcode, step.arg, jump=True)))
            if step.opname not in _NEVER_GO_ON:
                todo.append((place + 1, depth + dis.stack_effect(step.opcode, step.arg, jump=False)))
    variables = len({*code.co_varnames, *code.co_cellvars}) + len(code.co_freevars)
    return {steps[place].offset: variables + depth for place, depth in known.items() if steps[place].opcode == opcode}


_NEVER_GO_ON = (
    *("RETURN_VALUE", "RETURN_CONST", "RAISE_VARARGS", "RERAISE"),
    *("JUMP_FORWARD", "JUMP_BACKWARD", "JUMP_BACKWARD_NO_INTERRUPT"),
)
_BORROWED, _TAGS = 1, 3  # the low bits of a slot, from Python 3.14; with both set it is a number
_SET_TYPES = (id(set), id(frozenset))


def address_in(slot: ctypes.c_size_t) -> int:
    return slot.value & ~_TAGS


def set_in(slot: ctypes.c_size_t) -> Any:
    """Return what a slot of the stack holds if that is a plain set or frozenset, or else None."""
    address = slot.value & ~_TAGS
    if _word_at(address + _HEAD - _WORD).value not in _SET_TYPES:
        return None
    return ctypes.cast(address, _Object).value


def put_in(slot: ctypes.c_size_t, value: object) -> None:
    old = slot.value
    keep_for_good(value)  # until the instruction releases it
    slot.value = id(value)
    if not old & _BORROWED:
        _let_go(old)
