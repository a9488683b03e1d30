"""The public surface as text. `python -m tests.promises.surface` rewrites the snapshot."""

import argparse
import enum
import inspect
from importlib import import_module
from pathlib import Path

from elsewhen.cli.main import COMMANDS

SNAPSHOT = Path(__file__).with_name("surface.txt")
MODULES = (
    "elsewhen",
    "elsewhen_spi",
    "elsewhen_spi.conformance",
    "elsewhen_stores",
    "elsewhen_invariants",
    "elsewhen.seam",
)
# The library builds these, so their constructors are not promised.
BUILT_FOR_THE_USER = {
    "Challenge",
    "Failure",
    "Faults",
    "Genome",
    "Report",
    "Run",
    "Scan",
    "Spec",
    "Verification",
    "World",
}
# Members that have no underscore only because another package uses them.
INTERNAL = {
    "adopting",
    "asked",
    "explored",
    "listed",
    "watch",
    "findings",
    "forget",
    "of",
    "identified",
    "insert_one",
    "insert_struck",
    "observe_outside",
    "select_struck",
    "strike",
}
# The fields of these declarations that the reference describes. The rest are for our own adapters.
PROMISED = {
    "FaultKind": {"name", "default", "duration", "parameters", "counts", "sizes", "check", "wording"},
    "Operation": {"name", "kinds", "access", "event_is_shape", "doing"},
}


def parameters(function, only=None):
    def shown(parameter):
        default = parameter.default
        plain = default is parameter.empty or isinstance(default, int | float | str | tuple | dict | None)
        return parameter.replace(annotation=parameter.empty, default=default if plain else ...)

    found = inspect.signature(function).parameters.values()
    return str(
        inspect.Signature(
            [shown(each) for each in found if each.name not in ("self", "cls") and each.name in (only or [each.name])]
        )
    )


def constructor(cls):
    """Return the function that users call a class through, if they may."""
    ours = [each for each in cls.__mro__ if each.__module__.startswith("elsewhen")]
    builders = [vars(each)[method] for each in ours for method in ("__new__", "__init__") if method in vars(each)]
    if not builders or getattr(cls, "_is_protocol", False) or issubclass(cls, enum.Enum):
        return None
    return None if cls.__name__ in BUILT_FOR_THE_USER else getattr(builders[0], "__func__", builders[0])


def describe(name, value):
    if not inspect.isclass(value):
        yield name + (parameters(value) if inspect.isfunction(value) else "")
        return
    ours = [cls for cls in value.__mro__ if cls.__module__.startswith("elsewhen")]
    only, builder = PROMISED.get(value.__name__), constructor(value)
    yield name + (parameters(builder, only) if builder else "")
    members = {member for cls in ours for member in (*vars(cls), *inspect.get_annotations(cls))}
    for member in sorted(only or members - INTERNAL):
        if not member.startswith("_"):
            method = getattr(value, member, None)
            yield f"{name}.{member}" + (
                parameters(method) if inspect.isfunction(method) or inspect.ismethod(method) else ""
            )


def options(name, parser):
    yield name
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for word, inner in action.choices.items():
                yield from options(f"{name} {word}", inner)
        else:
            yield from (f"{name} {flag}" for flag in action.option_strings if flag not in ("-h", "--help"))


def surface():
    seen = set()
    for module in map(import_module, MODULES):
        for name in sorted(module.__all__):
            value = getattr(module, name)
            yield from (
                [f"{module.__name__}.{name}"] if id(value) in seen else describe(f"{module.__name__}.{name}", value)
            )
            seen.add(id(value))
    yield from describe("elsewhen.adapters.recorder.Recorder", import_module("elsewhen.adapters.recorder").Recorder)
    for command in COMMANDS:
        parser = argparse.ArgumentParser()
        import_module(f"elsewhen.cli.{command.replace('-', '_')}").add_arguments(parser)
        yield from options(f"$ elsewhen {command}", parser)


if __name__ == "__main__":
    SNAPSHOT.write_text("".join(f"{line}\n" for line in surface()))
