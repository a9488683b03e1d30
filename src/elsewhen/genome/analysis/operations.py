"""What an operation does, as its protocol says. Users' names are compared with each other, and never read."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence

from elsewhen.search.mechanisms import shape_of
from elsewhen_stores.faults.kinds import (
    APPEND,
    CONNECT,
    DELIVER,
    FILE,
    READ,
    RECEIVE,
    REPLY,
    SEND,
    Access,
    Sort,
)
from elsewhen_stores.faults.points import Point

_HTTP = re.compile(r"(?P<part>[a-z ]+\()?(?P<method>[A-Z-]+) (?P<path>/.*?)(?(part)\))")
_SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
_SERVERS = ("redis", "postgres", "sqlite")
_SOCKET_OPS = (CONNECT.name, SEND.name, RECEIVE.name, REPLY.name)
_CREATING = {"SET", "SETNX", "HSETNX", "SADD", "INSERT", "UPDATE", "COMMIT", "open", "mkdir", "link"}
_REMOVING = {"DEL", "UNLINK", "GETDEL", "HDEL", "SREM", "EVAL", "EVALSHA", "DELETE", "unlink", "rmdir"}
_SAME_TWICE = {"DEL", "UNLINK", "unlink", "rmdir", "mkdir", "sync"}
_LONGEST_NAME = 60

Name = tuple[str, str | None, str | None]


def system_of(point: Point) -> str:
    """Return what the operation is done to, which decides the advice."""
    operation = point.operation
    if operation.system:
        return operation.system
    if point.op in _SOCKET_OPS:
        return "http" if _HTTP.fullmatch(point.event or "") else "socket"
    if point.op in (APPEND.name, READ.name, DELIVER.name):
        return "store"
    return {Sort.TURN: "threads", Sort.TASK: "tasks"}.get(operation.sort, "file" if point.op == FILE.name else "effect")


def can_be_atomic(first: Point, others: Sequence[Point]) -> bool:
    """Whether one transaction could hold them all. The store commits across streams, and a server only by itself."""
    systems = {(system_of(each), system_of(each) in ("store", "file") or each.target) for each in (first, *others)}
    return bool(others) and len(systems) == 1


def name_of(point: Point) -> Name:
    """The same work has one name, whichever process does it."""
    return point.op, point.target, point.event


def sort_of(point: Point) -> Name:
    """The same without its key or entity."""
    return shape_of(point)[1:]


def resource_of(point: Point) -> tuple[str | None, ...]:
    """Return the stream, table, key, URL, file or keyed effect that it touches."""
    system, event = system_of(point), point.event or ""
    if system in _SERVERS:
        return point.target, event.removesuffix(" (autocommit)").partition(" ")[2]
    if system == "http" and (request := _HTTP.fullmatch(event)):
        return point.target, request["path"]
    return (point.target, event) if system == "effect" else (point.target,)


def reads(point: Point) -> bool:
    if request := _request(point):
        return request["method"] in _SAFE_METHODS
    return point.operation.access is Access.READ


def writes(point: Point) -> bool:
    return lasts(point) or point.operation.access is Access.WRITE


def lasts(point: Point) -> bool:
    """Whether it may change something that a crash does not take back."""
    if request := _request(point):
        return request["method"] not in _SAFE_METHODS
    return point.operation.access is Access.COMMIT


def creates(point: Point) -> bool:
    return lasts(point) and verb_of(point) in _CREATING


def removes(point: Point) -> bool:
    """A script counts, since that is how a Redis lock is released by its owner alone."""
    return verb_of(point) in _REMOVING


def is_same_twice(point: Point) -> bool:
    """Whether doing it twice in a row is as good as once, as with removing a name."""
    return verb_of(point) in _SAME_TWICE


def verb_of(point: Point) -> str:
    return (point.event or "").partition(" ")[0] if system_of(point) in (*_SERVERS, "file") else ""


def doing(point: Point) -> str:
    """Such as "calling charge(7)"."""
    target, event = ((name or "")[:_LONGEST_NAME] for name in (point.target, point.event))
    if request := _request(point):
        return f"sending {request['method']} {request['path'][:_LONGEST_NAME]} to {target}"
    if system_of(point) in _SERVERS and point.operation.sort is Sort.CALL and point.op != REPLY.name:
        return f"running {event} on {target}"
    call = f"{target}: {event}" if " " in event else f"{target}({event})"
    words = defaultdict(str, target=target, event=event, what=event or "data", call=call)
    return point.operation.doing.format_map(words)


def _request(point: Point) -> re.Match[str] | None:
    """Match the head or the body of an HTTP request."""
    if system_of(point) != "http" or point.op in (RECEIVE.name, REPLY.name):
        return None
    match = _HTTP.fullmatch(point.event or "")
    return match if match and not (match["part"] or "").startswith("reply") else None
