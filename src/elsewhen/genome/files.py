"""Genomes as files."""

from __future__ import annotations

import json
from typing import Any

import attrs

from elsewhen.genome.genomes import Genome
from elsewhen.genome.worldline import read_worldline_genome
from elsewhen_files.documents import Node, load_document
from elsewhen_files.output import write_atomically
from elsewhen_files.text import PathLike
from elsewhen_spi import InputError

FORMAT = 1

_MAX_BYTES = 2**20
_TELLING_KEYS = ("mechanism", "violates", "violated_invariant")
_ENVELOPE = ("version", "id", "sentence", "$schema")


def load_genome(path: PathLike) -> Genome:
    """Read a genome file, ours or WORLDLINE's."""
    return read_genome(load_document(path, limit=_MAX_BYTES).root)


def save_genome(path: PathLike, genome: Genome) -> None:
    """Write a genome atomically, as JSON."""
    if not isinstance(genome, Genome):
        raise InputError(f"save_genome takes a path and then a genome, not {genome!r}")
    write_atomically(path, as_text(genome_json(genome)))


def as_text(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def genome_json(genome: Genome) -> dict[str, Any]:
    origin = attrs.asdict(genome.origin, recurse=False) | {"draws": [draw.to_json() for draw in genome.origin.draws]}
    envelope = {"version": FORMAT, "id": genome.id, "sentence": str(genome)}
    return envelope | genome.identified() | {"witness_shape": attrs.asdict(genome.witness_shape), "origin": origin}


def is_genome(root: Node) -> bool:
    return isinstance(root.content, dict) and not root.content.keys().isdisjoint(_TELLING_KEYS)


def read_genome(root: Node) -> Genome:
    from elsewhen_files.structure import structure  # a search that passes should not pay for cattrs

    if not is_genome(root):
        raise root.error("this is not a genome, which has a 'mechanism'; `elsewhen genome extract` writes one")
    fields = root.as_mapping()
    if "violated_invariant" in fields:
        return read_worldline_genome(root)
    if "version" not in fields:
        raise root.error("the key 'version' is missing")
    if (version := fields["version"].as_int()) != FORMAT:
        advice = "; upgrade elsewhen" if version > FORMAT else ""
        raise fields["version"].error(f"this is genome format {version}, and this release reads {FORMAT}{advice}")
    content = {key: node for key, node in fields.items() if key not in _ENVELOPE and not key.startswith("x-")}
    genome = structure(Node(content, None, root.path, root.line), Genome)
    if "id" in fields and not fields["id"].is_empty and fields["id"].as_text() != genome.id:
        raise fields["id"].error(f"the content's id is {genome.id}; if the edit was meant, put that here")
    return genome
