"""What `--help` says below the options: an example, the fault kinds and the exit codes."""

from __future__ import annotations

_EXAMPLES = {
    "": [
        "explore shop.py:checkout --out failure.json",
        "replay shop.py:checkout failure.json --debug",
    ],
    "demo": ["demo --service"],
    "init": ["init --test"],
    "validate": ["validate scenario.yaml failure.json"],
    "explore": ["explore shop.py:checkout --faults crash,pause --out failure.json"],
    "replay": ["replay shop.py:checkout failure.json --debug", """replay shop.py:checkout '[{"kind": "crash"}]'"""],
    "points": ["points shop.py:checkout --faults crash --process worker"],
    "minimize": ["minimize shop.py:checkout failure.json --out short.json"],
    "genome": ["genome scan shop.py:checkout"],
    "genome extract": ["genome extract shop.py:checkout --out genome.json"],
    "genome challenge": ["genome challenge genome.json shop.py:checkout"],
    "genome scan": ["genome scan shop.py:checkout --max-singles 500"],
    "genome list": ["genome list --json"],
    "report": ["report shop.py:checkout failure.json --out failure.html"],
    "check": ["check run.db"],
    "log": ["log run.db --truth --stream 'order-*'"],
    "export": ["export run.db --out tables.db"],
    "verify": ["verify worldstate.yaml"],
    "verify-report": ["verify-report report.json"],
}
_TAKE_FAULTS = {"", "explore", "replay", "points", "minimize", "genome extract", "genome scan", "report", "export"}
_JUDGING = ("it holds", "it fails", "it could not tell, or the input is bad")
_DOING = ("done", None, "the input is bad")
_EXITS = {
    "demo": ("all went as it should", "a sample postcondition fails", "it could not tell, or the input is bad"),
    "points": ("done", None, "the world could not be trusted, or the input is bad"),
    "minimize": (None, "the draws fail, and were shrunk", "they do not fail, or the input is bad"),
    "genome challenge": (
        "TARGET reproduces it, and no control does",
        "TARGET does not, or a control does",
        "TARGET lacks what the genome needs, or the input is bad",
    ),
    "genome extract": ("done", None, "there is no failure to extract, or the input is bad"),
    **dict.fromkeys(("init", "validate", "log", "export", "genome list"), _DOING),
}


def epilogue(command: str) -> str:
    """`command` is such as "genome scan", or empty for the program itself."""
    examples = ["example:", *(f"  elsewhen {example}" for example in _EXAMPLES[command])]
    codes = [f"  {code}  {meaning}" for code, meaning in enumerate(_EXITS.get(command, _JUDGING)) if meaning]
    sections = [examples, *([_kinds()] if command in _TAKE_FAULTS else []), ["exit codes:", *codes]]
    return "\n\n".join(map("\n".join, sections))


def _kinds() -> list[str]:
    from elsewhen_stores.faults.kinds import KINDS

    width = max(map(len, KINDS)) + 1
    lines = [f"  {name + '*' * kind.default:<{width}}  {kind.summary}".rstrip() for name, kind in KINDS.items()]
    return ["fault kinds (a search tries those with a * unless told otherwise):", *lines]
