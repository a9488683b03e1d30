import json
import subprocess
import sys

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from elsewhen_files import yaml_syntax
from elsewhen_files.documents import load_document, parse_document
from elsewhen_spi import InputError

json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=5), inner, max_size=4),
    max_leaves=12,
)


@pytest.fixture(params=["CSafeLoader", "SafeLoader"])
def either_parser(request, monkeypatch):
    if not hasattr(yaml, request.param):
        pytest.skip("PyYAML was built without libyaml")
    monkeypatch.setattr(yaml_syntax, "_LOADER", getattr(yaml, request.param))


def refusal(text, name="f.yaml", **options):
    with pytest.raises(InputError) as caught:
        _ = parse_document(text, name, **options).value
    assert caught.value.path == name
    return caught.value


@given(json_values, st.sampled_from([None, 2, "\t"]), st.booleans())
def test_json_reads_as_the_standard_library_wrote_it(value, indent, escaped):
    text = json.dumps({"v": value}, indent=indent, ensure_ascii=escaped)
    assert repr(parse_document(text, "f.json").value) == repr({"v": value})


@given(json_values, st.booleans())
def test_yaml_reads_as_pyyaml_wrote_it(value, flow):
    text = yaml.safe_dump({"v": value}, default_flow_style=flow, sort_keys=False)
    assert repr(parse_document(text, syntax="yaml").value) == repr({"v": value})


@pytest.mark.usefixtures("either_parser")
@pytest.mark.parametrize(
    "text",
    [
        "a: [1, 2]",
        "---\na: [1, 2]\n...\n",
        "a: [1, 2]\n---\n",
        "---\n---\na: [1, 2]\n---\n# the end\n",
        "a:   \n  - 1  \n\t\n  - 2\n\n\n",
        '{\n\t"a":\t[1,\t2]\n}',
    ],
)
def test_harmless_differences_give_the_same_value(text):
    assert parse_document(text).value == {"a": [1, 2]}


def test_yaml_is_version_1_1_and_json_is_json():
    text = "[off, 010, 12:30, 1e3, ~, 'no']"
    assert parse_document(text).value == [False, 8, 750, "1e3", None, "no"]
    assert parse_document("[1e3]").value == [1000.0]
    assert parse_document("[1e3]", syntax="yaml").value == ["1e3"]


def test_dates_and_keys_are_the_text_that_was_typed():
    text = "day: 2024-02-30\nat: 2024-01-02 03:04:05Z\n007: a\non: b\n1.10: c\n'': d"
    expected = {"day": "2024-02-30", "at": "2024-01-02 03:04:05Z", "007": "a", "on": "b", "1.10": "c", "": "d"}
    assert parse_document(text).value == expected


def test_an_anchor_may_be_defined_again():
    assert parse_document("[&a 1, *a, &a 2, *a]").value == [1, 1, 2, 2]


def test_merges_follow_yaml():
    text = "a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 0, <<: [*a, *b]}"
    assert parse_document(text).value == yaml.safe_load(text)


@pytest.mark.parametrize("name", ["f.yaml", "f.json"])
def test_lines_are_kept(name):
    document = parse_document('{\n"a":\n  [1,\n   {"b": 2}]\n}', name, syntax=name[2:])
    assert [document.root.find(*steps).line for steps in ((), ("a",), ("a", 0), ("a", 1, "b"))] == [1, 2, 3, 4]
    assert str(document.root.find("a", 1, "absent").error("bad")) == f"{name}:4: bad"


