"""Failure genomes: the cause of a failure said as structure, so that it can be tried on another system."""

from elsewhen.genome.catalogue import KnownFailure, Scan, known_failures, scan
from elsewhen.genome.challenges.api import challenge
from elsewhen.genome.challenges.results import Challenge, Reproduction
from elsewhen.genome.extraction import extract
from elsewhen.genome.formats import load_genome, save_genome
from elsewhen.genome.model import Genome

__all__ = [
    "Challenge",
    "Genome",
    "KnownFailure",
    "Reproduction",
    "Scan",
    "challenge",
    "extract",
    "known_failures",
    "load_genome",
    "save_genome",
    "scan",
]
