"""`elsewhen log`: print and filter a saved store."""

from __future__ import annotations

import argparse
import json
import re
import sys
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import islice

from elsewhen_files.hints import printable
from elsewhen_spi import EventStore, Record
from elsewhen_spi.journal import is_journal
from elsewhen_spi.values import check_number
from elsewhen_stores import SqliteStore


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("store", metavar="STORE", help="a SQLite store, such as one from `replay --save`")
    add("--stream", action="append", metavar="NAME", help="only this stream; * stands for anything (repeatable)")
    add("--kind", action="append", help="only this kind of event (repeatable)")
    add("--id", action="append", help="only this event, and its deliveries (repeatable)")
    add("--truth", action="store_true", help="leave out the journal")
    add("--after", type=int, default=0, metavar="POSITION", help="start after this position")
    add("--limit", type=int, metavar="N", help="stop after this many records")
    add("--json", action="store_true", help="print one JSON object a line")


def run(arguments: argparse.Namespace) -> int:
    check_number(arguments.after, "--after")
    check_number(arguments.limit or 0, "--limit")
    shown = 0
    with SqliteStore(arguments.store, read_only=True) as store:
        for record in islice(_matching(store, arguments), arguments.limit):
            print(_as_json(record) if arguments.json else _as_text(record))
            shown += 1
    if not shown:
        print("elsewhen: no record matches", file=sys.stderr)
    return 0


def _matching(store: EventStore, arguments: argparse.Namespace) -> Iterator[Record]:
    # Of the pattern language only * is kept, since [ and ? are ordinary in names.
    patterns = [re.sub(r"[\[?]", r"[\g<0>]", name) for name in arguments.stream or ()]
    for record in store.scan():
        if (
            record.position > arguments.after
            and not (arguments.truth and is_journal(record.stream))
            and (arguments.kind is None or record.kind in arguments.kind)
            and (arguments.id is None or record.id in arguments.id)
            and (not patterns or any(fnmatchcase(record.stream, pattern) for pattern in patterns))
        ):
            yield record


def _as_json(record: Record) -> str:
    fields = dict(zip(Record._fields[:6], record, strict=False))
    return json.dumps({**fields, "payload": record.payload, "meta": record.meta})


def _as_text(record: Record) -> str:
    seconds, nanoseconds = divmod(abs(record.time_ns), 10**9)
    time = f"{'-' * (record.time_ns < 0)}{seconds}.{f'{nanoseconds:09}'.rstrip('0'):0<3}s"
    place = f"{record.stream}:{record.version}"
    line = f"{record.position:>6}  {time:>10}  {place:<20}  {record.kind}  {record.payload_json}"
    if record.id != place:
        line += f"  id={record.id}"
    if record.meta_json != "{}":
        line += f"  meta={record.meta_json}"
    return printable(line)
