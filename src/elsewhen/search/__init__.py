"""Finding failing lists of draws, shrinking them, and saying what was ruled out."""

from elsewhen.search.api import explore, minimize, prepare
from elsewhen.search.results.reports import Failure, Interrupted, Report
from elsewhen.search.search import Hooks

__all__ = ["Failure", "Hooks", "Interrupted", "Report", "explore", "minimize", "prepare"]
