"""One deterministic world: virtual time, processes, faults and the journal."""

from elsewhen.world.replay import replay
from elsewhen.world.run import Run
from elsewhen.world.setup import Subject
from elsewhen.world.world import World, kernel_of

__all__ = ["Run", "Subject", "World", "kernel_of", "replay"]
