"""Starting, ending and restarting a world's processes."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from elsewhen.world.core.current import IN_EFFECT
from elsewhen.world.core.processes import LIFE, Incarnation, Process
from elsewhen.world.core.scheduler import READY, TIMER, Entry
from elsewhen_spi import InputError
from elsewhen_stores.faults.kinds import SECOND_NS

if TYPE_CHECKING:
    from elsewhen.world.core.kernel import Kernel

RESTART_NS = SECOND_NS


class Lives:
    __slots__ = ("_births", "_kernel", "_processes", "all", "has_started", "restarts")

    def __init__(self, kernel: Kernel) -> None:
        self.all: list[Incarnation] = []
        """The dead too, so that nothing of theirs is finalised before the verdicts."""
        self.has_started = False
        self.restarts: list[Entry] = []
        self._kernel = kernel
        self._processes: dict[str, Process] = {}
        self._births: dict[str, int] = {}

    def spawn(self, name: str, fn: Callable[..., object], args: tuple[Any, ...], restart: bool) -> None:
        kernel, parent = self._kernel, self._kernel.current
        process, earlier = Process(name, fn, args, restart, parent), self._processes.get(name)
        if earlier is not None:
            if earlier.life is not None:
                spawner = earlier.spawner
                if spawner is not None and not spawner.alive and parent and parent.name == spawner.name:
                    return  # a restarted parent finds its child still running
                raise InputError(f"a process named {name!r} is already running")
            process.received, process.skew_ns = earlier.received, earlier.skew_ns
        self._processes[name] = process
        kernel.note("Spawned", {"process": name, "restart": restart})
        life = self._new_life(process)
        kernel.scheduler.schedule(kernel.scheduler.now_ns, READY, life, self._start, life)

    def release(self, life: Incarnation) -> None:
        """Give up one of a life's reasons to live on."""
        life.holds -= 1
        if not life.holds and life.alive and not self._kernel.scheduler.halted:
            self._kernel.note("Exited", {"process": life.name})
            self._end(life)

    def kill(self, life: Incarnation, cause: str) -> None:
        if not life.alive:
            return
        kernel = self._kernel
        kernel.note("Crashed", {"process": life.name, "cause": cause})
        self._cut_off(life)
        if life.process.restart:
            kernel.trace.crashed.add(life.name)
            successor = self._new_life(life.process)
            self.restarts.append(
                kernel.scheduler.schedule(kernel.timer(RESTART_NS), TIMER, successor, self._restart, successor)
            )

    def exit(self, life: Incarnation) -> None:
        """End a life for good, whatever else it had in hand."""
        if life.alive:
            self._kernel.note("Exited", {"process": life.name})
            self._cut_off(life)

    def unstarted(self) -> list[str]:
        """Name the processes that the subject's body has spawned since it last ran the world."""
        return [life.name for job, life in self._kernel.scheduler.left_undone() if job == self._start]

    def _new_life(self, process: Process) -> Incarnation:
        number = self._births[process.name] = self._births.get(process.name, -1) + 1
        process.life = life = Incarnation(process, number)
        self.all.append(life)
        return life

    def _start(self, life: Incarnation) -> None:
        process, self.has_started = life.process, True
        context = process.context.copy()
        context.run(LIFE.set, life)
        if context.get(IN_EFFECT):
            context.run(IN_EFFECT.set, False)
        self._kernel.call(life, process.fn, *process.args, context=context)
        self.release(life)

    def _restart(self, life: Incarnation) -> None:
        self._kernel.note("Restarted", {"process": life.name})
        self._start(life)

    def _cut_off(self, life: Incarnation) -> None:
        self._end(life)
        if self._kernel.loop is not None:
            self._kernel.loop.bury(life)
        self._kernel.ambient.release_libraries(life)

    def _end(self, life: Incarnation) -> None:
        life.alive = life.waker.alive = False
        life.process.life = None
        while life.exits:
            self._kernel.outside(life.exits.pop())
