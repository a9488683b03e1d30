"""Takes a sample in a new interpreter, for work whose start-up counts, or that can be set up only once in a process."""

import importlib
import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from bench.speed.sampling import require

ROOT = Path(__file__).parents[2]


def afresh(function: str, *arguments: object, under: Sequence[str] = ()) -> float:
    """Call `module:function` of this package. `under` is a command that wraps the interpreter."""
    command = [*under, sys.executable, "-m", __name__, function, json.dumps(arguments)]
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    require(done.returncode == 0, f"{function} succeeds: {done.stderr[-2000:]}")
    return float(done.stdout.splitlines()[-1])


if __name__ == "__main__":
    module, name = sys.argv[1].split(":")
    print(getattr(importlib.import_module(f"bench.speed.{module}"), name)(*json.loads(sys.argv[2])))
