"""The parts of one world's network, put together, and how the world's event loop and pollers see its descriptors."""

from __future__ import annotations

import _socket
import os
import select
import socket
import stat
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from elsewhen.adapters.net.channels import Wires
from elsewhen.adapters.net.descriptors import Descriptors
from elsewhen.adapters.net.ports import Ports
from elsewhen.adapters.net.sockets import Socket
from elsewhen.inner_seam import ONLY_FAKES, Pools, Seam, current_seam, unwatched

_ALL_EVENTS = select.POLLIN | select.POLLOUT | select.POLLPRI


class Network:
    def __init__(self, seam: Seam) -> None:
        self.seam = seam
        seam.state(Pools)  # first, so that they are put back once all sockets have closed
        self.wires = Wires(seam)
        self.ports = Ports(seam)
        self.descriptors = Descriptors(seam)
        self.is_whole = False
        """True with `ew.network`. Otherwise only the addresses of outside parties are the world's."""
        self.hosts: set[str] = set()
        """The names of those parties."""
        self.secure_hosts: set[str] = set()
        self.plaintexts: dict[bytes, bytes | None] = {}
        """By the start of a TLS record that is about to be sent, the start of what it says."""
        self._pipe_watchers: dict[Callable[[], object], int] = {}
        self._pipe_events: dict[int, int] = {}
        self._changed_pipes: set[int] = set()
        self._will_look = False
        seam.serve_descriptors(self)
        seam.on_switch(self._look_later)
        seam.on_finish(self._accept_clients)

    def socket_at(self, number: int) -> Socket | None:
        entry = self.descriptors.table.get(number)
        return None if entry is None else entry.socket

    def new_socket(self, family: int, kind: int) -> Socket:
        return Socket(self.wires, self.ports, family, kind)

    def open(self, opened: Socket) -> int:
        """Return a new descriptor for a socket."""
        with unwatched():
            number = self.descriptors.renumbered(_socket.socket(opened.family, opened.kind).detach())
        self.descriptors.add(number, opened)
        return number

    def owns(self, number: int) -> bool:
        return number in self.descriptors.table

    def can_wait_for(self, number: int) -> bool:
        """Whether only code in this world can make it ready, as far as can be told."""
        with suppress(OSError):
            return self.owns(number) or not (stat.S_ISSOCK(os.fstat(number).st_mode) or os.isatty(number))
        return True

    def events(self, number: int) -> int:
        if (found := self.socket_at(number)) is not None:
            return found.channel.events()
        with unwatched():
            poll = select.poll()
            poll.register(number, _ALL_EVENTS)
            events = next((events for _, events in poll.poll(0)), 0)
        if self._pipe_events.get(number) != events:
            self._pipe_events[number] = events
            self._changed_pipes.add(number)
        return events

    def watch(self, number: int, watcher: Callable[[], object]) -> Callable[[], object]:
        """Call `watcher` when a descriptor may have changed, until the function that this returns is called."""
        watcher = partial(watcher)  # one of its own, for each descriptor
        if (found := self.socket_at(number)) is not None:
            found.channel.watchers[watcher] = None
            return partial(found.channel.watchers.pop, watcher, None)
        self._pipe_watchers[watcher] = number
        return partial(self._pipe_watchers.pop, watcher, None)

    def stop_the_dead(self) -> None:
        """A server that swallows the error which unwinds it would otherwise go round its closed sockets for ever."""
        if self.seam.has_ended and self.seam.process is not None:
            self.seam.sleep(None)

    def cost_of_a_poll(self) -> int:
        return self.wires.cost_of_a_poll()

    def _look_later(self) -> None:
        """A pipe is real, and tells nobody. So it is looked at once all who might write to it have had their turn."""
        if self._pipe_watchers and not self._will_look and not self.seam.has_ended:
            self._will_look = True
            self.seam.timer(0, self._look_at_pipes)

    def _look_at_pipes(self) -> None:
        self._will_look = False
        for number in set(self._pipe_watchers.values()):
            self.events(number)
        changed, self._changed_pipes = self._changed_pipes, set()
        for watcher, number in list(self._pipe_watchers.items()):
            if number in changed:
                watcher()

    def _accept_clients(self) -> None:
        """A client library that has used these sockets is no fake. A fault may stop one before it gets that far."""
        self.seam.allow(*(["client"] if self.seam.faults_fired else []))
        self.seam.allow(*(f"client {name}" for name in self.wires.blame.libraries - ONLY_FAKES))


def current_network() -> Network | None:
    seam = current_seam()
    return None if seam is None else seam.existing(Network)


def is_supported(family: int, kind: int) -> bool:
    return family in (socket.AF_INET, socket.AF_INET6, socket.AF_UNIX) and kind in (
        socket.SOCK_STREAM,
        socket.SOCK_DGRAM,
    )
