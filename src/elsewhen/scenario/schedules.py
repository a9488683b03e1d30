"""Loading a draw list in either format: ours, or a WORLDLINE schedule."""

from __future__ import annotations

from elsewhen.world.draw_files import DrawList, read_draws
from elsewhen_files.documents import Node, load_document, parse_document
from elsewhen_files.text import PathLike
from elsewhen_stores.faults.kinds import KINDS_AT


def load_draws(path: PathLike, subject: object = None) -> DrawList:
    """Return a file's `draws` and its `seed`, if it has one.

    A WORLDLINE schedule becomes the draws with the same effect. Entries that name no event need the scenario as
    `subject`.

    - `delay`, and `reorder` with `by_ns`, become `delay`. Several on one delivery add up.
    - `drop` and `corrupt` stay as they are, and `duplicate` becomes one draw for each copy.
    - `revoke` stays where the feed simply ends, and otherwise becomes a `drop` for each delivery.
    - `clock_skew` becomes a `delay` for each delivery from that source.

    These are refused: `reorder` without `by_ns`; a target chosen by kind or payload; an entry that matches no
    delivery; a delivery made earlier than in the calm world; a `quality` other than 0; and a corruption together with
    another fault on the same delivery.
    """
    return _read(load_document(path).root, subject)


def parse_draws(text: str, subject: object = None, *, name: str | None = None) -> DrawList:
    """Do the same for JSON text. Errors cite `name` in place of a file."""
    return _read(parse_document(text, name, syntax="json").root, subject)


def _read(root: Node, subject: object) -> DrawList:
    if not _is_schedule(root):
        return read_draws(root)
    # Imported here, so that replaying a Python subject does not load the scenario format.
    from elsewhen.scenario.interventions import draws_of_schedule
    from elsewhen.scenario.subject import Scenario

    scenario = getattr(subject, "scenario", subject)  # a subject that wraps a scenario may offer it
    return DrawList(draws_of_schedule(root, scenario if isinstance(scenario, Scenario) else None))


def _is_schedule(root: Node) -> bool:
    """Both formats have an `op`: the fault in a schedule, and in a draw the operation that it strikes."""
    first = root.find(0).content if isinstance(root.content, list) else None
    return isinstance(first, dict) and "kind" not in first and "op" in first and first["op"].text not in KINDS_AT
