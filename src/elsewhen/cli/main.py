"""Dispatch to one command. Each lives in a module with `add_arguments(parser)` and `run(arguments)`."""

from __future__ import annotations

import argparse
import io
import os
import re
import sys
from collections.abc import Sequence
from importlib import import_module

COULD_NOT_TELL = 2

COMMANDS = {
    "demo": "find, shrink and carry over a bug in a system that ships with elsewhen",
    "init": "write a starter file",
    "validate": "check files without running them",
    "explore": "search for faults that break a target",
    "replay": "run one list of draws",
    "points": "list the places where a fault could strike, as draws",
    "minimize": "shrink a failing list of draws",
    "genome": "carry a failure from one system to another",
    "report": "write a failure or a saved run as a web page",
    "check": "judge a saved store or a history, and detect tampering",
    "log": "print a saved store",
    "export": "write a world or a search as a plain SQL database",
    "verify": "check postconditions on the outside world",
    "verify-report": "check that a report has not been edited",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit code: 0 holds, 1 fails, 2 could not tell."""
    from elsewhen_spi import InputError, StoreError

    _never_fail_to_print()
    arguments = _parse(list(map(_with_home, sys.argv[1:] if argv is None else argv)))
    try:
        code: int = arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader left, as `head` does. Python would complain again while flushing at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return COULD_NOT_TELL
    except (InputError, StoreError, OSError) as error:
        from elsewhen_files.hints import printable

        print(printable(f"elsewhen: {error}"), file=sys.stderr)
        return COULD_NOT_TELL
    except KeyboardInterrupt:
        print("elsewhen: interrupted", file=sys.stderr)
        return COULD_NOT_TELL
    except BaseException as error:
        if type(error).__name__ == "BdbQuit":
            print(f"elsewhen: {str(error) or 'the debugger was told to quit'}", file=sys.stderr)
            return COULD_NOT_TELL
        # Python's own exit code for a crash is 1, which here would read as "a failure was found".
        import traceback

        traceback.print_exc()
        return COULD_NOT_TELL
    return code


def _never_fail_to_print() -> None:
    """Spell out a character that the terminal's encoding lacks, as Python does on stderr. Fill in a closed stream."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "w", encoding="utf-8"))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def _with_home(word: str) -> str:
    """A shell leaves the tilde in `--out=~/x` alone, and a folder named ~ is a trap."""
    option = re.fullmatch(r"(--[a-z-]+=)(~/.*)", word)
    return word if option is None else option[1] + os.path.expanduser(option[2])


def _parse(words: Sequence[str]) -> argparse.Namespace:
    parser = _parser(words[0] if words else "")
    arguments, rest = parser.parse_known_args(words)
    # argparse gives up on an optional operand once it has met an option, as in `replay TARGET --json DRAWS`.
    if rest and not rest[0].startswith("-") and getattr(arguments, "draws", "") is None:
        arguments.draws = rest.pop(0)
    if rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    return arguments


class _Parser(argparse.ArgumentParser):
    """Commands and their actions get this class too."""

    def format_help(self) -> str:
        from elsewhen.cli.epilogues import epilogue

        words = [word for word in self.prog.split()[1:] if word.islower()]
        return f"{super().format_help()}\n{epilogue(' '.join(words))}\n"


def _parser(chosen: str) -> argparse.ArgumentParser:
    from elsewhen.version import VERSION

    parser = _Parser(prog="elsewhen", description="Find crash, retry and late-message bugs.")
    parser.add_argument("--version", action="version", version=f"elsewhen {VERSION}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name == chosen:  # importing only this one keeps start-up short
            module = import_module(f"elsewhen.cli.{name.replace('-', '_')}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser
