"""Fifteen known bugs, each with a fixed twin: twelve from public reports, and three that need three faults.

The corpus measures the search, so a subject changes only to correct a mistake in it, never to suit a strategy.
"""

from bench.corpus import (
    blind_retry,
    clock_steps_back,
    double_charge,
    early_switch_to_live,
    forgotten_void,
    job_outruns_replica,
    lost_wakeup,
    old_webhook_wins,
    read_below_quorum,
    recovery_gives_up,
    skipped_commit,
    two_lease_owners,
    version_hole,
    writes_race_checkpoint,
    zombie_row,
)
from bench.corpus.bug import Bug

__all__ = ["CORPUS", "Bug"]

CORPUS = [
    double_charge.BUG,
    skipped_commit.BUG,
    two_lease_owners.BUG,
    version_hole.BUG,
    lost_wakeup.BUG,
    blind_retry.BUG,
    old_webhook_wins.BUG,
    early_switch_to_live.BUG,
    job_outruns_replica.BUG,
    clock_steps_back.BUG,
    recovery_gives_up.BUG,
    writes_race_checkpoint.BUG,
    forgotten_void.BUG,
    read_below_quorum.BUG,
    zombie_row.BUG,
]
