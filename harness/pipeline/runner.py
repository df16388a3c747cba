"""Does a study's missing jobs in this process."""

import errno
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from harness.pipeline.jobs import Jobs
from harness.pipeline.prediction_files import import_predictions
from harness.pipeline.result_types import PredictionResult, Size, TrainingResult
from harness.pipeline.scores import stored_scores
from harness.pipeline.source_check import refuse_unrecorded_edits
from harness.pipeline.target_maps import TargetMap, target_map
from harness.pipeline.timings import timed_runs, timing_job
from harness.pipeline.versions import by_other_code
from harness.progress import say
from harness.store.places import CHECKPOINTS, ERROR_LOG, TARGETS
from harness.store.records import Job
from harness.study.models import Model
from harness.study.options import RunOptions
from harness.study.study import RunSpec
from harness.timing_lock import pausable
from protocols.errors import InputError

if TYPE_CHECKING:
    from harness.pipeline.worker import Worker

FULL_DISK = (errno.ENOSPC, errno.EDQUOT)


class Runner:
    def __init__(self, jobs: Jobs, options: RunOptions | None = None) -> None:
        self.jobs, self.study, self.options = jobs, jobs.study, options or RunOptions()
        self.trained: set[str] = set()
        self.failed: set[str] = set()
        self.steps = 0

    @cached_property
    def worker(self) -> Worker:
        from harness.pipeline.worker import Worker

        return Worker(self.jobs)

    def prepare(self) -> None:
        """Does the quick jobs, so that a bad model or file is refused before any training."""
        jobs = self.jobs
        self.do_runs(run for run in self.study.runs if not run.model.source.reads_images)
        for model in self.study.models:
            if model.source.has_network:
                self._do(jobs.size(model), partial(self._size, model))
        for run in self.study.runs:
            self._try_weight_file(run)
        refuse_unrecorded_edits(jobs)
        if picture := target_map(jobs):
            self._do(picture.job, partial(self._target_map, picture))
        for job in jobs.trainings():
            if job.state() != "done" and by_other_code(job):
                say(
                    f"The {job} is stored, but other code made it. It is kept, and trained again."
                    "\n  To take it as it is, labelled, add:  other_code=accept"
                )
            job.announce()

    def do_runs(self, runs: Iterable[RunSpec]) -> None:
        """Does each training and its tests. Runs that another process holds are retried last."""
        runs, postponed = list(runs), []
        for run in runs:
            if run.model.source.learns and self.jobs.training(run).state() != "done":
                self.worker.try_batch(run)
        for run in runs:
            try:
                self._do_run(run, wait=False, retry=True)
            except TimeoutError:
                postponed.append(run)
        for run in postponed:
            self._do_run(run, wait=True, retry=False)  # the other process's failure stands

    def do_test(self, run: RunSpec, test: str, wait: bool = True, retry: bool = True) -> bool:
        predict = partial(self._predict, run, test)
        if done := self._do(self.jobs.prediction(run, test), predict, wait, retry):
            stored_scores(self.jobs, run, test)
        return done

    def time(self) -> None:
        if timed_runs(self.jobs):
            self._do(timing_job(self.jobs), lambda: self.worker.time())

    def fail(self, job: Job[Any], error: Exception) -> None:
        self.failed.add(job.id)
        say(f"The {job} failed: {job.fail(error)}\n  See {job.folder / ERROR_LOG}")

    def _do_run(self, run: RunSpec, wait: bool, retry: bool) -> None:
        if run.model.source.has_training:
            training = self.jobs.training(run)
            if not self._do(training, partial(self._train, run), wait, retry):
                return
            for name in CHECKPOINTS:
                (training.folder / name).unlink(missing_ok=True)
        for test in self.study.tests_of(run):
            if not self.do_test(run, test, wait, retry):
                return

    def _try_weight_file(self, run: RunSpec) -> None:
        source = run.model.source
        if source.weight_file(run.seed) and self.jobs.chain(run)[0].state() != "done":
            from harness.engine.machine import ready
            from harness.pipeline.building import load_model, starting_weights

            if source.learns:
                starting_weights(run)
            else:
                load_model(self.jobs, run, ready("cpu"))

    def _size(self, model: Model) -> Size:
        from harness.pipeline.building import count_size

        return count_size(model, self.jobs.protocol.cost_size)

    def _target_map(self, picture: TargetMap) -> dict[str, Any]:
        from harness.engine.inspection.targets import save_targets

        save_targets(picture.model.spec, picture.image, picture.job.folder / TARGETS)
        return {}

    def _train(self, run: RunSpec) -> TrainingResult | dict[str, Any]:
        result: TrainingResult | dict[str, Any] = TrainingResult()
        if run.model.source.learns:
            try:
                with pausable():
                    result = self.worker.train(run, self.options)
            finally:
                self.steps = self.worker.steps
        self.trained.add(self.jobs.training(run).id)
        return result

    def _predict(self, run: RunSpec, test: str) -> PredictionResult:
        if not run.model.source.reads_images:
            return import_predictions(self.jobs, run, test)
        with pausable():
            return self.worker.predict(run, test)

    def _do(
        self, job: Job[Any], work: Callable[[], Any], wait: bool = True, retry: bool = True
    ) -> bool:
        """Returns whether the job is done now. A failure is recorded, and the other jobs go on."""
        if job.id in self.failed:
            return False
        if job.state() == "done":
            return True
        with job.claimed(wait):
            if (state := job.state()) == "failed" and not retry:
                self.failed.add(job.id)
            elif state != "done":
                self._attempt(job, work)
        return job.id not in self.failed

    def _attempt(self, job: Job[Any], work: Callable[[], Any]) -> None:
        job.start()
        try:
            job.write("done", work())
        except InputError:
            job.forget()
            raise
        except Exception as error:
            if isinstance(error, OSError) and error.errno in FULL_DISK:  # it would fail every job
                raise InputError(
                    f"the disk is full, in the {job} ({job.folder}).",
                    "Free some space; `harness clean` lists what it can.",
                    "The same command then goes on from the last checkpoint.",
                ) from None
            self.fail(job, error)
