"""Find the crash, retry and late-message bugs that ordinary tests never see."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from elsewhen.version import VERSION as __version__  # noqa: F401

if TYPE_CHECKING:
    from elsewhen.api import *  # noqa: F403
else:
    # pytest imports this package for every suite, so each name loads its module only when it is first used.

    @cache
    def _homes():
        """Return the module of each name that api.py imports, without running it."""
        import ast
        import pkgutil

        imports = (
            node for node in ast.parse(pkgutil.get_data(__name__, "api.py")).body if type(node) is ast.ImportFrom
        )
        return {alias.name: node.module for node in imports for alias in node.names}

    def __getattr__(name):
        if name == "__all__":
            return __dir__()
        if name != "invariants" and name not in _homes():
            raise AttributeError(f"module 'elsewhen' has no attribute {name!r}")
        home = _homes().get(name)
        value = globals()[name] = getattr(import_module(home), name) if home else import_module("elsewhen_invariants")
        return value

    def __dir__():
        return sorted(["invariants", *_homes()])
