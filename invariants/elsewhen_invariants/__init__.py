"""Invariants: plain functions from a store to a three-valued verdict."""

from elsewhen_invariants.verdicts import Invariant, Outcome, Verdict, judge

__all__ = ["Invariant", "Outcome", "Verdict", "judge"]
