import pytest
from hypothesis import given
from hypothesis import strategies as st

from elsewhen.scenario.evaluation import compile_predicate
from elsewhen.scenario.facts import fact_of
from elsewhen.scenario.predicates import parse_predicate
from elsewhen.scenario.rules import compile_rule
from elsewhen.scenario.spec import Rule
from elsewhen_spi import Event, InputError, Record

META = {"source_id": "east", "priority": 0}
# Each event with the time at which it happened, and the times at which it was received.
HISTORY = [
    (Event("correction", {"corrects": "r2"}, id="c1", meta=META), 1, [2]),
    (Event("report", {"level": 1, "sure": True, "at": {"zone": "b"}}, id="r1", meta=META), 8, [10, 12]),
    (Event("report", {"level": 2.5, "sure": False}, id="r2", meta={"source_id": "west", "priority": 3}), 9, [11]),
    (Event("correction", {"corrects": "c1"}, id="c2", meta=META), 13, [13]),
    (Event("note", {"corrects": "r1", "acknowledges": "r2"}, id="n1", meta=META), 14, [14]),
    (Event("ack", {"acknowledges": "r1"}, id="a1", meta=META), 15, [30]),
    (Event("ack", {"acknowledges": "c2"}, id="a2", meta=META), 12, [31]),
]
EVENTS = [event for event, _, _ in HISTORY]
FACTS = [fact_of(event, time_ns) for event, time_ns, _ in HISTORY]
KNOWN = [(fact, time_ns) for fact, (_, _, receipts) in zip(FACTS, HISTORY, strict=True) for time_ns in receipts]
WINDOW_START = 10


def holds(text):
    return compile_predicate(parse_predicate(text), WINDOW_START)(KNOWN)


@pytest.mark.parametrize(
    ("filters", "count"),
    [
        ("", 7),
        ("kind='report'", 3),
        ('kind == "report", distinct', 2),
        ("id='c1'", 0),
        ("corrected", 1),
        ("kind='report', not_corrected", 2),
        ("corrected, not_corrected", 0),
        ("source_id != 'east', priority = 3", 1),
        ("event_time_ns <= 8ns", 2),
        ("received_time_ns > 10, received_time_ns < 0.013us", 2),
        ("payload.level = 1.0", 2),
        ("payload.level >= -1", 3),
        ("payload.level = true", 0),
        ("payload.sure = 1", 0),
        ("payload.sure = TRUE", 2),
        ("payload.sure > false", 0),
        ("payload.sure >= 0", 0),
        ("payload.level = '1'", 0),
        ("payload.level < 'z'", 0),
        ("payload.at.zone > 'a'", 2),
        ("payload.level.deeper = null", 7),
        ("payload.level != 1", 5),
        ("payload.level != null", 3),
        ("quality = null, unit = null", 7),
    ],
)
def test_what_a_call_selects(filters, count):
    assert holds(f"count({filters}) = {count}")
    assert not holds(f"count({filters}) != {count}")
    assert holds(f"count({filters})") == holds(f"exists({filters})") == (count > 0)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("acknowledged(id='r1')", True),
        ("acknowledged(id='r1', within_ns=7)", True),
        ("acknowledged(id='r1', within_ns=6)", False),
        ("acknowledged(kind='report')", False),
        ("acknowledged(id='r2', ack_kind='note')", True),
        ("acknowledged(id='c2')", False),
        ("acknowledged(kind='nothing')", False),
        ("exists() or exists() and count() = 0", True),
        ("(exists() or exists()) and count() = 0", False),
        ("not exists() or exists()", True),
        ("NOT Not exists() AND\n exists()", True),
        ("exists() >= 1", False),
        ("count() < 1.5m", True),
    ],
)
def test_values(text, value):
    assert holds(text) is value


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "character 1: expected count(...)"),
        ("cuont()", "unknown function 'cuont'; did you mean 'count'?"),
        ("Count()", "did you mean 'count'?"),
        ("count(knid='a')", "character 7: unknown field 'knid'; did you mean 'kind'?"),
        ("count(confidence>1)", "did you mean 'payload.confidence'?"),
        ("count(payload.=1)", "unknown field"),
        ("count(uncorrected)", "unknown flag 'uncorrected'"),
        ("count(kind)", "expected an operator after 'kind'"),
        ("count(kind=alert)", "expected a quoted string"),
        ("count(kind='a)", "never closed"),
        ("count(kind=‘a’)", "curly quote"),
        ("count(kind='a',)", "expected a filter"),
        ("count() >= 1e3", "not a plain decimal"),
        ("count() >= 5 s", "expected 'and', 'or' or the end, found 's'"),
        ("count() >= 'a'", "expected a number"),
        ("count() && count()", "write 'and'"),
        ("(count()", "found the end"),
        ("count(within_ns=1)", "only acknowledged"),
        ("acknowledged(within_ns<1)", "takes '='"),
        ("acknowledged(within_ns='1s')", "expected a duration"),
        ("acknowledged(ack_kind='a', ack_kind='b')", "given twice"),
        ("__import__('os')", "unknown function"),
        ("(" * 5000, "deeper than the limit"),
        ("not " * 5000, "deeper than the limit"),
        ("count() > " + "9" * 5000, "up to 30 digits"),
        (" " * 100_001, "longer than the limit"),
    ],
    ids=lambda text: text[:30],
)
def test_bad_predicates_say_what_is_wrong(text, message):
    with pytest.raises(InputError) as caught:
        parse_predicate(text)
    assert message in str(caught.value)


def test_a_long_chain_and_the_deepest_nesting_both_run():
    assert holds(" and ".join(["exists()"] * 5000))
    assert holds("(exists() and " * 64 + "exists()" + ")" * 64)


WORDS = ["count", "exists", "acknowledged", "kind", "payload.level", "within_ns", "not", "or", "null", "distinct"]


@given(st.lists(st.sampled_from([*WORDS, *"(),=<>!'\".-1s é", "count()", "'a'"])))
def test_any_text_is_evaluated_or_refused(pieces):
    try:
        assert holds("".join(pieces)) in (True, False)
    except InputError as error:
        assert error.cause.startswith("bad predicate at character")


ARGUMENTS = ["kind='report'", "id!='r1'", "payload.level>1", "received_time_ns<12", "corrected", "not_corrected"]
calls = st.builds(
    lambda form, arguments: form.format(", ".join(arguments)),
    st.sampled_from(["exists({})", "count({}) = 2", "acknowledged({})", "not acknowledged({})"]),
    st.lists(st.sampled_from(ARGUMENTS), max_size=2),
)


@given(st.lists(calls, min_size=1, max_size=2), st.lists(st.tuples(st.integers(0, 6), st.integers(5, 15))))
def test_skipping_irrelevant_events_never_changes_an_option(texts, receipts):
    predicate = parse_predicate(" or ".join(texts))
    choose = compile_rule(Rule("r", 20, 20 - WINDOW_START, predicate, "yes", "no"), EVENTS, FACTS)
    records = [
        Record("truth", at + 1, at + 1, time_ns, EVENTS[at].id, EVENTS[at].kind, EVENTS[at].payload, EVENTS[at].meta)
        for at, time_ns in receipts
    ]
    plain = compile_predicate(predicate, WINDOW_START)([(FACTS[at], time_ns) for at, time_ns in receipts])
    assert choose(records) == ("yes" if plain else "no")
