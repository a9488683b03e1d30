"""What is searched, under which releases and faults, and for how long."""

import importlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

REDIS, PSYCOPG = "redis==8.2.1", "psycopg[binary]==3.3.11"
SQLALCHEMY = "sqlalchemy==2.1.10"
KILLS = ("crash", "crash_after")


class Case(NamedTuple):
    subject: str
    """As "package:function", in `subjects/on_package.py`."""
    requirements: tuple[str, ...]
    faults: tuple[str, ...] | None
    """None for the defaults. Fewer where the package promises less, or to keep one finding from hiding another."""
    budget: int
    """Worlds for the search."""
    scan_budget: int = 4
    """Worlds for each genome. The scan stops single faults at 40 times that."""

    @property
    def package(self) -> str:
        return self.subject.partition(":")[0]

    def load(self) -> Callable:
        """Import the subject, under whichever releases are installed."""
        module = importlib.import_module(f"bench.hunt.subjects.on_{self.package}")
        return getattr(module, self.subject.partition(":")[2])


def draws_of(name: str) -> Path:
    """The file is there only for a finding."""
    return Path(__file__).parent / f"draws/{name}.json"


_RQ = "rq==3.1.0", REDIS
_DRAMATIQ = "dramatiq==2.2.1", REDIS
_ARQ = "arq==0.28.0", "redis==5.3.1"
_CELERY = "celery==5.6.3", "kombu==5.6.2", "redis==6.4.0"
_PROCRASTINATE = "procrastinate==3.10.0", "psycopg-pool==3.3.4", PSYCOPG
_REDIS_LOCK = "python-redis-lock==4.0.1", REDIS
_POTTERY = "pottery==3.0.1", REDIS
_FILELOCK = ("filelock==4.7.0",)
_DISKCACHE = ("diskcache==5.6.4",)
_PERSIST_QUEUE = ("persist-queue==1.1.0",)
_PYSYNCOBJ = ("pysyncobj==0.3.17",)
_NO_POWER_LOSS = (*KILLS, "reject", "lost_ack", "pause", "delay", "partition", "split")

CASES = {
    "rq-one-queue": Case("rq:one_queue", _RQ, None, 100),
    "rq-two-queues": Case("rq:two_queues", _RQ, KILLS, 40),
    "dramatiq-kills": Case("dramatiq:redelivery", _DRAMATIQ, KILLS, 40),
    "dramatiq-network": Case("dramatiq:redelivery", _DRAMATIQ, ("reject", "lost_ack"), 40),
    "arq-jobs": Case("arq:pessimistic_execution", _ARQ, None, 40),
    "arq-cron": Case("arq:unique_cron", _ARQ, None, 80),
    "celery-brpop": Case("celery:acks_late", _CELERY, KILLS, 40),
    "procrastinate": Case("procrastinate:stalled_jobs", _PROCRASTINATE, (*KILLS, "reject", "lost_ack"), 40),
    "huey": Case("huey:at_most_once", ("huey==3.5.6", REDIS), None, 40),
    "apscheduler-due-job": Case("apscheduler:persistent_jobs", ("apscheduler==3.11.4", SQLALCHEMY, PSYCOPG), KILLS, 40),
    "redis-py": Case("redis:lock", (REDIS,), None, 300),
    "python-redis-lock": Case("redis_lock:auto_renewal", _REDIS_LOCK, (*KILLS, "reject", "lost_ack"), 120, 12),
    "pottery-redlock": Case("pottery:redlock", _POTTERY, None, 40),
    "pottery-next-id": Case("pottery:next_id", _POTTERY, None, 40),
    "filelock-native": Case("filelock:native", _FILELOCK, None, 300),
    "filelock-soft": Case("filelock:soft", _FILELOCK, (*KILLS, "pause"), 300),
    "diskcache-small": Case("diskcache:small_values", _DISKCACHE, (*KILLS, "pause"), 300),
    "diskcache-large": Case("diskcache:large_values", _DISKCACHE, KILLS, 300),
    "diskcache-deque": Case("diskcache:rotation", _DISKCACHE, KILLS, 300),
    "persist-queue-file": Case("persistqueue:file_queue", _PERSIST_QUEUE, KILLS, 300, 30),
    "persist-queue-ack": Case("persistqueue:ack_queue", _PERSIST_QUEUE, (*KILLS, "pause"), 300),
    "psycopg-pool": Case("psycopg_pool:no_leak", ("psycopg-pool==3.3.4", PSYCOPG), None, 40),
    "sqlalchemy": Case("sqlalchemy:no_leak", (SQLALCHEMY, PSYCOPG), None, 40),
    "pysyncobj-first-start": Case("pysyncobj:first_start", _PYSYNCOBJ, KILLS, 40),
    "pysyncobj-replication": Case("pysyncobj:replication", _PYSYNCOBJ, _NO_POWER_LOSS, 40),
}
