import json

from hypothesis import given
from hypothesis import strategies as st

from elsewhen_spi.canonical import decode, encode

texts = st.text(st.characters(codec="utf-8"), max_size=5) | st.text('{["\\a', max_size=3)
scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts
values = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(texts, inner), max_leaves=8)


@given(st.dictionaries(texts, scalars, max_size=8) | values)
def test_encoding_equals_the_plain_encoder(value):
    assert encode(value) == json.dumps(value, ensure_ascii=False, sort_keys=True, separators=(",", ":"))


def scramble(value):
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            scramble(item)
        value.clear()


@given(st.dictionaries(texts, values, max_size=3))
def test_a_remembered_decoding_is_never_shared(value):
    text = encode(value)
    for _ in range(3):
        decoded = decode(text)
        assert repr(decoded) == repr(json.loads(text))
        scramble(decoded)
