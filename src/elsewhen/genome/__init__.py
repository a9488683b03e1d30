"""Failure genomes: the cause of a failure said as structure, so that it can be tried on another system."""

from elsewhen.genome.catalogue import KnownFailure, known_failures
from elsewhen.genome.challenges import challenge
from elsewhen.genome.extraction import extract
from elsewhen.genome.files import load_genome, save_genome
from elsewhen.genome.genomes import Genome
from elsewhen.genome.results import Challenge, Reproduction
from elsewhen.genome.scanning import Scan, scan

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
