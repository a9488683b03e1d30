"""An approvals service. It is an ordinary FastAPI application, and knows nothing of how it is tested."""

import time

from fastapi import FastAPI
from pydantic import BaseModel, Field

SECOND_NS = 10**9
WINDOW_SECONDS = 600
CREDIBLE = 0.6


class Report(BaseModel):
    confidence: float = Field(ge=0, le=1)


class Correction(BaseModel):
    corrects: str = Field(min_length=1)


def create_app(grace_seconds: int = 0) -> FastAPI:
    """Escalate on two credible, uncorrected reports in the window. Each must first stand for `grace_seconds`."""
    app = FastAPI()
    reports: dict[str, tuple[int, Report]] = {}
    corrections: dict[str, Correction] = {}

    @app.put("/reports/{report_id}", status_code=204)
    def put_report(report_id: str, report: Report) -> None:
        reports.setdefault(report_id, (time.time_ns(), report))

    @app.put("/corrections/{correction_id}", status_code=204)
    async def put_correction(correction_id: str, correction: Correction) -> None:
        corrections.setdefault(correction_id, correction)

    @app.get("/decision")
    async def get_decision() -> dict[str, str | list[str]]:
        now_ns, corrected = time.time_ns(), {correction.corrects for correction in corrections.values()}
        standing = [
            report_id
            for report_id, (received_ns, report) in reports.items()
            if grace_seconds * SECOND_NS <= now_ns - received_ns <= WINDOW_SECONDS * SECOND_NS
            and report.confidence >= CREDIBLE
            and report_id not in corrected
        ]
        return {"option": "escalate" if len(standing) >= 2 else "monitor", "reports": standing}

    return app


def create_immune_app() -> FastAPI:
    """Give each report six minutes in which to be corrected, so that a fresh one cannot tip the decision."""
    return create_app(grace_seconds=360)
