"""Taking credentials out of HTTP traffic. Production services import this, so it loads nothing of the simulator.

The recorder uses `scrubber` and `selection`. `Redactor` serves the journal alone.
"""

from elsewhen.adapters.redaction.journal import Redactor

__all__ = ["Redactor"]
