"""A world's journal as a list of things that somebody did."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Literal, TypeAlias

import attrs

from elsewhen.report.disk import file_words
from elsewhen.report.history import history_words
from elsewhen.report.network import traffic_words
from elsewhen.report.sentences import call_words, clipped, event_words, fault_phrase, request_words, value_words
from elsewhen.report.strands import Authors
from elsewhen.world.core.details import Answer, FileRead, Logged, StoreRead
from elsewhen.world.core.trace import Firing
from elsewhen.world.run import Run, trace_of
from elsewhen_invariants.reading import journal
from elsewhen_spi import Record
from elsewhen_spi.journal import FAULTS, is_journal
from elsewhen_spi.values import as_record
from elsewhen_stores.faults.kinds import APPEND, CALL, KINDS, POWER_LOSS, Action, Phase

Sort: TypeAlias = Literal[
    "append", "receive", "call", "statement", "decide", "exchange", "fault", "life",
    "link", "message", "request", "file", "loss", "invocation", "completion", "read", "log",
]  # fmt: skip
"""A link is a change in a connection or a partition. A request is a message that has a name."""

DEEDS = ("append", "call", "decide", "exchange", "request")
"""The sorts of moment that do something which the journal describes, as receiving or a statement does not."""

_OPERATIONS = ("append", "call", "statement", "exchange", "message", "request", "file")
_BY_THE_RUNNING = ("append", "call", "decide", "fault", "file", "message", "request")
_MOST_SHOWN = 60


@attrs.define(eq=False)
class Moment:
    sort: Sort
    process: str | None
    """None for the outside world."""
    words: str
    """What follows the process's name, such as "calls charge(0)"."""
    deed: Hashable
    """Equal for the same thing done again, in this world or in another."""
    record: Record
    firing: Firing | None = None
    shape: Hashable = None
    """Equal for the same sort of thing with other values, such as two appends of one kind to one stream."""
    strand: str | None = None
    """The task or thread, if it is known and is not the main thread."""
    only_reads: bool = False
    """Whether it is a statement that is known to change nothing."""
    index: int = 0
    """How many records come before its own."""
    detail: Logged | StoreRead | FileRead | None = None
    """What it stands for, if that is not in the journal."""
    answer: Answer | None = None
    """What a statement returned."""

    @property
    def step(self) -> Hashable:
        """Equal for the same thing done by the same process."""
        return self.process, self.deed

    def shows(self, field: str, text: str) -> bool:
        """Whether its words have this value of a field in them."""
        if self.sort in ("append", "receive"):
            return any(f"{start}{field}={text}{end}" in self.words for start in "( " for end in ",)")
        return self.sort == "decide" and f": {text}" in self.words


def timeline_of(run: Run) -> list[Moment]:
    """Return a run's moments in order. Bookkeeping, such as subscriptions and acknowledgements, is left out."""
    records, trace = list(run.store.scan()), trace_of(run)
    firings, authors = iter(firings_of(run)), Authors(trace)
    writers = _writers(records) if trace.details is None else None
    moments = []
    for index, record in enumerate(records):
        running = authors.at(index)
        moment: Moment | None
        if record.stream == FAULTS:
            firing = next(firings)
            deed = "fault", record.position
            moment = Moment("fault", firing.point.process, fault_phrase(firing), deed, record, firing)
        elif is_journal(record.stream):
            moment = _journalled(record)
        else:
            moment = _appended(record, running.process if writers is None else writers.get(record[:2]))
        if moment is None:
            continue
        moment.index = index
        if moment.sort == "statement":
            told = journal.Statement(record)
            moment.strand = authors.strand_of_statement(index, told.process, (told.database, told.statement))
            moment.answer = None if trace.details is None else trace.details.answers.get(index)
            moment.only_reads = (told.database, told.statement) in authors.reads
        elif moment.sort in _BY_THE_RUNNING and moment.process == running.process:
            moment.strand = running.strand
        moments.append(moment)
    return _with_requests_first(_in_order_of_effect(_after_their_pauses(moments)))


def firings_of(run: Run) -> list[Firing]:
    """Return a run's faults, each with the line that a reader would look for."""
    trace = trace_of(run)
    lines = {} if trace.details is None else trace.details.lines
    return [firing._replace(site=lines.get(firing.place, firing.site)) for firing in trace.firings]


def _appended(record: Record, writer: str | None) -> Moment:
    default_id = f"{record.stream}:{record.version}"
    words = f"appends {event_words(record, default_id)} to {clipped(record.stream, _MOST_SHOWN)}"
    shape = "append", record.stream, record.kind
    deed = shape, record.payload_json, None if record.id == default_id else record.id
    return Moment("append", writer, words, deed, record, shape=shape)


def answered(moment: Moment) -> str | None:
    """Return the id of the event whose delivery a service answers in this moment, if it does."""
    return journal.Exchange(moment.record).event if moment.sort == "exchange" else None


