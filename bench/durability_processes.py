"""Writers that are killed, and writers that race."""

from __future__ import annotations

import multiprocessing
import os
import random
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path
from threading import Barrier

from bench.durability_ledger import Violation, commit_next, recover
from elsewhen_spi import Conflict, Event
from elsewhen_stores import SqliteStore

RACERS = 4
_KILLS_PER_FILE = 10
_BEGUN, _ACKNOWLEDGED = b"(", b")"


def kill_writers(folder: Path, kills: int) -> int:
    """SIGKILL writers until `kills` of them have died inside a commit. Return how many were killed in all."""
    chance = random.Random(0)
    killed = mid_write = done = 0
    while mid_write < kills:
        path = folder / f"{killed // _KILLS_PER_FILE}.db"
        done = done if path.exists() else 0
        command = [sys.executable, "-m", __name__, str(path), str(done)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=Path(__file__).parent.parent) as writer:
            assert writer.stdout is not None
            marks = writer.stdout.read(1)
            time.sleep(chance.uniform(0, 0.02))
            writer.kill()
            marks += writer.stdout.read()
        if writer.returncode >= 0:
            raise Violation(f"the writer ended by itself, with the code {writer.returncode}")
        killed += 1
        mid_write += marks.endswith(_BEGUN)
        done = recover(path, done + marks.count(_ACKNOWLEDGED))
    return killed


def _write_for_ever(path: str, done: int) -> None:
    store = SqliteStore(path)
    while True:
        os.write(1, _BEGUN)
        commit_next(store, done)
        os.write(1, _ACKNOWLEDGED)
        done += 1


def race(folder: Path, commits: int, *, files: int = 1) -> int:
    """Have four processes create each file at once and race `commits` into it. Return how many conflicts they met."""
    paths = [folder / f"{number}.db" for number in range(files)]
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(RACERS, context, _keep_barrier, (context.Barrier(RACERS),)) as pool:
        racers = [pool.submit(_run_racer, racer, paths, commits // RACERS) for racer in range(RACERS)]
        results = [racer.result() for racer in racers]
    for number, path in enumerate(paths):
        won = sorted(write for wins, _ in results for write in wins[number])
        with SqliteStore(path, read_only=True) as store:
            stored = [(record.version, record.id) for record in store.scan()]
        if stored != won or [version for version, _ in stored] != list(range(1, commits + 1)):
            raise Violation(f"{len(won)} commits were acknowledged, and {len(stored)} others are there")
    return sum(conflicts for _, conflicts in results)


_start: Barrier


def _keep_barrier(barrier: Barrier) -> None:
    global _start
    _start = barrier


def _run_racer(racer: int, paths: list[Path], commits: int) -> tuple[list[list[tuple[int, str]]], int]:
    wins: list[list[tuple[int, str]]] = []
    attempts = 0
    for path in paths:
        won: list[tuple[int, str]] = []
        version = 0
        _start.wait(120)
        with SqliteStore(path) as store:
            while len(won) < commits:
                version += len(store.read("contested", after=version))
                label = f"{racer}/{len(won)}"
                attempts += 1
                with suppress(Conflict):
                    store.append("contested", Event("Won", id=label), expected_version=version)
                    won.append((version + 1, label))
        wins.append(won)
    return wins, attempts - commits * len(paths)


if __name__ == "__main__":
    _write_for_ever(sys.argv[1], int(sys.argv[2]))
