"""All that a world replaces in `threading`. What it leaves to real threads passes through those that name them."""

from __future__ import annotations

from elsewhen.world.compat.patching import Patch
from elsewhen.world.threads import identities, locals, locks, starting
from elsewhen.world.uncontrolled import threads as real_threads


def patches() -> list[Patch]:
    return [*real_threads.patches(), *locks.patches(), *identities.patches(), *locals.patches(), *starting.patches()]
