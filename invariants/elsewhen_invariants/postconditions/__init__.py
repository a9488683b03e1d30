"""Postconditions: checks that an action really changed the outside world."""

from elsewhen_invariants.postconditions.reports import Verification
from elsewhen_invariants.postconditions.roots import fresh_root
from elsewhen_invariants.postconditions.sealing import is_sealed, report_text, seal_report
from elsewhen_invariants.postconditions.specs import Spec, load_spec

__all__ = ["Spec", "Verification", "fresh_root", "is_sealed", "load_spec", "report_text", "seal_report"]
