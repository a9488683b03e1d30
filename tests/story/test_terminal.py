"""Progress and muting."""

import io
import logging
import subprocess
import sys
import threading

import pytest

from elsewhen.report.muting import muted
from elsewhen.report.progress import showing_progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def _colour_terminal(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)


def progress_of(stream, seconds):
    now, threads = [0], threading.active_count()
    with showing_progress(stream, "[red]\x1b[2J", 2000, clock=lambda: now[0]) as show:
        for now[0] in range(seconds):
            show(now[0] * 100, 1)
            assert threading.active_count() <= threads
    return stream.getvalue()


def test_a_short_search_shows_nothing():
    assert progress_of(Terminal(), 1) == progress_of(io.StringIO(), 9) == ""


def test_a_terminal_gets_a_bar_in_which_names_stay_text():
    shown = progress_of(Terminal(), 3)
    assert "[red]\\x1b[2J: 200 of 2,000 worlds, 1 failure" in shown
    assert "\x1b[" in shown


def test_a_pipe_and_no_color_get_plain_lines(monkeypatch):
    piped = progress_of(io.StringIO(), 15)
    monkeypatch.setenv("NO_COLOR", "1")
    assert piped == progress_of(Terminal(), 15) == "[red]\\x1b[2J: 1,000 of 2,000 worlds, 1 failure\n"


def test_a_log_handler_made_while_muted_works_afterwards(capfd):
    logger = logging.Logger("late")
    with muted():
        logger.addHandler(logging.StreamHandler())
        logger.error("muted")
    logger.error("heard")
    assert capfd.readouterr().err == "heard\n"


def test_a_breakpoint_ends_the_muting():
    source = "from elsewhen.report.muting import muted\nwith muted():\n print('muted')\n breakpoint()\n pass"
    done = subprocess.run(
        [sys.executable, "-c", source], input="p 6 * 7\nc\n", capture_output=True, text=True, timeout=60
    )
    assert "(Pdb) 42" in done.stdout
    assert "muted" not in done.stdout