@pytest.mark.usefixtures("either_parser")
@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("", 1, "empty"),
        ("# only a comment\n", 1, "empty"),
        ("a: 1\nb: 2\na: 3", 3, "'a' is repeated; it is first on line 1"),
        ("1: a\n'1': b", 2, "repeated"),
        ("a: 1\n: 2", 2, "a key is missing"),
        ("a: 1\n[b]: 2", 2, "a key must be text"),
        ("a: 1\n---\nb: 2", 3, "second document"),
        ("a:\n\tb: 1", 2, "tab"),
        ("a:\n\u00a0\u00a0b: 1", 2, "non-breaking space"),
        ("a:\u00a01", 1, "non-breaking space"),
        ("a: 1\nb: x\u00a0", 2, "non-breaking space"),
        ("a: 1\n\u200bb: 2", 2, "invisible"),
        ("a: 1\nb: “yes”", 2, "curly quote"),
        ("a: 1\nb: “x: y”", 2, "curly quote"),
        ("a: 1\nb: note: this", 2, "in quotes"),
        ('a: 1\nb: "C:\\Users"', 2, "single quotes"),
        ("a: 1\nb: [*]", 2, "a bare * starts an alias"),
        ("a: 1\nb: \x07", 2, "U+0007"),
        ("a: 1\nb: .nan", 2, "not a finite number"),
        ("a: 1\nb: {price: 1,50}", 2, "the comma in 1,50"),
        ("a: !!python/object/apply:os.getcwd []", 1, "not supported"),
        ("a: !!int x", 1, "not a valid int"),
        ("a: !%c0%80 x", 1, "not valid YAML"),
        ('a: "\\U99999999"', 1, "escape"),
        ('a: "\\ud800"', 1, "not"),
        ("```yaml\na: 1\n```", 1, "Markdown"),
        ("a: 0x_", 1, "not a valid int"),
        ("a: &a [*a]", 1, "no finished anchor"),
        ("a: {<<: 1}", 1, "must be a mapping"),
        ("a: " + "9" * 5000, 1, "limit of 600"),
    ],
)
def test_bad_yaml_is_refused_with_its_line_and_cause(text, line, cause):
    error = refusal(text)
    assert cause in error.cause
    assert error.line == line


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ('{"a": 1,\n"a": 2}', 2, "repeated"),
        ("[1,\n2,]", 2, "comma after the last"),
        ("[1,\n// two\n2]", 2, "no comments"),
        ("{\n'a': 1}", 2, "double quotes"),
        ("{\n“a”: 1}", 2, "curly quote"),
        ('{"a":\u00a01}', 1, "non-breaking space"),
        ('{"a": [1,', 1, "cut short"),
        ("{}\n{}", 2, "more after the first"),
        ("[\nNaN]", 2, "not a JSON value"),
        ("[1e999]", 1, "not a finite number"),
        ('["\\ud800"]', 1, "surrogate"),
        ("[" + "9" * 5000 + "]", 1, "limit of 600"),
    ],
)
def test_bad_json_is_refused_with_its_line_and_cause(text, line, cause):
    error = refusal(text, "f.json")
    assert cause in error.cause
    assert error.line == line


@pytest.mark.parametrize("text", ["a: {<<: {x: 1}}", "a: 2024-01-01", "a: .inf", "1: a"])
def test_what_only_yaml_can_say_can_be_refused(text):
    parse_document(text)
    with pytest.raises(InputError):
        parse_document(text, json_only=True)


@pytest.mark.parametrize("syntax", ["json", "yaml"])
def test_nesting_is_limited(syntax):
    assert parse_document("[" * 100 + "]" * 100, syntax=syntax).value
    for depth in (101, 200_000):
        assert "limit of 100" in refusal("[" * depth + "]" * depth, syntax=syntax).cause


def test_aliases_cannot_get_round_the_nesting_limit():
    text = "k0: &k0 []\n" + "".join(f"k{n}: &k{n} [*k{n - 1}]\n" for n in range(1, 200))
    assert "limit of 100" in refusal(text).cause


@pytest.mark.parametrize("level", ["[{0}, {0}, {0}]", "{{<<: [{0}, {0}, {0}]}}"])
def test_an_alias_blow_up_is_refused_unexpanded(level):
    text = "k0: &k0 {a: b}\n" + "".join(f"k{n}: &k{n} {level.format(f'*k{n - 1}')}\n" for n in range(1, 40))
    assert "aliases expand past the limit" in refusal(text).cause


def test_a_file_is_decoded_and_limited(tmp_path):
    path = tmp_path / "f.yaml"
    path.write_bytes("a: é\r\n".encode("utf-16"))
    assert load_document(path).value == {"a": "é"}
    with pytest.raises(InputError, match="larger than the limit"):
        load_document(path, limit=5)


@given(st.lists(st.sampled_from([*"[]{}:,-?&*!|>'\"#%\n\t\\.0_a \u00a0“\x85", "<<", ": ", "- ", "---", "!!", "null"])))
def test_any_text_is_read_or_refused(pieces):
    try:
        value = parse_document("".join(pieces), "f").value
    except InputError as error:
        assert error.path == "f"
        assert error.line >= 1
    else:
        assert json.loads(json.dumps(value)) == value


def test_reading_ascii_json_imports_no_library():
    code = (
        "import sys; from elsewhen_files.documents import parse_document; "
        "from elsewhen_files.text import decode_text; parse_document(decode_text(b'[1]'));"
        "print({'cattrs', 'charset_normalizer', 'yaml'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True, timeout=60).strip() == "set()"
