"""The private part of the import system that a world relies on."""

from __future__ import annotations

import sys
from typing import Any

from elsewhen.world.compat.patching import require

_bootstrap: Any = sys.modules["_frozen_importlib"]
require(_bootstrap, "_module_locks")

module_locks: dict[str, Any] = _bootstrap._module_locks
"""By name, the locks of the modules that are being imported."""
