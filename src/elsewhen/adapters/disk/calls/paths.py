"""Calls that take a path: opening, and changes of names."""

from __future__ import annotations

import errno
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from elsewhen.adapters.disk.audits import is_mirrored
from elsewhen.adapters.disk.calls.descriptors import resize
from elsewhen.adapters.disk.calls.routing import Function, by_world, error_of
from elsewhen.adapters.disk.machine import Machine, live_handle
from elsewhen.adapters.disk.nodes import Entry, File, Folder, Node, Symlink
from elsewhen.adapters.disk.openings import CHANGING, Opening, moved_up
from elsewhen.adapters.disk.places import Place
from elsewhen.adapters.disk.points import OPEN_TO_READ
from elsewhen.inner_seam import Operation, Patch, collector, unwatched

_UNNAMED = getattr(os, "O_TMPFILE", 0)


def patches() -> Iterator[Patch]:
    return by_world(
        os,
        {
            "open": _open,
            "truncate": _truncate,
            "mkdir": _mkdir,
            "symlink": _symlink,
            "link": _link,
            "rename": _rename,
            "replace": _rename,
            "unlink": _unlink,
            "remove": _unlink,
            "rmdir": _rmdir,
        },
    )


@contextmanager
def _at_point(
    machine: Machine,
    place: Place,
    find: Callable[[], Place | None],
    event: str,
    code: int = errno.EIO,
    operation: Operation | None = None,
) -> Iterator[Place | None]:
    """Pass a point, and yield the place as it is by then."""
    fired = machine.seam.faults_fired
    with machine.point(place.disk, event, place.label, code, operation):
        now = place if fired == machine.seam.faults_fired else find()
        with unwatched():
            yield now


def _record(machine: Machine, place: Place, action: str, *entries: Entry) -> None:
    is_safe = machine.actor is None
    place.disk.rename(action, *entries, is_safe=is_safe)
    if is_safe:
        place.disk.ledger.sync_places(entries[-1].folder.lineage())


def _open(machine: Machine, real: Function, path: Any, flags: int, mode: int = 0o777, *, dir_fd: Any = None) -> Any:
    def find() -> Place | None:
        is_exclusive = flags & os.O_CREAT and flags & os.O_EXCL
        return machine.find(path, dir_fd, follow=not (flags & os.O_NOFOLLOW or is_exclusive))

    if (found := find()) is None or (found.status and not is_mirrored(found.status)):
        return real(path, flags, mode, dir_fd=dir_fd)
    code = errno.ENOSPC if flags & os.O_CREAT and found.node is None else errno.EIO
    with _at_point(machine, found, find, "open", code, None if flags & CHANGING else OPEN_TO_READ) as place:
        descriptor = moved_up(real(path, flags, mode, dir_fd=dir_fd))
        if place is not None:
            node = place.node
            if _UNNAMED and flags & _UNNAMED == _UNNAMED and isinstance(node, Folder):
                folder, node = node, place.disk.adopt(File(), os.fstat(descriptor))
                node.parent, node.name = folder, "(unnamed)"
            elif node is None:
                node = place.disk.adopt(File(), os.fstat(descriptor))
                _record(machine, place, "create", place.holding(node))
            elif flags & os.O_TRUNC and isinstance(node, File):
                place.disk.truncate(node, 0, is_safe=machine.actor is None)
            if isinstance(node, File) and not flags & CHANGING:
                machine.seam.note_file_read(place.label)
            machine.hold(descriptor, Opening(place.disk, node, flags))
        return descriptor


def _truncate(machine: Machine, real: Function, path: Any, length: int) -> Any:
    if handle := live_handle(path):
        return resize(handle, path, lambda: real(path, length))
    if (found := machine.find(path, follow=True)) is None:
        return real(path, length)
    with _at_point(machine, found, lambda: machine.find(path, follow=True), "truncate") as place:
        real(path, length)
        if place is not None and isinstance(file := place.node, File):
            place.disk.truncate(file, length, is_safe=machine.actor is None)
    return None


