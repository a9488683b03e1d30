"""Stores that are each wrong in one quiet way, with the clause that must say so."""

import json
import threading
import time
import unicodedata
from contextlib import suppress

from elsewhen_spi import Event, InvalidData, Subscription, plan_rows, plan_tokens
from elsewhen_spi.values import as_record, as_write
from elsewhen_stores import MemoryStore, SqliteStore

BROKEN = []


def breaks(clause):
    def register(store):
        BROKEN.append((store, clause))
        return store

    return register


def changed(writes, **fields):
    return [as_write(tuple({**write._asdict(), **fields}.values())) for write in writes]


class Rewriting(MemoryStore):
    """Passes each stored payload's text through `rewrite`."""

    def insert(self, writes, now_ns):
        def stored(event):
            return tuple.__new__(Event, (event.id, event.kind, self.rewrite(event.payload_json), event.meta_json))

        return super().insert([changed([w], events=tuple(map(stored, w.events)))[0] for w in writes], now_ns)


def compact(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


@breaks("atomic_commit")
class HalfAppliedCommit(MemoryStore):
    def commit(self, *writes):
        return [record for write in writes for record in MemoryStore.commit(self, write)]


@breaks("expected_version")
class IgnoredExpectedVersion(MemoryStore):
    def insert(self, writes, now_ns):
        return super().insert(changed(writes, expected_version=None), now_ns)


@breaks("expected_version")
class ZeroMeansAnyVersion(MemoryStore):
    def append(self, stream, *events, expected_version=None, token=None):
        return super().append(stream, *events, expected_version=expected_version or None, token=token)


@breaks("writes_in_order")
class SkipsEmptyWrites(MemoryStore):
    def commit(self, *writes):
        return super().commit(*(write for write in writes if write.events))


@breaks("numbering")
class SortsWrites(MemoryStore):
    def commit(self, *writes):
        return super().commit(*sorted(writes, key=lambda write: write.stream))


@breaks("event_ids")
class DropsRepeatedIds(MemoryStore):
    def insert(self, writes, now_ns):
        seen = {row[4] for row in self.select_all(0, None)}
        fresh = [changed([w], events=tuple(e for e in w.events if e.id not in seen))[0] for w in writes]
        return super().insert(fresh, now_ns) or self.select_all(0, None)[-1:]


@breaks("times")
class MicrosecondTimes(MemoryStore):
    def insert(self, writes, now_ns):
        return super().insert([changed([w], time_ns=w.time_ns and w.time_ns // 1000 * 1000)[0] for w in writes], now_ns)


@breaks("isolation")
class AliasedPayload(MemoryStore):
    def __init__(self):
        super().__init__()
        self.cache = {}

    def read(self, stream, **window):
        return [self.cache.setdefault(record.position, record) for record in super().read(stream, **window)]


@breaks("exact_values")
class RoundedBigInteger(Rewriting):
    def rewrite(self, text):
        return compact(json.loads(text, parse_int=lambda digits: int(float(digits[:300]))))


@breaks("exact_values")
class WholeFloatsBecomeIntegers(Rewriting):
    def rewrite(self, text):
        return compact(json.loads(text, parse_float=lambda digits: 1 if digits == "1.0" else float(digits)))


@breaks("same_digest")
class RespelledJson(Rewriting):
    def rewrite(self, text):
        return json.dumps(json.loads(text))


class Renaming(MemoryStore):
    """Looks streams up under `key`, as a column's collation does."""

    def select(self, stream, after, limit):
        return [row for row in self.select_all(0, None) if self.key(row[0]) == self.key(stream)][after:][:limit]


@breaks("exact_names")
class CaseInsensitiveNames(Renaming):
    key = staticmethod(str.lower)


@breaks("exact_names")
class NormalizedNames(Renaming):
    def key(self, name):
        return unicodedata.normalize("NFC", name)


@breaks("exact_names")
class TruncatedNames(Renaming):
    def key(self, name):
        return name[:255]


@breaks("refusals")
class ReadsAnyName(MemoryStore):
    def read(self, stream, **window):
        with suppress(InvalidData):
            return super().read(stream, **window)
        return []


@breaks("ranges")
class ZeroMeansNoLimit(MemoryStore):
    def select(self, stream, after, limit):
        return super().select(stream, after, limit or None)


@breaks("ranges")
class AfterIsAPosition(MemoryStore):
    def read(self, stream, *, after=0, limit=None):
        return [record for record in super().read(stream) if record.position > after][:limit]


@breaks("large_logs")
class OnlyTheFirstPage(MemoryStore):
    def select_all(self, after, limit):
        return super().select_all(after, 2000 if limit is None else limit)


@breaks("no_gap")
class GapBetweenBacklogAndLive(MemoryStore):
    def subscribe(self, stream, handler, *, after=0, ordered=False):
        for record in self.read(stream, after=after):
            handler(record)
        return super().subscribe(stream, handler, after=max(after, len(self.read(stream))))


@breaks("backlog_then_live")
class RepeatsTheLastOfTheBacklog(MemoryStore):
    def subscribe(self, stream, handler, *, after=0, ordered=False):
        return super().subscribe(stream, handler, after=max(after - 1, 0))


@breaks("only_committed")
class DeliversBeforeCommitting(MemoryStore):
    handler = None

    def subscribe(self, stream, handler, *, after=0, ordered=False):
        self.handler = handler
        return Subscription(lambda: None)

    def insert(self, writes, now_ns):
        if self.handler:
            self.handler(as_record(plan_rows(writes, now_ns, len(self._rows), self._version_of)[0]))
        return super().insert(writes, now_ns)


@breaks("cancelling")
class NeverCancels(MemoryStore):
    def subscribe(self, *arguments, **options):
        super().subscribe(*arguments, **options)
        return Subscription(lambda: None)


@breaks("failing_handler")
class SwallowsHandlerErrors(MemoryStore):
    def subscribe(self, stream, handler, **options):
        def quietly(record):
            with suppress(Exception):
                handler(record)

        return super().subscribe(stream, quietly, **options)


@breaks("closing")
class DeliversAfterClose(MemoryStore):
    def close(self):
        pass


@breaks("racing_writers")
class ChecksOutsideItsLock(MemoryStore):
    def insert(self, writes, now_ns):
        plan_rows(writes, now_ns, 0, self._version_of)
        time.sleep(0.0005)
        return super().insert(changed(writes, expected_version=None), now_ns)


@breaks("racing_readers")
class ShowsHalfACommit(MemoryStore):
    def __init__(self):
        super().__init__()
        self.writing = threading.Lock()

    def insert(self, writes, now_ns):
        with self.writing:
            plan_tokens(writes, self._token_of)
            plan_rows(writes, now_ns, 0, self._version_of)
            rows = []
            for write in writes:
                rows += super().insert([write], now_ns)
                time.sleep(0.0005)
            return rows


@breaks("racing_subscribers")
class HandlersOverlap(MemoryStore):
    def subscribe(self, stream, handler, **options):
        return super().subscribe(stream, lambda r: threading.Thread(target=handler, args=[r]).start(), **options)


@breaks("capabilities")
class IgnoresTokensItDoesNotClaim(MemoryStore):
    capabilities = frozenset()

    def append(self, stream, *events, expected_version=None, token=None):
        return super().append(stream, *events, expected_version=expected_version)


@breaks("fencing")
class ClaimsFencingWithoutIt(MemoryStore):
    def insert(self, writes, now_ns):
        return super().insert(changed(writes, token=None), now_ns)


@breaks("fencing_is_atomic")
class KeepsTheTokenOfARefusedCommit(MemoryStore):
    def insert(self, writes, now_ns):
        self._tokens.update(plan_tokens(writes, self._token_of))
        return super().insert(writes, now_ns)


@breaks("matches_model")
class ReadsThroughAStaleCache(MemoryStore):
    """A commit clears the cache of its first stream alone."""

    def __init__(self):
        super().__init__()
        self.cache = {}

    def insert(self, writes, now_ns):
        self.cache.pop(writes[0].stream, None)
        return super().insert(writes, now_ns)

    def select(self, stream, after, limit):
        return self.cache.setdefault(stream, super().select(stream, 0, None))[after:][:limit]


@breaks("reopening")
class LosesItsLastCommitOnClose(SqliteStore):
    def close(self):
        if self._cursor:
            self._cursor.execute("DELETE FROM events WHERE position = (SELECT max(position) FROM events)")
        super().close()


@breaks("fencing_survives")
class ForgetsTokensOnReopening(SqliteStore):
    def __init__(self, path):
        super().__init__(path)
        self._cursor.execute("DELETE FROM tokens")


@breaks("sharing")
class DeafToOtherWriters(SqliteStore):
    def __init__(self, path):
        super().__init__(path)
        self.poll_seconds = None


@breaks("racing_stores")
class LocksOnlyItsOwnThreads(SqliteStore):
    def insert(self, writes, now_ns):
        with self._lock:
            plan_rows(writes, now_ns, 0, lambda stream: len(self.select(stream, 0, None)))
            time.sleep(0.0005)
            return super().insert(changed(writes, expected_version=None), now_ns)


@breaks("following_stores")
class ShowsPositionsOutOfOrder(SqliteStore):
    """Like a sequence on a server: a commit has its positions for a while before other connections see it."""

    unseen = set()  # noqa: RUF012

    def insert(self, writes, now_ns):
        mark = self._path, writes[0].stream, len(self.select(writes[0].stream, 0, None)) + 1
        self.unseen.add(mark)
        rows = super().insert(writes, now_ns)
        time.sleep(0.02 if writes[0].stream.endswith("0") else 0)
        self.unseen.discard(mark)
        return rows

    def select_all(self, after, limit):
        rows = super().select_all(after, limit)
        commits = [rows[at : at + 3] for at in range(0, len(rows), 3)]
        return [row for commit in commits if (self._path, *commit[0][:2]) not in self.unseen for row in commit]
