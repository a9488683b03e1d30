"""The approvals service as a subject."""

from __future__ import annotations

from importlib.util import find_spec
from pathlib import Path

from elsewhen.adapters.services.service import Service
from elsewhen.scenario.loading import load_scenario
from elsewhen.scenario.served import with_services
from elsewhen.world import Subject
from elsewhen_spi import InputError


def approvals_service(*, immune: bool = False, report_kind: str = "report") -> Service:
    """Return the service, wired to take events of `report_kind` and their corrections."""
    if missing := [name for name in ("fastapi", "httpx") if find_spec(name) is None]:
        raise InputError(f"the sample service needs {' and '.join(missing)}: pip install {' '.join(missing)}")
    from elsewhen.samples.service_app import create_app, create_immune_app

    return Service(
        create_immune_app if immune else create_app,
        routes={report_kind: "PUT /reports/{id}", "correction": "PUT /corrections/{id}"},
        decision="GET /decision",
        option=lambda response: response.json()["option"],
    )


def service_subject(*, immune: bool = False) -> Subject:
    """Return the service in a scenario where a late correction flips its decision, unless it is `immune`."""
    service = approvals_service(immune=immune)
    scenario = load_scenario(Path(__file__).with_suffix(".yaml"))
    if immune:
        scenario.name += "_immune"  # a challenge tells its subject from its control by name
    return with_services(scenario, {"approvals": service})
