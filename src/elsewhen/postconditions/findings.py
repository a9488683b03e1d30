"""What a check says of an observation, and how it says that it cannot tell."""

from __future__ import annotations

import json
from typing import Any, NamedTuple, TypeAlias

from elsewhen_invariants.verdicts import Outcome

Seen: TypeAlias = dict[str, Any]
"""The facts of one observation, as JSON. They hold no verdict, no secret and no path of this machine."""

_SHOWN_CHARACTERS = 120


class CannotTell(Exception):
    """The evidence is missing or ambiguous, so the check is UNKNOWN. The message names the cause."""


class Finding(NamedTuple):
    outcome: Outcome
    summary: str
    observed: Any = None
    witness: tuple[str, ...] = ()
    """The ids of the subject's own events, where the check was about some."""


def failed(summary: str, observed: Any = None) -> Finding:
    return Finding(Outcome.FAIL, summary, observed)


def unless_any(complaints: dict[str, bool], observed: Any) -> Finding:
    """Fail with each complaint that is true, and pass if there is none."""
    summary = "; ".join(complaint for complaint, true in complaints.items() if true)
    return failed(summary, observed) if summary else Finding(Outcome.PASS, "as expected", observed)


def shown(value: Any) -> str:
    """Return a JSON value in a form short enough for a sentence."""
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}..."
