import re

import attrs

from elsewhen_stores.faults import kinds
from tests.promises.surface import SNAPSHOT
from tools import reference

TEXT = reference.PAGE.read_text(encoding="utf-8")


def undocumented(entries):
    return [each.name for entry in entries for each in (entry, *entry.members) if not each.doc]


def test_the_reference_is_current():
    assert reference.page() == TEXT, "run `python -m tools.reference`"


def test_every_public_name_has_a_docstring():
    assert undocumented(entry for _, _, entries in reference.sections() for entry in entries) == []


@attrs.frozen
class Sample:
    bare: int
    told: int = 0
    """A field's docstring."""

    def method(self, a: "int", /, *, b=1) -> "str": ...


def test_a_missing_docstring_is_noticed(monkeypatch):
    monkeypatch.setattr(reference, "is_ours", lambda cls: cls is Sample)
    entry = reference.entry_of("Sample", Sample, set())
    assert undocumented([entry]) == ["Sample", "bare", "method"]
    assert entry.members[-1].signature == "method(a: int, /, *, b=1) -> str"


def test_it_has_every_name_of_the_surface():
    names = {
        re.sub(r"\(.*", "", line).rpartition(".")[2] for line in SNAPSHOT.read_text().splitlines() if line[0] != "$"
    }
    assert names - set(re.findall(r"[`.](\w+)`", TEXT)) == set()


def test_the_table_of_draws_has_every_op():
    table, _, rule = TEXT.partition(reference.MARKER)[0].partition("A draw with no `op`")
    operations = [value for value in vars(kinds).values() if isinstance(value, kinds.Operation)]
    assert set(re.findall(r"^\| [^|]+ \| `(\w+)` \| ", table.partition("|---|---|---|---|")[2], re.MULTILINE)) == {
        each.name for each in operations
    }
    assert set(re.findall(r"`(\w+)`", rule)) == {each.name for each in operations if each.matches_unnamed}
