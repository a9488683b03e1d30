"""`elsewhen init`: write a starter file."""

from __future__ import annotations

import argparse
import os

from elsewhen.cli.postcondition_forms import STARTER_PATH, STARTER_SPEC
from elsewhen.cli.targets import relative
from elsewhen.report.shell import as_operand, command_line
from elsewhen.scenario.samples import sample_path
from elsewhen_files.hints import printable
from elsewhen_files.output import write_atomically
from elsewhen_spi import InputError

_STARTER_TEST = '''\
"""A worker that charges orders. Run pytest on this file: it fails, and tells you why."""

import elsewhen as ew


@ew.test()
def test_each_order_is_charged_once(world: ew.World) -> None:
    world.set_date("2026-03-01")  # without this, clocks start in 1970
    charges: list[int] = []  # the payment provider: it outlives any crash

    def provider(order: int) -> None:
        # To pass, make the order an idempotency key: append it only `if order not in charges`.
        charges.append(order)

    charge = world.effect("charge", provider, key=str)  # faults can strike before and after each call

    def handle(record: ew.Record) -> None:
        order = record.payload["order"]
        if not world.store.read(f"order-{order}"):
            charge(order)
            world.store.append(f"order-{order}", ew.Event("Charged"))

    for order in range(3):
        world.store.append("orders", ew.Event("Placed", {"order": order}))
    world.spawn("worker", lambda: world.store.subscribe("orders", handle))
    world.run()
    assert sorted(charges) == [0, 1, 2]
'''


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", nargs="?", metavar="PATH", help=f"where to write it (default: {STARTER_PATH})")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--test", action="store_true", help="a pytest file (test_orders.py) instead of postconditions")
    add("--scenario", action="store_true", help="a scenario (scenario.yaml) instead of postconditions")


def run(arguments: argparse.Namespace) -> int:
    if arguments.test:
        usual, text, command = "test_orders.py", _STARTER_TEST, ["pytest"]
    elif arguments.scenario:
        usual, text, command = "scenario.yaml", sample_path("starter").read_text("utf-8"), ["elsewhen", "explore"]
    else:
        usual, text, command = STARTER_PATH, STARTER_SPEC, ["elsewhen", "verify"]
    path = usual if arguments.path is None else arguments.path
    if os.path.lexists(path):
        raise InputError("already exists, so nothing was written", path)
    if path.endswith(".py") != arguments.test:
        raise InputError("a name ending in .py and the option --test go together", path)
    write_atomically(path, text)
    print(printable(f"Created {path}. Next: {command_line(*command, as_operand(relative(path)))}"))
    return 0
