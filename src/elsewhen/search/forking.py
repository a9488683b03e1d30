"""Workers that are copies of this process, and so have all that fixtures, mocks and settings have done to it."""

from __future__ import annotations

import gc
import os
import select
import signal
import stat
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from weakref import WeakValueDictionary

import attrs

from elsewhen.world.core.kernel import here
from elsewhen.world.setup import Kept, Setup
from elsewhen.world.uncontrolled.descriptors import AVAILABLE, open_sockets
from elsewhen.world.uncontrolled.sockets import own_sockets, peer_of
from elsewhen.world.watchdog import forget_watches

_setups: WeakValueDictionary[bytes, Setup] = WeakValueDictionary()


def obstacle_to_forking() -> str | None:
    """Say why a copy of this process would not work as it does, if it would not."""
    if sys.platform != "linux" or not AVAILABLE:
        return "only Linux can copy a process safely"
    if here.kernel is not None:
        return "the search is inside a world"
    for thread in threading.enumerate():
        if thread is not threading.current_thread() and not isinstance(thread, threading._DummyThread):
            return f"the thread {thread.name} is running, and would not be in a worker"
    ours = {each.fileno() for each in own_sockets}
    for descriptor in open_sockets():
        if descriptor not in ours and (peer := peer_of(descriptor)) != "unnamed" and not _has_hung_up(descriptor):
            return f"workers would share its open connection to {peer}"
    return None


def _has_hung_up(descriptor: int) -> bool:
    poll = select.poll()
    poll.register(descriptor, select.POLLRDHUP)
    return bool(poll.poll(0))


class Inherited:
    """Pickles as a setup, for a worker that is forked while the setup is alive. Nothing of the subject is pickled."""

    def __init__(self, setup: Setup) -> None:
        self._key = os.urandom(16)
        _setups[self._key] = setup

    def __reduce__(self) -> tuple[Callable[[bytes], Setup], tuple[bytes]]:
        return _inherited, (self._key,)


def _inherited(key: bytes) -> Setup:
    return attrs.evolve(_setups[key], kept=Kept())


@contextmanager
def forking() -> Iterator[None]:
    """Python warns of a fork beside any other thread. Here that is the watchdog's, which a worker starts again."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "This process .* is multi-threaded", DeprecationWarning)
        yield


def leave_parent() -> None:
    """In a new copy: let go of what is still the parent's."""
    gc.freeze()  # the finalisers of its garbage would remove its files
    forget_watches()
    for each in list(own_sockets):
        each.close()  # or a server would not see the parent close it
    for number in os.listdir("/proc/self/fd"):
        with suppress(OSError):  # it has been closed, as the listing's own has
            _open_again(int(number))
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.set_wakeup_fd(-1)


def _open_again(descriptor: int) -> None:
    """Copies share their place in an open file. That suits output, but one's read would move another's."""
    import fcntl

    status, flags = os.fstat(descriptor), fcntl.fcntl(descriptor, fcntl.F_GETFL)
    is_output = flags & os.O_ACCMODE == os.O_WRONLY or any(os.path.samestat(status, os.fstat(each)) for each in (1, 2))
    if stat.S_ISREG(status.st_mode) and not is_output:
        own = os.open(f"/proc/self/fd/{descriptor}", flags & (os.O_ACCMODE | os.O_APPEND))
        try:
            os.lseek(own, os.lseek(descriptor, 0, os.SEEK_CUR), os.SEEK_SET)
            os.dup2(own, descriptor, os.get_inheritable(descriptor))
        finally:
            os.close(own)
