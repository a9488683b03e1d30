"""Whole commands, timed from outside: pytest with our plugin unused, and `verify` beside worldstate-check."""

import os
import subprocess
import sys
import sysconfig
import tempfile
from functools import partial
from pathlib import Path

from bench.speed.measuring import Contender, Row, Target
from bench.speed.sampling import Stopwatch, require, scaled

FILES = {
    "test_plain.py": "def test_plain():\n    assert 1 + 1 == 2\n",
    "status.json": '{"mode": "safe", "battery": {"percent": 81}}\n',
    "deploy.log": "rollout finished\n",
    "checks.yaml": """\
version: 1
task: enter safe mode
checks:
  - {id: logged, type: file, path: deploy.log, contains: finished}
  - {id: mode, type: json, path: status.json, field: mode, operator: eq, value: safe}
  - {id: battery, type: json, path: status.json, field: battery.percent, operator: gte, value: 50}
""",
}


def seconds_a_run(command: list[str], runs: int) -> float:
    # Other installed pytest plugins would only add noise.
    environment = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as folder:
        for name, text in FILES.items():
            Path(folder, name).write_text(text, encoding="utf-8")
        with Stopwatch(wall=True) as watch:
            for _ in range(runs):
                done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
                require(done.returncode == 0, f"{' '.join(command)} succeeds: {done.stdout}{done.stderr}")
    return watch.seconds / runs


def pytest_startup(effort: float) -> Row:
    pytest, runs = [sys.executable, "-m", "pytest", "-q"], scaled(4, effort)
    contenders = [
        Contender("with the plugin", partial(seconds_a_run, [*pytest, "-p", "elsewhen"], runs), needs="pytest"),
        Contender("pytest alone", partial(seconds_a_run, pytest, runs), needs="pytest"),
    ]
    targets = [Target("with the plugin", ("pytest alone",), margin=10)]
    return Row("pytest on one plain test, with the plugin unused", "ms", contenders, targets, scale=1e3)


def verify(effort: float) -> Row:
    def sample(program: str) -> partial[float]:
        script = Path(sysconfig.get_path("scripts"), program)
        return partial(seconds_a_run, [str(script), "verify", "checks.yaml"], scaled(4, effort))

    contenders = [
        Contender("elsewhen", sample("elsewhen")),
        Contender("worldstate-check", sample("worldstate-check"), needs="worldstate_check"),
    ]
    return Row(
        "`verify` on three file checks", "ms", contenders, [Target("elsewhen", ("worldstate-check",))], scale=1e3
    )
