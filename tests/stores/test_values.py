import copy
import json
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from elsewhen_spi import Event, InvalidData, Record, Write
from elsewhen_spi.canonical import decode, encode
from elsewhen_spi.digests import chain

TEXT = st.text(st.characters(codec="utf-8"), max_size=8)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)


@given(JSON)
def test_the_encoding_is_sorted_compact_json_that_comes_back_equal(value):
    assert encode(value) == json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    assert decode(encode(value)) == value


@pytest.mark.parametrize("text", ["", "{", '{"a":1}}', "nope", "[" * 100_000, "1" * 100_000], ids=lambda text: text[:8])
def test_stored_text_that_is_not_json_is_invalid_data(text):
    with pytest.raises(InvalidData, match="not JSON"):
        decode(text)


@pytest.mark.parametrize(
    ("payload", "message"),
    [
        ({"lines": [{"price": float("nan")}]}, r"payload\['lines'\]\[0\]\['price'\] is nan"),
        ({"a": (1,)}, "is a tuple"),
        ({None: 1}, "has the key None"),
        ({"\ud800": 1}, "lone surrogate"),
        ({"a": 2**2048}, "more than 2048 bits"),
        ({"a": {1}}, "is a set"),
    ],
)
def test_a_refusal_names_the_place_and_the_cause(payload, message):
    with pytest.raises(InvalidData, match=message):
        Event("A", payload)


def test_a_small_value_that_would_encode_to_an_enormous_text_is_refused():
    value = ["x" * 1000]
    for _ in range(80):
        value = [value, value]
    with pytest.raises(InvalidData, match="larger than the limit"):
        Event("A", value)


@pytest.mark.parametrize(
    "value",
    [Event("A", {"n": 1}, id="x"), Record("a", 1, 1, 0, "x", "A", {"n": 1}), Write("a", Event("A"), token=2)],
    ids=["event", "record", "write"],
)
def test_values_are_frozen_and_can_be_copied(value):
    assert pickle.loads(pickle.dumps(value)) == copy.deepcopy(value) == value
    with pytest.raises(AttributeError):
        value.payload = {}


@pytest.mark.parametrize("field", range(8))
def test_the_digest_covers_every_field_but_the_position(field):
    row = ["a", 1, 1, 0, "x", "A", "1", "2"]
    other = [*row[:field], row[field] * 2 or 1, *row[field + 1 :]]
    assert (chain([row]) == chain([other])) == (Record._fields[field] == "position")


@given(
    st.dictionaries(TEXT | st.integers() | st.none(), JSON | st.floats() | st.just(2**2048) | st.binary(), max_size=3)
)
def test_the_shortcut_for_flat_payloads_agrees_with_the_walk(payload):
    def attempt(value):
        try:
            return encode(value)
        except InvalidData:
            return None

    flat = attempt(payload)
    assert attempt([payload]) == (flat and f"[{flat}]")
