"""Gathers a study's stored records into measurements, and into one tidy table."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from harness.analysis.provenance import Provenance
from harness.pipeline.jobs import Jobs
from harness.pipeline.leaks import leakage_of, own_leak_counts
from harness.pipeline.prediction_files import import_predictions
from harness.pipeline.result_types import Scores, Size, Speed
from harness.pipeline.scores import stored_scores
from harness.pipeline.timings import stored_timing, timed_runs
from harness.pipeline.versions import by_other_code, same_arithmetic
from harness.store.records import Job
from harness.study.models import Model
from harness.study.study import RunSpec
from protocols.metrics import ACCURACY, METRICS, SCORES, SIZE, SPEED
from protocols.schema import split_reference

Status = Literal["done", "failed", "not run"]

LEAKAGE = ("images", "ships", "leaked_images", "leaked_ships", "not_measurable")


@dataclass(frozen=True)
class Outcome[Result]:
    """What a job came to. One that is done has no result where the row cannot have one."""

    status: Status
    result: Result | None = None
    cause: str | None = None  # of a failure


def outcome[Result](job: Job[Result]) -> Outcome[Result]:
    record = job.record()
    if record and record.state == "failed":
        return Outcome("failed", cause=f"the {job} failed: {record.result['cause']}")
    return (
        Outcome("done", job.result()) if record and record.state == "done" else Outcome("not run")
    )


def run_outcome(jobs: Jobs, run: RunSpec, reference: str) -> Outcome[Scores]:
    """Scores stored detections if that is still to do, as it is after an upgrade."""
    test, source = split_reference(reference)[0], run.model.source
    if not (source.covers(test) and run.split.test_images[test]):
        return Outcome("not run")
    for needed in filter(None, [jobs.study.threshold_source(run, reference), test]):
        if not source.reads_images:
            jobs.prediction(run, needed).once(partial(import_predictions, jobs, run, needed))
        for job in jobs.chain(run, needed)[:-1]:
            if (earlier := outcome(job)).status != "done":
                return Outcome(earlier.status, cause=earlier.cause)
    return Outcome("done", stored_scores(jobs, run, reference))


def leak_counts(jobs: Jobs, test: str) -> dict[str, int]:
    """Adds up the folds. Without a training part, only the images and the ships are counted."""
    counts: Counter[str] = Counter()
    for split in jobs.study.splits:
        counts.update(leakage_of(jobs, split, test).counts)
    return {key: counts[key] for key in (LEAKAGE if jobs.protocol.train else LEAKAGE[:2])}


def readable_size(jobs: Jobs, model: Model) -> Job[Size]:
    """An earlier release's count stands until `run` or `cost` counts again."""
    job = jobs.size(model)
    if job.record():
        return job
    accepted = by_other_code(job) if jobs.study.other_code == "accept" else None
    return same_arithmetic(job) or accepted or job


class Results:
    def __init__(self, jobs: Jobs) -> None:
        self.jobs, self.study, self.protocol = jobs, jobs.study, jobs.protocol
        study = jobs.study
        self.outcomes = {
            (run, test): run_outcome(jobs, run, test)
            for run in study.runs
            for test in study.scored_tests
        }
        self.leakage = {test: leak_counts(jobs, test) for test in study.tests}
        self.provenance = Provenance(jobs, self.leakage)
        self.size: dict[str, Outcome[Size]] = {}
        self.speed: dict[str, Outcome[Speed]] = {}
        for model in study.models:
            built = model.source.has_network
            self.size[model.name] = (
                outcome(readable_size(jobs, model)) if built else Outcome("done")
            )
            self.speed[model.name] = Outcome("not run" if built else "done")
        timing = outcome(stored_timing(jobs))
        for name in (run.model.name for run in timed_runs(jobs)):
            speed = timing.result[name] if timing.result else None
            self.speed[name] = Outcome(timing.status, speed, timing.cause)

    def scores(self, model: Model, test: str) -> list[Outcome[Scores]]:
        return [self.outcomes[run, test] for run in self.study.runs_of(model)]

    def values(
        self, model: Model, metric: str, test: str = "", convention: str | None = None
    ) -> list[Outcome[float]]:
        """Returns a score for each of the row's runs, or the row's one size or speed.

        A metric such as "ap:tanker" is that of one class.
        """
        if metric.partition(":")[0] not in SCORES:
            cost = (self.speed if METRICS[metric].kind == "speed" else self.size)[model.name]
            field = METRICS[metric].stored_as or metric
            return [Outcome(cost.status, getattr(cost.result, field, None), cost.cause)]
        return [
            Outcome(run.status, _metric(run.result, metric, convention), run.cause)
            for run in self.scores(model, test)
        ]

    def mean(self, model: Model, metric: str, test: str = "") -> float | None:
        """Returns None unless every run has a value."""
        values = [value.result for value in self.values(model, metric, test)]
        known = [value for value in values if value is not None]
        return sum(known) / len(known) if len(known) == len(values) else None

    def rows(self) -> list[dict[str, Any]]:
        """Returns the rows of results.csv, one for each number."""
        tests = dict.fromkeys([*self.protocol.tests, *self.study.scored_tests])
        said = {test: self.provenance.columns([test] if test else []) for test in (None, *tests)}
        return [
            {
                "protocol": self.study.source.name,
                "model": model.name,
                "dataset": test,
                "seed": run.seed if run else None,
                "metric": metric,
                "value": value.result,
                "status": value.status,
                **said[test],
                "model_label": label,
                "fold": run.split.fold if run else None,
            }
            for model in self.study.models
            for label in [self.provenance.model_label(model)]
            for test, run, metric, value in self._numbers(model, list(tests))
        ]

    def _numbers(
        self, model: Model, tests: list[str]
    ) -> Iterator[tuple[str | None, RunSpec | None, str, Outcome[float]]]:
        """A leak count has no run, and a size or a speed has no test either."""
        of_classes = [f"{metric}:{name}" for name in self.study.task.classes for metric in ACCURACY]
        for test in tests:
            for run, scores in zip(
                self.study.runs_of(model), self.scores(model, test), strict=True
            ):
                for metric in (*SCORES, *of_classes):
                    yield test, run, metric, Outcome(scores.status, _metric(scores.result, metric))
            if test in self.leakage:
                counts = own_leak_counts(self.jobs, model, test) or self.leakage[test]
                for metric in LEAKAGE:
                    yield test, None, metric, Outcome("done", counts.get(metric))
        for metric in (*SIZE, *SPEED):
            yield None, None, metric, self.values(model, metric)[0]


def _metric(scores: Scores | None, metric: str, convention: str | None = None) -> float | None:
    if scores is None:
        return None
    name, _, class_name = metric.partition(":")
    if class_name:
        return scores.per_class[class_name][name]
    return (scores.conventions[convention] if convention else scores.metrics).get(metric)
