"""Looking around each time that control passes between a process, a seam and the outside.

That is too slow for every world of a search. It is done in replays, and in the worlds that a search runs again.
"""

from __future__ import annotations

import sys
from collections.abc import Callable

from elsewhen.world.core.kernel import Kernel, here
from elsewhen.world.core.processes import Incarnation
from elsewhen.world.core.sightings import Sighting
from elsewhen.world.details.keeper import Keeper
from elsewhen.world.seam import Seam
from elsewhen.world.uncontrolled.claims import Claims
from elsewhen.world.uncontrolled.descriptors import AVAILABLE, DescriptorWatch
from elsewhen.world.uncontrolled.files import WRITTEN, ManagedFolders
from elsewhen.world.uncontrolled.memory import MemoryWatch
from elsewhen.world.uncontrolled.seeing import unwatched
from elsewhen.world.uncontrolled.sockets import about, peer_of

_MEMORY_EFFORT = 3_000_000
"""References to compare, about a tenth of a second's worth. Past that, looks at memory get ever rarer."""


def keep_for_the_story(kernel: Kernel) -> None:
    kernel.trace.turns = []
    kernel.state[Keeper]  # which begins to keep the world's details


class Inspector:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self.trace = kernel.trace
        self._turn: Incarnation | None = None
        """The process whose own code is running."""
        self._sockets: DescriptorWatch | None = None
        self._memory: MemoryWatch | None = None
        self._met: set[object] = set()
        self._reset: set[tuple[str | None, str]] = set()
        """The memory that each process's `on_exit` functions take care of."""
        self._effort = self._turns = 0
        self._is_measured = self._has_run = False

    def begin(self, subject: object, *, memory: bool) -> None:
        self._subject, self._watches_memory = subject, memory
        self._kernel.strands.on_switch.append(self._pass_turn)
        keep_for_the_story(self._kernel)
        self._kernel.points.on_visit = self._look_at_methods if memory else None
        self._kernel.resources.callback(self._close)

    def watching_exit(self, life: Incarnation, action: Callable[[], object]) -> Callable[[], object]:
        """Wrap an `on_exit` function, to see which memory it resets."""

        def resetting() -> object:
            self._changes(None)
            result = action()
            self._reset.update((each.words, life.name) for each in self._changes(life))
            return result

        return resetting

    def _look_at_methods(self) -> None:
        if self._memory is not None and self._turn is not None:
            for sighting in self._memory.running_in(sys._getframe()):
                self.trace.see(sighting, locate=False)

    def _close(self) -> None:
        if self._sockets is not None:
            self._sockets.close()
        self._sockets = self._memory = self._subject = None
        seen = self.trace.sightings.items()
        self.trace.sightings = {key: each for key, each in seen if (each.words, each.if_crashed) not in self._reset}

    def _pass_turn(self) -> None:
        strands, scheduler = self._kernel.strands, self._kernel.scheduler
        if scheduler.closed or not strands.is_on_its_thread():
            return
        ended, life = self._turn, None if strands.current.seams else strands.life
        if life is not ended:
            self._turn, self._has_run = life, True
            here.kernel, inside = None, here.kernel  # `unwatched`, at a fraction of its cost
            try:
                if AVAILABLE:
                    self._look_at_descriptors(ended)
                if self._watches_memory:
                    self._look_at_memory(ended, life)
            finally:
                here.kernel = inside
        if self._has_run and self._sockets is not None and not scheduler.in_job:  # back in the subject's body
            self._has_run = False
            with unwatched():  # or a network would take our epoll for the subject's
                self._sockets.stirred(thorough=True)

    def _look_at_descriptors(self, ended: Incarnation | None) -> None:
        sockets = self._sockets = self._sockets or DescriptorWatch(self._kernel.state[Seam].state(ManagedFolders).hold)
        stirred = sockets.stirred(thorough=False)
        if stirred and (claims := self._kernel.state.get(Claims)):
            stirred = [descriptor for descriptor in stirred if not claims.has_socket(descriptor)]
        if (own := self._kernel.descriptors) is not None:
            stirred = [descriptor for descriptor in stirred if not own.owns(descriptor)]
        written = sockets.written()
        if ended is not None and any(written):
            self.trace.see(WRITTEN._replace(if_repeated=True), locate=False)
        if ended is not None and stirred:
            told = {each.words for each in self.trace.sightings.values() if each.escape}
            named = {descriptor: about(peer_of(descriptor)) for descriptor in stirred}
            for descriptor in sockets.of_c_libraries([each for each in stirred if named[each][1] not in told]):
                what, words = named[descriptor]
                sighting = Sighting(f"{what}, used by process {ended.name},", words, True, if_repeated=True)
                self.trace.see(sighting, locate=False)

    def _look_at_memory(self, ended: Incarnation | None, life: Incarnation | None) -> None:
        memory = self._memory = self._memory or MemoryWatch(self._subject)
        was_measured = self._is_measured and ended is not None
        self._turns += life is not None
        self._is_measured = life is not None and self._turns % (1 << self._effort // _MEMORY_EFFORT) == 0
        if was_measured or self._is_measured:
            self._effort += memory.size
            for sighting in self._changes(ended if was_measured else None):
                self.trace.see(sighting, locate=False)
        if life is not None and life.process not in self._met:
            self._met.add(life.process)
            memory.add_process(life.process.fn, life.process.args)

    def _changes(self, author: Incarnation | None) -> list[Sighting]:
        with unwatched():
            return [] if self._memory is None else list(self._memory.changes(None if author is None else author.name))
