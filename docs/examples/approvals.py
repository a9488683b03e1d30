"""The FastAPI approvals service and its immune variant, driven from Python.

The application is `elsewhen/samples/service_app.py`, which `elsewhen demo` runs too.
"""

import elsewhen as ew
from elsewhen.samples.service_app import create_app, create_immune_app


def subject_for(factory):
    service = ew.Service(
        factory,
        routes={"report": "PUT /reports/{id}", "correction": "PUT /corrections/{id}"},
        decision="GET /decision",
        option=lambda response: response.json()["option"],
    )

    def subject(world):
        desk = service.start(world, "desk", streams=["field"])
        world.store.append("field", ew.Event("report", {"confidence": 0.8}, id="first-report"))
        world.sleep(200)
        world.store.append("field", ew.Event("report", {"confidence": 0.7}, id="second-report"))
        world.sleep(200)
        world.store.append("field", ew.Event("correction", {"corrects": "second-report"}, id="retraction"))
        world.sleep(100)
        desk.decide("escalation")

    subject.default_faults = ("delay", "duplicate")
    return subject


approvals = subject_for(create_app)
immune_approvals = subject_for(create_immune_app)
