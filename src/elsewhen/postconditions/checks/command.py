"""The `command` check: an exit code, and phrases in the output."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import attrs

from elsewhen.postconditions.access import processes
from elsewhen.postconditions.access.sandbox import Sandbox
from elsewhen.postconditions.checks.entries import Entry, Keys
from elsewhen.postconditions.findings import CannotTell, Finding, Seen, failed, unless_any

_PHRASES = ("stdout_contains", "stderr_contains")


@attrs.frozen
class CommandProbe:
    """Neither the arguments nor the output is ever shown. Nor are the phrases, which are parts of the output."""

    KEYS: ClassVar[Keys] = Keys(
        ["argv"], ["cwd", "timeout_seconds", "max_output_bytes"], any_of=["exit_code", *_PHRASES]
    )

    argv: tuple[str, ...] = attrs.field(repr=False)
    exit_code: int | None
    phrases: dict[str, str] = attrs.field(repr=False)
    cwd: str
    timeout_seconds: float
    max_output_bytes: int

    @classmethod
    def parse(cls, entry: Entry) -> Self:
        return cls(
            entry.texts("argv"),
            entry.integer("exit_code", -(2**63), 2**63) if "exit_code" in entry else None,
            {key: entry.text(key) for key in _PHRASES if key in entry},
            entry.optional_text("cwd") or ".",
            entry.timeout(10),
            entry.byte_limit("max_output_bytes", 65536),
        )

    def question(self) -> list[Any]:
        return [list(self.argv), self.phrases, self.cwd, self.timeout_seconds, self.max_output_bytes]

    def look(self, sandbox: Sandbox) -> Seen:
        sandbox.require("command", "a command check")
        folder = sandbox.locate(self.cwd)
        try:
            exit_code, *streams = processes.run(self.argv, folder, self.timeout_seconds, self.max_output_bytes + 1)
        except TimeoutError:
            return {"timed_out": True}
        outputs = dict(zip(_PHRASES, streams, strict=True))
        if max(map(len, outputs.values())) > self.max_output_bytes:
            raise CannotTell(f"the command wrote more than max_output_bytes, which is {self.max_output_bytes}")
        found = {key: phrase in outputs[key].decode(errors="replace") for key, phrase in self.phrases.items()}
        return {"exit_code": exit_code, **found}

    def assess(self, seen: Seen, now: float) -> Finding:
        if "timed_out" in seen:
            return failed(f"the command was still running after {self.timeout_seconds} s")
        code = seen["exit_code"]
        complaints = {
            f"the exit code is {code}, expected {self.exit_code}": self.exit_code not in (None, code),
            "standard output lacks the expected text": seen.get("stdout_contains") is False,
            "standard error lacks the expected text": seen.get("stderr_contains") is False,
        }
        return unless_any(complaints, seen)

    def expected(self) -> Any:
        return dict.fromkeys(self.phrases, True) | ({} if self.exit_code is None else {"exit_code": self.exit_code})

    def evidence(self) -> dict[str, Any]:
        return {"argument_count": len(self.argv), "cwd": self.cwd}
