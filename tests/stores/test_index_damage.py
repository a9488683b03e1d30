"""Whatever bit of an index is flipped, an answer is right or the damage is named."""

import random
from contextlib import suppress

import pytest

from elsewhen.cli.main import main
from elsewhen_spi import Event, Fenced, InputError, Write
from elsewhen_stores import SqliteStore
from elsewhen_stores.sqlite import file as sqlite_file
from tests.stores.files import sql

PAGE = 512
SMALL = {"a": 1, "order-1": 3, "order-3": 1, "orders": 6, "z": 2}
DEEP = {"first": 1, "long": 150, **{f"order-{n:02}": 1 + n % 3 for n in range(40)}, "tail": 90}


@pytest.fixture(autouse=True)
def no_page_check(monkeypatch):
    """As in a large file, and with no syncs, for speed."""
    monkeypatch.setattr(sqlite_file, "CHECK_ON_OPEN_BYTES", 0)
    prepare = sqlite_file._prepare_to_write

    def unsynced(connection, *rest):
        prepare(connection, *rest)
        connection.execute("PRAGMA synchronous = OFF")

    monkeypatch.setattr(sqlite_file, "_prepare_to_write", unsynced)


def build(path, lengths):
    sql(path, f"PRAGMA page_size = {PAGE}; {sqlite_file.SCHEMA}")
    streams = [stream for stream, length in lengths.items() for _ in range(length)]
    random.Random(0).shuffle(streams)
    with SqliteStore(path) as store:
        store.commit(*(Write(stream, Event("E"), token=5) for stream in streams))
        return {stream: store.read(stream) for stream in [*lengths, "new"]}


def bits_in_use(path, tree):
    """Every bit of a b-tree's pages but for the free middle of each."""
    data = path.read_bytes()
    pending = [sql(path, f"SELECT rootpage FROM sqlite_schema WHERE name = '{tree}'")[0][0]]
    for page in pending:
        start = (page - 1) * PAGE

        def number(at, size, start=start):
            return int.from_bytes(data[start + at : start + at + size])

        header, cells = 12 if data[start] == 2 else 8, number(3, 2)
        if header == 12:
            pending += [number(8, 4), *(number(number(12 + 2 * cell, 2), 4) for cell in range(cells))]
        for offset in [*range(header + 2 * cells), *range(number(5, 2), PAGE)]:
            yield from range((start + offset) * 8, (start + offset + 1) * 8)


def flip(path, data, bit):
    changed = bytearray(data)
    changed[bit // 8] ^= 1 << bit % 8
    path.write_bytes(changed)


def refusals(path, truth):
    """Use every stream in every way, and count the times that damage was named."""
    count = 0

    def attempt(action, expected):
        nonlocal count
        try:
            assert action() == expected
        except InputError as error:
            count += 1
            assert "is damaged" in str(error)

    def backlog(stream):
        seen = []
        store.subscribe(stream, seen.append).cancel()
        return seen

    def is_fenced(stream):
        with suppress(Fenced):
            store.commit(Write(stream, token=4))
            return False
        return True

    try:
        store = SqliteStore(path)
    except InputError:
        return 1
    with store:
        store.poll_seconds = None
        for stream, records in truth.items():
            attempt(lambda s=stream: backlog(s), records)
            for after, limit in ((0, 1), (len(records) // 2, 2), (max(len(records) - 1, 0), None)):
                attempt(lambda s=stream, a=after, n=limit: store.read(s, after=a, limit=n), records[after:][:limit])
            attempt(lambda s=stream: is_fenced(s), bool(records))
        versions = {stream: len(records) for stream, records in truth.items()}
        for size in (9, 1):
            for stream in truth:
                before = count
                attempt(lambda s=stream, n=size: store.append(s, *[Event("N")] * n), versions[stream] + size)
                versions[stream] += size * (count == before)
        keys = [(record.stream, record.version) for record in store.read_all()]
        assert len(set(keys)) == len(keys) == sum(versions.values())
    return count


def sweep(path, lengths, tree, stride):
    truth = build(path, lengths)
    data, named, bits = path.read_bytes(), 0, list(bits_in_use(path, tree))[::stride]
    assert refusals(path, truth) == 0
    for bit in bits:
        flip(path, data, bit)
        try:
            with SqliteStore(path, read_only=True) as store:
                store.check_file()
            passes_check = True
        except InputError:
            passes_check = False
        count = refusals(path, truth)
        assert not (count and passes_check), bit
        named += bool(count)
    return named, len(bits)


@pytest.mark.parametrize("tree", ["events_by_stream", "tokens", "tokens_copy"])
@pytest.mark.parametrize(("lengths", "stride"), [(SMALL, 5), (DEEP, 251)], ids=["one page", "many pages"])
def test_no_flipped_bit_gives_a_wrong_answer(tmp_path, lengths, stride, tree):
    named, flipped = sweep(tmp_path / "x.db", lengths, tree, stride)
    assert named > flipped / 2


def test_a_lost_entry_is_named_on_opening(tmp_path):
    build(path := tmp_path / "x.db", SMALL)
    cell_count = next(bits_in_use(path, "events_by_stream")) + 4 * 8
    flip(path, path.read_bytes(), cell_count)
    with pytest.raises(InputError, match="one entry for each record"):
        SqliteStore(path)


def test_damage_is_named_by_check_and_by_a_subscription_and_can_be_mended(tmp_path, capsys):
    truth = build(path := tmp_path / "x.db", SMALL)
    data = path.read_bytes()
    flip(path, data, data.index(b"order-3", next(bits_in_use(path, "events_by_stream")) // 8) * 8 + 1)
    assert main(["check", str(path)]) == 2
    assert "is damaged" in capsys.readouterr().err
    with SqliteStore(path) as store, pytest.raises(InputError, match="beside the stream 'order-3'"):
        store.subscribe("order-3", print)
    sql(path, "REINDEX events_by_stream")
    assert refusals(path, truth) == 0


def test_records_that_were_deleted_are_no_damage(tmp_path):
    build(path := tmp_path / "x.db", SMALL)
    sql(path, "DELETE FROM events WHERE stream = 'orders' AND version IN (1, 4)")
    with SqliteStore(path) as store:
        assert [record.version for record in store.read("orders")] == [2, 3, 5, 6]
        assert (store.append("order-3", Event("E")), store.append("orders", Event("E"))) == (2, 7)


def test_tokens_from_before_the_copy_still_fence(tmp_path):
    truth = build(path := tmp_path / "x.db", SMALL)
    sql(path, "DROP INDEX tokens_copy")
    assert refusals(path, truth) == 0


def test_the_work_of_an_append_does_not_grow_with_the_store(tmp_path):
    def steps(count):
        with SqliteStore(tmp_path / f"{count}.db") as store:
            store.commit(*(Write(stream, *[Event("E")] * count) for stream in "abc"))
            taken = []
            store._cursor.connection.set_progress_handler(lambda: bool(taken.append(1)), 1)
            for stream in ("b", "bb"):
                store.append(stream, Event("E"), token=1)
                store.read(stream, after=count)
            return len(taken)

    assert steps(3000) == steps(10)
