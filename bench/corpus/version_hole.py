"""An aggregate's pending events are cleared before the append succeeds, so a retry saves nothing."""

import elsewhen as ew
from bench.corpus.bug import Bug
from bench.corpus.retrying import retried

CARTS = range(8)
COMMANDS = ("Opened", "ItemAdded", "CheckedOut")


class Cart:
    def __init__(self, number: int) -> None:
        self.stream = f"cart-{number}"
        self.playhead = 0
        self.pending: list[ew.Event] = []

    def record(self, kind: str) -> None:
        self.playhead += 1
        self.pending.append(ew.Event(kind, {"playhead": self.playhead}))


def carts(world: ew.World, *, clear_on_success: bool) -> None:
    def save(cart: Cart) -> None:
        events = cart.pending
        if not clear_on_success:
            cart.pending = []
        if events:
            world.store.append(cart.stream, *events)
        cart.pending = []

    def service() -> None:
        for cart in map(Cart, CARTS):
            for kind in COMMANDS:
                cart.record(kind)
                retried(world, save, cart)

    world.spawn("service", service)
    world.run()
    for number in CARTS:
        playheads = [record.payload["playhead"] for record in world.store.read(f"cart-{number}")]
        assert playheads == list(range(1, len(playheads) + 1)), "a cart's versions have no hole"


def buggy(world: ew.World) -> None:
    carts(world, clear_on_success=False)


def fixed(world: ew.World) -> None:
    carts(world, clear_on_success=True)


BUG = Bug(
    name="version_hole",
    buggy=buggy,
    fixed=fixed,
    faults=("reject",),
    draws=(ew.FaultDraw("reject", process="service", op="append", target="cart-0", event="Opened"),),
    fix="Clear the pending events only once the append has succeeded.",
    report="patchlevel/event-sourcing#313",
)
