"""Reads the losses that trainings logged."""

from statistics import fmean

from msgspec import DecodeError, json

from harness.pipeline.jobs import Jobs
from harness.store.places import CURVES
from harness.study.models import Model
from harness.study.study import RunSpec


def logged_losses(jobs: Jobs, run: RunSpec) -> list[dict[str, float]]:
    """Returns each logged step with its loss terms. A missing or damaged log gives no steps."""
    if not run.model.source.learns:
        return []
    try:
        return json.decode((jobs.training(run).folder / CURVES).read_bytes())["losses"]
    except OSError, DecodeError:
        return []


def total_loss(jobs: Jobs, model: Model) -> dict[int, float]:
    """Returns the sum of the loss terms, as a mean over the row's runs, at each step that all of
    them logged."""
    totals = [
        {
            int(point["step"]): sum(loss for term, loss in point.items() if term != "step")
            for point in logged_losses(jobs, run)
        }
        for run in jobs.study.runs_of(model)
    ]
    steps = sorted(set(totals[0]).intersection(*totals))
    return {step: fmean(total[step] for total in totals) for step in steps}