def _journalled(record: Record) -> Moment | None:
    match entry := journal.entry_of(record):
        case journal.Delivery():
            words = "receives " + event_words(record, f"{entry.stream}:{entry.version}")
            deed = entry.process, entry.stream, record.id, record.kind, record.payload_json
            return Moment("receive", entry.process, words, deed, record, shape=("receive", entry.stream, record.id))
        case journal.Effect() if entry.ran:
            call = entry.name, entry.key
            return Moment("call", entry.process, f"calls {call_words(*call)}", call, record, shape=("call", entry.name))
        case journal.Statement():
            call = entry.database, entry.statement
            return Moment("statement", entry.process, f"calls {request_words(*call)}", (entry.process, call), record)
        case journal.Decided():
            words = f"decides {entry.rule}: {value_words(entry.option)}"
            if entry.is_wrong:
                words += f", where the whole truth gives {value_words(entry.truth_option)}"
            return Moment("decide", entry.process, words, (record.id, repr(entry.option)), record, shape=record.id)
        case journal.Exchange():
            words = f"answers {entry.method} {clipped(entry.target, _MOST_SHOWN)}"
            words += f" with {entry.status or entry.error} {clipped(entry.response, _MOST_SHOWN)}".rstrip()
            shape = "exchange", entry.method, entry.target
            return Moment("exchange", entry.service, words, record.payload_json, record, shape=shape)
        case journal.Traffic():
            sort: Sort = "link" if record.kind != "sent" else "request" if entry.message else "message"
            return Moment(sort, entry.process, traffic_words(entry), (record.kind, record.payload_json), record)
        case journal.FileChange():
            sort = "loss" if entry.is_loss else "file"
            return Moment(sort, entry.process, file_words(entry), (record.kind, record.payload_json), record)
        case journal.HistoryEvent():
            sort, words = "invocation" if record.kind == "invoke" else "completion", history_words(entry)
            name = f"process {entry.process}" if isinstance(entry.process, int) else entry.process
            return Moment(sort, name, words, (name, words), record)
        case journal.Restarted():
            return Moment("life", entry.process, "restarts", "restarts", record)
        case journal.Crashed() if entry.cause == "error":
            return Moment("life", entry.process, "dies of that error", entry.cause, record)
        case journal.Crashed() if entry.cause == POWER_LOSS.name:
            return Moment("life", entry.process, "dies with the power", entry.cause, record)
    return None


def _writers(records: Sequence[Record]) -> dict[tuple[str, int], str]:
    """Who wrote each record of truth, by the journal alone: whoever was told of it, or a fault kept from being told."""
    writers: dict[tuple[str, int], str] = {}
    untold: dict[str | None, str | None] = {}
    last: str | None = None
    for record in records:
        if not is_journal(record.stream):
            if last := untold.pop(record.stream, last):
                writers[record.stream, record.version] = last
            continue
        last = None
        match entry := journal.entry_of(record):
            case journal.Acknowledged():
                writers[entry.stream, entry.version] = entry.process
            case journal.Fault(op=APPEND.name) if KINDS[record.kind].phase is Phase.AFTER:
                untold[entry.target] = entry.process
    return writers


def _after_their_pauses(moments: Iterable[Moment]) -> Iterator[Moment]:
    """Two faults at one point are journalled together, though the second strikes only once the pause is over."""
    waiting: list[tuple[int, Moment]] = []
    before: Firing | None = None
    for moment in moments:
        firing, now_ns = moment.firing, moment.record.time_ns
        if firing and before and firing.place == before.place and KINDS[before.draw.kind].action is Action.HOLD:
            waiting.append((now_ns + before.draw.by_ns, moment))
            continue
        before = firing
        for end_ns, fault in list(waiting):
            # A pause may also end early, when the world settles. Then only its own strand going on shows that.
            goes_on = (moment.process, moment.strand) == (fault.process, fault.strand) and moment.sort in _OPERATIONS
            if goes_on or now_ns > end_ns or (moment.process == fault.process and moment.sort == "life"):
                waiting.remove((end_ns, fault))
                yield _at(fault, min(now_ns, end_ns), moment.index)
        yield moment
    yield from (_at(fault, end_ns, moment.index + 1) for end_ns, fault in waiting)


def _at(fault: Moment, time_ns: int, index: int) -> Moment:
    return attrs.evolve(fault, record=as_record((*fault.record[:3], time_ns, *fault.record[4:])), index=index)


def _in_order_of_effect(moments: Iterable[Moment]) -> Iterator[Moment]:
    """The journal has a fault before the operation that it strikes, even one that takes effect after it."""
    held: Moment | None = None
    for moment in moments:
        if held is not None:
            struck = moment.sort in _OPERATIONS and _is_struck(moment, held)
            yield from (moment, held) if struck else (held,)
            held = None
            if struck:
                continue
        if moment.firing is not None and KINDS[moment.firing.draw.kind].phase is Phase.AFTER:
            held = moment
        else:
            yield moment
    if held is not None:
        yield held


def _with_requests_first(moments: Iterable[Moment]) -> list[Moment]:
    """The journal has a service's receipt only once it has accepted the request, after the work that it did on it."""
    ordered: list[Moment] = []
    for moment in moments:
        at = len(ordered)
        if moment.sort == "receive" and at and answered(ordered[-1]) == moment.record.id:
            at -= 1
            while at and _is_work_on(ordered[at - 1], moment):
                at -= 1
        ordered.insert(at, moment)
    return ordered


def _is_work_on(moment: Moment, receipt: Moment) -> bool:
    is_then = (moment.process, moment.record.time_ns) == (receipt.process, receipt.record.time_ns)
    return is_then and moment.sort in ("append", "call", "statement")


def _is_struck(moment: Moment, fault: Moment) -> bool:
    is_call = fault.firing is not None and fault.firing.point.op == CALL.name
    return (moment.sort == "exchange" and is_call) or moment.process == fault.process
