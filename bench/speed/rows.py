"""Every row, by the name that selects it."""

from bench.speed import echo, growth, races, release, scenario, service, shop, startup, stores, worker
from bench.speed.measuring import RowMaker

ROWS: dict[str, RowMaker] = {
    "worker": worker.worker,
    "crowded": worker.crowded_worker,
    "shrink": worker.shrunk_failure,
    "default-search": release.default_search,
    "port-alert": scenario.port_alert,
    "memory-appends": stores.memory_appends,
    "sqlite-batches": stores.sqlite_batches,
    "sqlite-reads": stores.sqlite_reads,
    "sqlite-appends": stores.sqlite_appends,
    "calm-wrapper": stores.calm_wrapper,
    "approvals": service.approvals,
    "pytest": startup.pytest_startup,
    "verify": startup.verify,
    "growth-events": growth.events,
    "growth-memory": growth.memory,
    "growth-points": growth.first_fault,
    "cores": growth.cores,
    "cores-postgres": races.cores,
    "thread-race": races.thread_race,
    "postgres-race": races.postgres_race,
    "echo": echo.echo,
    "shop": shop.shop,
}
