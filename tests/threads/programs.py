"""Threaded programs made from lists of steps."""

import queue
import threading
import time
from concurrent.futures import ThreadPoolExecutor, as_completed

import elsewhen as ew
from elsewhen.world.runner import run_world, session
from elsewhen.world.setup import set_up

STEPS = "lock", "set", "wait", "put", "get", "sleep", "local", "write", "pool", "timer"
LOCAL, POOL = threading.local(), ThreadPoolExecutor(2)


def subject_of(program):
    """`program` has a list of steps for each thread."""

    def subject(world):
        def write(*what):
            world.store.append("log", ew.Event("Step", [threading.current_thread().name, *what]))

        def main():
            lock, event, items = threading.Lock(), threading.Event(), queue.SimpleQueue()

            def run(steps):
                for step in steps:
                    match step:
                        case "lock":
                            with lock:
                                write("locked")
                        case "set":
                            event.set()
                        case "wait":
                            write(event.wait(2))
                        case "put":
                            items.put(threading.get_ident())
                        case "get":
                            write(items.empty() or items.get())
                        case "sleep":
                            time.sleep(1)
                        case "local":
                            LOCAL.count = getattr(LOCAL, "count", 0) + 1
                        case "write":
                            write(vars(LOCAL))
                        case "pool":
                            write([each.result() for each in as_completed([POOL.submit(abs, n) for n in range(3)])])
                        case "timer":
                            threading.Timer(1, write).start()

            for steps in program:
                threading.Thread(target=run, args=[steps]).start()

        world.preempt(__name__)
        world.spawn("app", main)
        world.run()

    return subject


def explored(program, seed, worlds):
    """Return the draws and the digest of each world of a search."""
    runs = []
    with session():
        for number in range(worlds):
            faults = ew.Faults.explore(seed + number, {"pause": 0.05, "crash": 0.02, "reject": 0.02})
            runs.append(run_world(set_up(subject_of(program)), faults))
    return [([draw.to_json() for draw in run.draws], run.digest) for run in runs]
