"""The scenarios that ship with elsewhen."""

from pathlib import Path
from typing import Literal, TypeAlias

Sample: TypeAlias = Literal["cold_chain", "card_fraud", "card_fraud_immune", "starter"]


def sample_path(name: Sample) -> Path:
    """Return a shipped scenario's file.

    In `cold_chain` a late correction flips a decision. `card_fraud` has the same weakness under other names, and
    `card_fraud_immune` does not. `starter` is a commented file to begin from.
    """
    return Path(__file__).with_name(f"{name}.yaml")
