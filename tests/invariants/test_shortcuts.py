"""The running tallies and the shortcuts round decoding agree with the plain definitions, and stay linear."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import elsewhen_invariants as lib
from elsewhen_invariants.reading import spilling as ledger
from tests.invariants.journals import PASS, Journal, said

DECOYS = ["sent_ns", "stream", "version", "meta", "corrupted", "policy_labels", "secret", "zzz"]
DECOY_TEXT = ["secret", 'se"c\\ret\n', '"corrupted":true', ',"sent_ns":0,"stream":"s","version":1}\n', "\u2028é"]
decoy_values = st.recursive(
    st.sampled_from([True, 0, 99, *DECOY_TEXT]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(DECOYS), inner, max_size=3),
    max_leaves=4,
)
lookalikes = st.fixed_dictionaries({"a": st.just(0), "sent_ns": st.integers(0, 9), "stream": st.just("s")}).map(
    lambda meta: meta | {"version": 1, "corrupted": True}
)
metas = decoy_values | lookalikes | st.fixed_dictionaries({"policy_labels": st.lists(st.sampled_from(DECOY_TEXT))})
deliveries = st.fixed_dictionaries(
    {"meta": metas, "sent_ns": st.integers(-1, 6), "stream": st.sampled_from(["s", *DECOY_TEXT])},
    optional={"corrupted": st.just(True), "copy": st.just(True), "zone": lookalikes},
)


@settings(max_examples=200)
@given(st.lists(deliveries, min_size=1, max_size=3), st.sampled_from(DECOY_TEXT))
def test_no_data_fools_a_shortcut(view, label):
    journal = Journal()
    for version, meta in enumerate(view, 1):
        journal.write("$view/a", "report", id=f"e{version}", at=5, version=version, **meta)
    made = journal.decide("a", at=5)

    def those(condition):
        return [f"e{version}" for version, meta in enumerate(view, 1) if condition(meta)]

    def is_labelled(meta):
        labels = meta["meta"].get("policy_labels") if isinstance(meta["meta"], dict) else None
        return label == labels or (isinstance(labels, list) and label in labels)

    early, corrupted = those(lambda meta: meta["sent_ns"] > 5), those(lambda meta: "corrupted" in meta)
    assert said(lib.BUILT_IN["epistemic.no_future_knowledge"], journal) == (("FAIL", *early) if early else PASS)
    assert said(lib.BUILT_IN["absence.no_corrupted_in_decision"], journal) == (
        ("FAIL", made, corrupted[0]) if corrupted else PASS
    )
    isolation = lib.epistemic(rule="label_isolation", role="a", label=label)
    assert sorted(isolation(journal).witness) == those(is_labelled)


processes, ids = st.sampled_from("ab"), st.sampled_from("uvwxyz")
moves = st.one_of(
    st.tuples(st.just("report"), processes, ids, st.sampled_from("pqr")),
    st.tuples(st.just("report"), st.just("a"), ids, st.sampled_from("pqr")),
    st.tuples(st.just("correction"), processes, ids),
    st.tuples(st.just("decide"), processes, st.sampled_from(["go", "wait"]), st.sampled_from("mn")),
    st.tuples(st.sampled_from(["restart", "tick", "tick"]), processes),
)


def play(script):
    """Return a journal, and each of its decisions with all that it knew, by time and id."""
    journal, now, born, made = Journal(), 0, {"a": 0, "b": 0}, []
    for move, process, *rest in script:
        view = journal.read(f"$view/{process}")
        if move == "report":
            journal.deliver(process, journal.happen(rest[0], at=now, source_id=rest[1]))
        elif move == "correction":
            journal.deliver(process, journal.happen(f"c{len(view)}", move, {"corrects": rest[0]}, at=now))
        elif move == "decide":
            id = journal.decide(process, rest[0], rule=rest[1], at=now, view_from=born[process])
            made.append((now, id, rest[0], view[born[process] :]))
        elif move == "restart":
            born[process] = len(view)
        else:
            now += 1
    return journal, sorted(made, key=lambda decision: decision[:2])


def plain_duplicate(made):
    for _, id, _, known in made:
        names = [event.id for event in known]
        for name in names:
            if names.count(name) > 1:
                return "FAIL", id, name
    return PASS


def plain_absence(made):
    offences = (("FAIL", id, event.id) for _, id, _, known in made for event in known if event.kind == "correction")
    return next(offences, PASS)


def plain_quorum(made, needed, window_ns, exclude):
    for now, id, option, known in made:
        recent = [event for event in known if window_ns is None or event.time_ns >= now - window_ns]
        corrected = {event.payload["corrects"] for event in recent if exclude and event.kind == "correction"}
        support = [event for event in recent if event.kind == "report" and event.id not in corrected]
        if option == "go" and len({event.meta["meta"]["source_id"] for event in support}) < needed:
            return "FAIL", id, *dict.fromkeys(event.id for event in support)
    return PASS


@settings(max_examples=200)
@given(st.lists(moves, min_size=8, max_size=30), st.integers(1, 2), st.none() | st.integers(0, 2), st.booleans())
def test_tallies_agree_with_reading_each_view_afresh(script, needed, window_ns, exclude):
    head_start = [("report", process, id, id) for process in "ab" for id in "uv"]
    journal, made = play([*head_start, *script, ("decide", "a", "go", "m")])
    quorum = lib.quorum(
        option="go", min_sources=needed, match={"kind": "report"}, window_ns=window_ns, exclude_corrected=exclude
    )
    assert said(quorum, journal) == plain_quorum(made, needed, window_ns, exclude)
    assert said(lib.duplicate(), journal) == plain_duplicate(made)
    assert said(lib.absence(match={"kind": "correction"}, scope="decisions"), journal) == plain_absence(made)


@given(st.lists(st.tuples(st.sampled_from(["1", ("1",), (1,), ("a", "b"), "\0", "é"]), st.integers() | st.text())))
def test_a_ledger_on_disk_is_the_same_mapping(assignments):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ledger, "IN_MEMORY", 2)
        kept, plain = ledger.SpillingDict(), {}
        for key, value in assignments:
            assert (kept.get(key), key in kept) == (plain.get(key), key in plain)
            kept[key] = plain[key] = value
        assert list(kept.items()) == list(plain.items())


class Counting(Journal):
    rows_read = 0

    def select(self, *range):
        rows = super().select(*range)
        self.rows_read += 1 + len(rows)
        return rows


@pytest.mark.parametrize(
    "check",
    [
        lib.epistemic(),
        lib.epistemic(rule="permitted_only"),
        lib.absence(match={"kind": "other"}, scope="decisions"),
        lib.duplicate(),
        lib.quorum(option="go", min_sources=1, window_ns=20, exclude_corrected=True),
    ],
    ids=lambda check: check.id,
)
@pytest.mark.parametrize("all_wrong", [False, True])
def test_many_decisions_over_a_growing_view_read_it_a_few_times_at_most(check, all_wrong):
    store, size = Counting(), 300
    store.role("a", ["public"])
    for n in range(size):
        if all_wrong:
            store.deliver("a", store.happen("same", "other", {"corrects": "same"}, at=n, policy_labels=["secret"]))
        else:
            store.deliver("a", store.happen(f"e{n}", at=n, source_id="radar"))
        store.decide("a", at=0 if all_wrong else n)
    store.rows_read = 0
    assert (check(store).outcome == "PASS") != all_wrong
    assert store.rows_read < 15 * size
