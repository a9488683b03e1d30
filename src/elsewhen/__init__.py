"""Find the crash, retry and late-message bugs that ordinary tests never see."""

from importlib import import_module
from typing import TYPE_CHECKING

from elsewhen.version import VERSION as __version__  # noqa: F401

if TYPE_CHECKING:
    from elsewhen.api import *  # noqa: F403
else:
    # pytest imports this package for every suite, so nothing loads until a name is used.
    def __getattr__(name):
        if name.startswith("__") and name != "__all__":
            raise AttributeError(f"module 'elsewhen' has no attribute {name!r}")
        api = import_module("elsewhen.api")
        if name != "__all__" and name not in api.__all__:
            raise AttributeError(f"module 'elsewhen' has no attribute {name!r}")
        value = globals()[name] = getattr(api, name)
        return value

    def __dir__():
        return sorted(__getattr__("__all__"))
