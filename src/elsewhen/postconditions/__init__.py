"""Postconditions: checks that an action really changed the outside world."""

from elsewhen.postconditions.reports import Verification
from elsewhen.postconditions.roots import fresh_root
from elsewhen.postconditions.sealing import is_sealed, report_text, seal_report
from elsewhen.postconditions.specs import Spec, load_spec

__all__ = ["Spec", "Verification", "fresh_root", "is_sealed", "load_spec", "report_text", "seal_report"]
