"""Threads, pools, locks and thread-locals as strands of a process. ADR 20 gives the reasons."""
