"""Readings of a wall clock that says 1970, because the subject has set no date."""

from __future__ import annotations

from types import FrameType

from elsewhen.world.core.kernel import Kernel
from elsewhen.world.core.sightings import Sighting
from elsewhen.world.core.sites import callers, is_ours, is_stdlib, is_users

_PROBLEM = "says 1970, which can hide a bug or make one up: call world.set_date"
_BY_THE_USER = Sighting("the wall clock", "clock", False, problem=_PROBLEM)
_BY_A_LIBRARY = _BY_THE_USER._replace(what="the wall clock, read by a library", if_fails_calm=True)
_ANY_DATE_WILL_DO = frozenset({"logging", "uuid", "elsewhen_spi.store", "elsewhen_stores.memory"})


def see_undated(kernel: Kernel, frame: FrameType) -> bool:
    """Libraries mostly take differences, so their readings are told only if they may explain a false alarm.

    Return whether the reading was the user's own, after which there is nothing more to tell.
    """
    for each in callers(frame):
        file = each.f_code.co_filename
        if each.f_globals.get("__name__") in _ANY_DATE_WILL_DO:
            return False
        if not is_ours(file) and not is_stdlib(file):
            kernel.trace.see(_BY_THE_USER if is_users(file) else _BY_A_LIBRARY)
            return is_users(file)
    return False
