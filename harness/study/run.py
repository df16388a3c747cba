"""Does what a study is missing, then reports."""

from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.progress import say
from harness.store.places import CHECKPOINTS
from harness.store.records import Job
from harness.study.jobs import Jobs
from harness.study.models import Model
from harness.study.report import write_report
from harness.study.scores import score_test
from harness.study.study import open_study
from protocols.errors import InputError

if TYPE_CHECKING:
    from harness.study.worker import Worker


def run(protocol: str | Path, **settings: Any) -> dict[str, Any]:
    """Train, test and measure what is not stored yet, then write the report."""
    runner = Runner(Jobs(open_study(protocol, **settings)))
    runner.run()
    return {
        **write_report(runner.jobs),
        "trained": len(runner.trained),
        "reused": len(runner.reused - runner.trained),
        "failed": len(runner.failed),
        "steps": runner.worker.steps if runner.began_training else 0,
    }


class Runner:
    def __init__(self, jobs: Jobs) -> None:
        self.jobs, self.began_training = jobs, False
        self.trained: set[str] = set()
        self.reused: set[str] = set()
        self.failed: set[str] = set()

    @cached_property
    def worker(self) -> "Worker":
        from harness.study.worker import Worker

        return Worker(self.jobs)

    def run(self, timing: bool = True) -> None:
        jobs = self.jobs
        self._announce_other_code()
        for model in jobs.study.models:  # first, so that a bad model is refused before any training
            self._do(jobs.size(model), partial(self._size, model))
        for model, seed in jobs.runs:
            training = jobs.training(model, seed)
            if self._do(training, partial(self._train, model, seed)):
                for name in CHECKPOINTS:
                    (training.folder / name).unlink(missing_ok=True)
                self.reused.add(training.id)
                self._test(model, seed)
        if pictured := jobs.targets():
            model, job = pictured
            self._do(job, lambda: self.worker.draw_targets(model, job.folder))
        if timing and jobs.timed():
            self._do(jobs.timing(), lambda: self.worker.time())

    def _size(self, model: Model) -> dict[str, Any]:
        return self.worker.size(model)

    def _train(self, model: Model, seed: int) -> dict[str, Any]:
        steps = self.jobs.study.recipe.schedule.length
        worker, self.began_training = self.worker, True
        if model.entry.origin != "classical":
            say(f"Training {model.name}, seed {seed}: {steps:,} steps on {worker.device}")
        result = worker.train(model, seed)
        self.trained.add(self.jobs.training(model, seed).id)
        return result

    def _test(self, model: Model, seed: int) -> None:
        for test in self.jobs.tests:
            predict = partial(self._predict, model, seed, test)
            if not self._do(self.jobs.prediction(model, seed, test), predict):
                return
            score = partial(score_test, self.jobs, model, seed, test)
            self._do(self.jobs.score(model, seed, test), score)

    def _predict(self, model: Model, seed: int, test: str) -> dict[str, Any]:
        return self.worker.predict(model, seed, test)

    def _do(self, job: Job, work: Callable[[], dict[str, Any]]) -> bool:
        """Whether the job is done now. One that fails is recorded, and the others go on."""
        if job.id in self.failed:
            return False
        if job.state() == "done":
            return True
        with job.claimed():
            if job.state() == "done":
                return True
            job.write("started", {})
            try:
                job.write("done", work())
            except InputError:
                job.forget()
                raise
            except Exception as error:
                self.failed.add(job.id)
                say(f"The {job} failed: {job.fail(error)}\n  See {job.folder / 'error.log'}")
        return job.id not in self.failed

    def _announce_other_code(self) -> None:
        for model, seed in self.jobs.runs:
            job = self.jobs.training(model, seed)
            if job.state() != "done" and job.by_other_code():
                say(
                    f"The {job} is stored, but other code made it. It is kept, and trained again."
                    "\n  To take it as it is, labelled, add:  other_code=accept"
                )
