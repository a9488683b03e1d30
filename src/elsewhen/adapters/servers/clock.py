"""The world's time for a real server: a preloaded `gettimeofday` that reads a mapping which we write.

    clock = Clock(daemon.folder)                  # in `Daemon.launch`; it compiles the library
    daemon.start(command, clock.environment, ...)
    clock.set(seam.date_ns)                       # before each request
    clock.release()                               # back to real time, as it is at first

Once the server is up, `clock.problem` is None or says why it runs on real time. Then `set` does nothing, and traffic
that depends on the server's time must go to `seam.escape`. Only `gettimeofday` is replaced, so the server's own
housekeeping, which uses other clocks, goes on.
"""

from __future__ import annotations

import mmap
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from elsewhen.adapters.servers.cache import Entry

_SOURCE = r"""
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* 0: microseconds since 1970, or below 0 for real time. 1: set once this is loaded. The rest are free. */
static volatile int64_t *shared;

__attribute__((constructor)) static void attach(void) {
    const char *path = getenv("ELSEWHEN_CLOCK");
    int file = path ? open(path, O_RDWR) : -1;
    if (file < 0) return;
    void *mapping = mmap(0, 64, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (mapping == MAP_FAILED) return;
    shared = mapping;
    shared[1] = 1;
}

/* Declared under another name, since C libraries disagree on its second parameter. */
struct moment { time_t seconds; long microseconds; };
int world_time(struct moment *, void *) __asm__("gettimeofday");

int world_time(struct moment *moment, void *zone) {
    int64_t now = shared ? shared[0] : -1;
    if (now < 0) {
        struct timespec real;
        clock_gettime(CLOCK_REALTIME, &real);
        now = (int64_t)real.tv_sec * 1000000 + real.tv_nsec / 1000;
    }
    if (moment) *moment = (struct moment){now / 1000000, now % 1000000};
    return 0;
}
"""
_SIZE = 64
_REAL_TIME = -1


class Clock:
    def __init__(self, folder: Path, more_source: str = "") -> None:
        """`more_source` is C for the same library. It may report to `slot` by writing `shared[2]` and up."""
        file, library = folder / "clock", folder / "clock.so"
        with open(file, "x+b") as opened:
            opened.truncate(_SIZE)
            os.fchown(opened.fileno(), folder.stat().st_uid, -1)
            self._slots = memoryview(mmap.mmap(opened.fileno(), _SIZE)).cast("q")
        self.release()
        self._failure = compile_library(_SOURCE + more_source, library)
        self.environment = {} if self._failure else {"LD_PRELOAD": str(library), "ELSEWHEN_CLOCK": str(file)}
        """For the server alone."""

    @property
    def problem(self) -> str | None:
        """Completes "the server runs on real time, because ..."."""
        return self._failure or (None if self._slots[1] else "it did not load the library that sets its clock")

    def set(self, time_ns: int) -> None:
        """Make it this long after 1970 began, until further notice. The server sees whole microseconds."""
        self._slots[0] = max(time_ns // 1000, 0)

    def release(self) -> None:
        self._slots[0] = _REAL_TIME

    def slot(self, number: int) -> int:
        return self._slots[number]


def compile_library(source: str, library: Path) -> str | None:
    """Return what went wrong, if anything."""
    if sys.platform != "linux":
        return "its clock can be set only on Linux"
    chosen = shlex.split(os.environ.get("CC", ""))
    compiler = next(
        (each for each in ([chosen] if chosen else [["cc"], ["gcc"], ["clang"]]) if shutil.which(each[0])), None
    )
    if compiler is None:
        return "there is no C compiler to build its clock: install gcc, or set CC"
    command = [*compiler, "-shared", "-fPIC", "-O1", "-x", "c", "-", "-ldl"]
    entry = Entry("library", filter(None, map(shutil.which, compiler)), command, source)
    if (content := entry.read()) is not None:
        library.write_bytes(content)
    elif problem := _compile([*command, "-o", str(library)], source, library):
        return problem
    else:
        entry.write(library.read_bytes())
    library.chmod(0o755)
    return None


def _compile(command: list[str], source: str, library: Path) -> str | None:
    try:
        built = subprocess.run(command, input=source, capture_output=True, text=True, errors="replace", timeout=30)
    except (OSError, subprocess.SubprocessError) as error:
        return f"the C compiler could not be run ({type(error).__name__})"
    if built.returncode or not library.exists():
        said = next((line.partition("error: ")[2] for line in built.stderr.splitlines() if "error: " in line), "")
        return f"the C compiler could not build its clock ({said or f'status {built.returncode}'})"
    return None
