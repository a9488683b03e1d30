"""The operating system's thread. In a world, `get_ident` and `threading.local` belong to a strand instead."""

from __future__ import annotations

import threading


class RealLocal(threading.local):
    """Naming the methods here keeps them, and their speed, when those of the base class are replaced."""

    __getattribute__ = threading.local.__getattribute__
    __setattr__ = threading.local.__setattr__
    __delattr__ = threading.local.__delattr__


class _RealThread(RealLocal):
    def __init__(self) -> None:
        self.ident = threading.get_ident()  # a thread comes here before it enters any world


real_thread = _RealThread()
