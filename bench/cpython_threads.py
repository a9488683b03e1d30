"""Runs CPython's own tests of locks, queues, thread-locals, pools and asyncio inside a calm world, and plainly.

`python -m bench.cpython_threads` prints how many agree, and each that does not. It needs a Python that ships `test`,
with its tests of pools in a package, as 3.13 has.
"""

import doctest
import importlib
import io
import queue
import sys
import unittest
from contextlib import redirect_stdout

import elsewhen as ew

POOLS = "thread_pool", "future", "wait", "as_completed", "init", "shutdown"
SUITES = {
    "locks": ("test_threading", "Lock Event Condition Semaphore Barrier"),
    "queues": ("test_queue", ""),
    "thread-locals": ("test_threading_local", ""),
    "pools": (" ".join(f"test_concurrent_futures.test_{name}" for name in POOLS), "ThreadPool Future"),
    "asyncio": (
        " ".join(f"test_asyncio.test_{name}" for name in ["locks", "queues", "taskgroups", "timeouts", "futures2"]),
        "",
    ),
}


def cases_in(suite):
    for each in suite:
        yield from (
            cases_in(each)
            if isinstance(each, unittest.TestSuite)
            else [each] * (not isinstance(each, doctest.DocTestCase))
        )


def problem_in(case):
    result = unittest.TestResult()
    with redirect_stdout(io.StringIO()):
        type(case)(case.id().rpartition(".")[2]).run(result)
    return next((text.strip().splitlines()[-1] for _, text in result.errors + result.failures), None)


def problem_in_a_world(case):
    """A world fails on an error that nobody retrieves, and some tests leave one on purpose, so only the test counts."""
    problems = []

    def subject(world):
        world.spawn("test", lambda: problems.append((problem_in(case), world.store.read("s"))[0]))
        world.run()

    run = ew.replay(subject, max_steps=300_000)
    escaped = [verdict.explanation for verdict in run.verdicts if verdict.outcome == "UNKNOWN"]
    return next(iter(escaped or problems), None) if escaped or problems else run.verdicts[0].explanation


def main(names):
    # It would load a second copy of the C module, with a class of its own.
    importlib.import_module("test.test_queue").CSimpleQueueTest.queue = queue
    for name in names or SUITES:
        modules, words = SUITES[name]
        loaded = [
            unittest.defaultTestLoader.loadTestsFromModule(importlib.import_module(f"test.{each}"))
            for each in modules.split()
        ]
        cases = [
            case for case in cases_in(loaded) if not words or any(word in type(case).__name__ for word in words.split())
        ]
        differing = {
            case.id(): problem for case in cases if (problem := problem_in_a_world(case)) and not problem_in(case)
        }
        print(f"{name}: {len(cases) - len(differing)} of {len(cases)} agree", flush=True)
        for test, problem in differing.items():
            print(f"  {'.'.join(test.split('.')[-2:])}: {problem[:150]}")


if __name__ == "__main__":
    main(sys.argv[1:])
