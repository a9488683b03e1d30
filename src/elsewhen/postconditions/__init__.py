"""Postconditions: checks that an action really changed the outside world."""

from elsewhen.postconditions.access.sandbox import fresh_root
from elsewhen.postconditions.spec.reports import Verification, is_sealed, report_text, seal_report
from elsewhen.postconditions.spec.specs import Spec, load_spec, verify

__all__ = ["Spec", "Verification", "fresh_root", "is_sealed", "load_spec", "report_text", "seal_report", "verify"]
