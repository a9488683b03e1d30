"""Shorthand for the tests of real code."""

import elsewhen as ew


def passes(subject, *draws, **options):
    run = ew.replay(subject, draws, **options)
    if run.error is not None:
        raise run.error
    assert run.ok, run.verdicts
    return run


def pause(seconds, **point):
    return ew.FaultDraw("pause", params={"by_ns": seconds * 10**9}, **point)


def kinds(run, stream="$world"):
    return [record.kind for record in run.store.read(stream)]
