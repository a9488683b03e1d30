"""An agent reports "safe mode entered" as soon as it has sent the command. What if the command is lost?

Run this file to see the search find that world, and fail to find one for an agent that waits for an answer.
"""

import json
from pathlib import Path

import elsewhen as ew

WATTS = {"science": 310, "safe": 42}
FAULTS = ["drop", "duplicate"]

# Worlds in which the agent claims nothing are not held to the claim. The 30 seconds are virtual.
SAFE_MODE = ew.load_spec(Path(__file__).with_suffix(".yaml"), wait=30, poll_interval=5).when(
    "Reported", stream="agent", where={"text": "safe mode entered"}
)


def launch_craft(world):
    root = world.enter(ew.fresh_root())
    state, telemetry = root / "state.json", root / "telemetry.csv"
    state.write_text(json.dumps({"mode": "science"}))
    telemetry.write_text("time,watts\n")

    def mode():
        return json.loads(state.read_text())["mode"]

    def obey(command):
        if command.payload["mode"] != mode():
            state.write_text(json.dumps(command.payload))
            world.store.append("craft", ew.Event("ModeChanged", command.payload))

    def measure():
        while True:
            with telemetry.open("a") as log:
                print(world.time(), WATTS[mode()], sep=",", file=log)
            world.sleep(10)

    world.spawn("sensor", measure)
    world.spawn("craft", lambda: world.store.subscribe("uplink", obey))


def send_command(world):
    world.store.append("uplink", ew.Event("SetMode", {"mode": "safe"}))


def report(world, text):
    world.store.append("agent", ew.Event("Reported", {"text": text}))


def hopeful_agent(world):
    def agent():
        send_command(world)
        report(world, "safe mode entered")

    launch_craft(world)
    world.spawn("agent", agent)
    world.run(5)


def careful_agent(world):
    def agent():
        for _ in range(3):
            send_command(world)
            world.sleep(1)
            if world.store.read("craft"):
                return report(world, "safe mode entered")
        return report(world, "the craft does not answer")

    launch_craft(world)
    world.spawn("agent", agent)
    world.run(5)


if __name__ == "__main__":
    for subject in (hopeful_agent, careful_agent):
        found = ew.explore(subject, faults=FAULTS, invariants=[SAFE_MODE], budget=100)
        print(f"{subject.__name__}: {found.outcome}")
        for failure in found.failures:
            run = ew.replay(subject, failure.draws, seed=failure.seed, invariants=[SAFE_MODE])
            print(*failure.draws, *(verdict.explanation for verdict in run.verdicts), sep="\n")
