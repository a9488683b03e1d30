"""What the figures were measured on."""

import os
import platform
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from bench.speed.peers import DRIVERS

PACKAGES = ("elsewhen", *DRIVERS, "frontrun", "eventsourcing", "worldstate-check", "pytest", "httpx", "apsw")


def processor() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text(encoding="utf-8").splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


def version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "absent"


def describe_machine() -> list[str]:
    load = f", load {os.getloadavg()[0]:.1f}" if hasattr(os, "getloadavg") else ""
    return [
        f"{processor()}, {os.cpu_count()} cores{load}, {platform.system()} {platform.machine()}, "
        f"{platform.python_implementation()} {platform.python_version()}",
        ", ".join(f"{package} {version(package)}" for package in PACKAGES),
    ]