def _make(machine: Machine, action: str, path: Any, dir_fd: Any, work: Callable[[], Node]) -> None:
    if (found := machine.find(path, dir_fd)) is None:
        work()
        return
    with _at_point(machine, found, lambda: machine.find(path, dir_fd), action, errno.ENOSPC) as place:
        node = work()
        if place is not None:
            _record(machine, place, action, place.holding(place.disk.adopt(node, os.lstat(path, dir_fd=dir_fd))))


def _mkdir(machine: Machine, real: Function, path: Any, mode: int = 0o777, *, dir_fd: Any = None) -> None:
    _make(machine, "mkdir", path, dir_fd, lambda: real(path, mode, dir_fd=dir_fd) or Folder())


def _symlink(
    machine: Machine, real: Function, src: Any, dst: Any, target_is_directory: bool = False, *, dir_fd: Any = None
) -> None:
    _make(machine, "link", dst, dir_fd, lambda: real(src, dst, dir_fd=dir_fd) or Symlink(os.fsdecode(src)))


def _link(machine: Machine, real: Function, src: Any, dst: Any, **options: Any) -> Any:
    def find() -> Place | None:
        return machine.find(dst, options.get("dst_dir_fd"))

    source, found = machine.find(src, options.get("src_dir_fd")), find()
    if found is None:
        return real(src, dst, **options)
    _check_one_disk(source or found, found, src, dst)
    with _at_point(machine, found, find, "link", errno.ENOSPC) as place:
        real(src, dst, **options)
        known = machine.node_of(os.lstat(dst, dir_fd=options.get("dst_dir_fd")))
        if place is not None and known is not None:
            _record(machine, place, "link", place.holding(known[1]))
    return None


def _rename(machine: Machine, real: Function, src: Any, dst: Any, **folders: Any) -> Any:
    source: Place | None = None

    def find() -> Place | None:
        nonlocal source
        source = machine.find(src, folders.get("src_dir_fd"))
        return machine.find(dst, folders.get("dst_dir_fd"))

    found = find()
    if source is None or found is None:
        if (source or found) and _is_reachable(src, folders.get("src_dir_fd"), dst, folders.get("dst_dir_fd")):
            raise error_of(errno.EXDEV, src, dst)
        return real(src, dst, **folders)
    _check_one_disk(source, found, src, dst)
    with _at_point(machine, found, find, "rename") as place:
        real(src, dst, **folders)
        if source is not None and place is not None and source.node is not place.node:
            _record(machine, place, "rename", source.holding(None), place.holding(source.node))
    return None


def _is_reachable(src: Any, src_dir_fd: Any, dst: Any, dst_dir_fd: Any) -> bool:
    heads = (
        (os.path.dirname(os.fsdecode(path).rstrip("/")), at) for path, at in ((src, src_dir_fd), (dst, dst_dir_fd))
    )
    return all(os.access(os.path.join(head or ".", ""), os.X_OK, dir_fd=at) for head, at in heads)


def _check_one_disk(source: Place, target: Place, src: Any, dst: Any) -> None:
    """Each disk is a file system of its own, wherever its folder really is."""
    if source.disk is not target.disk:
        raise error_of(errno.EXDEV, src, dst)


def _unlink(machine: Machine, real: Function, path: Any, *, dir_fd: Any = None, action: str = "unlink") -> Any:
    if (found := machine.find(path, dir_fd)) is None:
        return real(path, dir_fd=dir_fd)
    if collector.running:  # tidying up whose time is no function of the seed, and whose process may be dead
        return None
    with _at_point(machine, found, lambda: machine.find(path, dir_fd), action) as place:
        real(path, dir_fd=dir_fd)
        if place is not None and place.node is not None:
            _record(machine, place, action, place.holding(None))
    return None


def _rmdir(machine: Machine, real: Function, path: Any, *, dir_fd: Any = None) -> Any:
    return _unlink(machine, real, path, dir_fd=dir_fd, action="rmdir")
