"""One deterministic world: virtual time, processes, faults and the journal."""

from elsewhen.world.replay import replay
from elsewhen.world.runs import Run
from elsewhen.world.setup import Subject
from elsewhen.world.world import World, feeds_of, kernel_of

__all__ = ["Run", "Subject", "World", "feeds_of", "kernel_of", "replay"]
