"""From a scenario file to a subject."""

from __future__ import annotations

from typing import TYPE_CHECKING

from elsewhen.scenario.selection import Sources, select_invariants
from elsewhen_files.documents import load_document
from elsewhen_files.text import PathLike
from elsewhen_spi import InputError, InvalidData

if TYPE_CHECKING:
    from elsewhen.scenario.subject import Scenario


def load_scenario(path: PathLike, *, invariants: Sources | None = None) -> Scenario:
    """Return a scenario file as a subject, or raise `InputError` with the line at fault.

    `invariants` says where the ids that the file lists are declared: a file or folder, or a list of those and of
    functions. By default it is a folder `invariants/` beside the file or beside its folder.

    It refuses:

    - an unknown key, a repeated key, or a repeated id (rule ids are unique across actors);
    - a role, invariant, `payload.corrects` or `payload.acknowledges` that names nothing;
    - a negative time, a rule after the horizon, or an outage that ends before it starts;
    - a filter on a payload field that no inject has, when one has a field spelt nearly the same;
    - a payload value that YAML has read otherwise than a rule expects, such as an unquoted `NO` compared with `'NO'`,
      or `1e3` (text) or `045` (octal) compared with a number.
    """
    # cattrs is slow to import, and most users of `ew` load no scenario.
    from elsewhen.scenario.spec import Spec
    from elsewhen.scenario.subject import Scenario
    from elsewhen.scenario.validation import validate
    from elsewhen_files.structure import structure

    root = load_document(path).root
    spec = structure(root, Spec)
    validate(spec, root)
    listed = root.find("invariants").as_list() if spec.invariants else []
    try:
        return Scenario(spec, select_invariants(listed, path, invariants))
    except InvalidData as error:
        raise InputError(f"an inject's {error}", path) from None
