"""Names a study's jobs. A name covers all that decides the result, so each job is done once."""

from functools import cache
from typing import Any

from msgspec import to_builtins

from harness.pipeline.result_types import Leakage, PredictionResult, Scores, Size, TrainingResult
from harness.pipeline.sizes import size_job
from harness.pipeline.user_files import model_identity
from harness.pipeline.versions import by_other_code, revised_job
from harness.store.identity import code_digest, digest
from harness.store.places import DETECTIONS
from harness.store.records import Job, Store
from harness.study.augmentation_code import augmentation_digest
from harness.study.models import Model
from harness.study.naming import model_parts, settings_identity
from harness.study.parts import Split
from harness.study.revisions import recipe_parts
from harness.study.study import RunSpec, Study
from protocols.schema import split_reference


class Jobs:
    def __init__(self, study: Study, store: Store) -> None:
        self.study, self.protocol, self.store = study, study.protocol, store
        self.identities = {model.name: model_identity(store, model) for model in study.models}
        self._parts = {model.name: model_parts(model) for model in study.models}
        self._accepted: set[str] = set()  # the jobs that `other_code=accept` took
        self.training = cache(self._training)
        self.prediction = cache(self._prediction)
        self.score = cache(self._score)
        self._scored_labels = cache(self._labels_beyond_boxes)

    def trainings(self) -> list[Job[TrainingResult]]:
        return [self.training(run) for run in self.study.runs if run.model.source.has_training]

    def chain(self, run: RunSpec, test: str | None = None) -> list[Job[Any]]:
        """Returns the jobs that lead to a run's scores on one test, or on all, in order."""
        chain: list[Job[Any]] = [self.training(run)] if run.model.source.has_training else []
        for name in [test] if test else self.study.tests_of(run):
            chain += [self.prediction(run, split_reference(name)[0]), self.score(run, name)]
        return chain

    def by_other_code(self, run: RunSpec) -> bool:
        accepting = self.study.other_code == "accept"
        return accepting and any(job.id in self._accepted for job in self.chain(run))

    def size(self, model: Model) -> Job[Size]:
        return size_job(self.store, model, self.protocol.cost_size)

    def leakage(self, split: Split, test: str) -> Job[Leakage]:
        inputs = {"train": split.train_digest, "test": split.test_digests[test]}
        inputs["rules"] = str([image.overlap_rules for image in split.test_images[test][:1]])
        about = {"protocol": self.study.source.name, "test": test}
        code = code_digest("harness.pipeline.leaks")
        return Job(self.store, "leakage", Leakage, inputs, code, about)

    def _training(self, run: RunSpec) -> Job[TrainingResult]:
        recipe = settings_identity(run.training_recipe)
        if code := augmentation_digest(run.model.augment_code):  # it stands for the file's path
            recipe["augment"]["function"] = [code, recipe["augment"]["function"].rpartition(":")[2]]
        inputs = {
            "model": self.identities[run.model.name],
            "recipe": recipe,
            "data": run.shown.train_digest,
            "seed": run.training_seed,
        }
        if init := run.model.source.weight_file(run.seed):
            inputs["init"] = init.digest
        validation, scoring = self.protocol.validation_test, self.protocol.scoring
        if run.training_recipe.checkpoint == "best_validation" and validation:
            chosen_on = {**self._testing(run, validation), "by": scoring.convention}
            ignored = self._ignored_ships(run.split, validation)
            inputs["chosen_on"] = chosen_on | ({"ignored": digest(ignored)} if ignored else {})
        about = {**self._about(run), "data": self.protocol.data, "budget": self.protocol.budget}
        parts = [*recipe_parts(recipe), *self._parts[run.model.name], *["outside"] * bool(init)]
        return self._or_other_code(
            revised_job(self.store, "training", TrainingResult, inputs, parts, about)
        )

    def _prediction(self, run: RunSpec, test: str) -> Job[PredictionResult]:
        source, about = run.model.source, {**self._about(run), "test": test}
        if not source.reads_images:
            read = {**source.identity(run.seed_index, test), "images": run.split.test_digests[test]}
            read["floor"] = self.protocol.scoring.score_floor
            code = code_digest("harness.pipeline.prediction_files")
            return Job(
                self.store, "prediction", PredictionResult, read, code, about, output=DETECTIONS
            )
        if source.has_training:
            inputs: dict[str, Any] = {"training": self.training(run).id}
        else:
            inputs = {
                "model": self.identities[run.model.name],
                **source.identity(run.seed_index, test),
                "usual_fill": self.study.usual_fill,
            }
        inputs |= self._testing(run, test)
        parts = ["predict", *self._parts[run.model.name], *["outside"] * (not source.has_training)]
        parts += [f"degrade.{inputs['degrade']['kind']}"] if "degrade" in inputs else []
        return self._or_other_code(
            revised_job(
                self.store, "prediction", PredictionResult, inputs, parts, about, DETECTIONS
            )
        )

    def _score(self, run: RunSpec, reference: str) -> Job[Scores]:
        test, slice_name = split_reference(reference)
        prediction = self.prediction(run, test)
        inputs = {
            "prediction": prediction.id,
            "slice": slice_name,
            "scoring": to_builtins(self.protocol.scoring),
            "leakage": self.leakage(run.audited, test).id,
            "labels": self._scored_labels(run.split, test),
            "validates": test == self.protocol.validation_test,
        }
        if source := self.study.threshold_source(run, reference):
            inputs["threshold_of"] = self.score(run, source).id
        code = code_digest("harness.pipeline.scores")
        return Job(
            self.store, "score", Scores, inputs, code, prediction.about | {"test": reference}
        )

    def _or_other_code[Result](self, job: Job[Result]) -> Job[Result]:
        if self.study.other_code != "accept" or job.state() == "done":
            return job
        if accepted := by_other_code(job):
            self._accepted.add(accepted.id)
        return accepted or job

    def _testing(self, run: RunSpec, test: str) -> dict[str, Any]:
        settings, scoring = self.protocol.tests[test], self.protocol.scoring
        return {
            "images": run.split.test_digests[test],
            "input": [settings.size, settings.fit],
            "limits": [scoring.score_floor, scoring.max_detections],
            "test_cfg": run.model.config.get("test_cfg"),
            **({"tile": settings.tile} if settings.tile else {}),
            **(
                {"degrade": settings_identity(settings.degrade, "test")} if settings.degrade else {}
            ),
        }

    def _labels_beyond_boxes(self, split: Split, test: str) -> str:
        shores = {shore: sorted(names) for shore, names in self.study.shores(test).items()}
        return digest([shores, self._ignored_ships(split, test)])

    def _ignored_ships(self, split: Split, test: str) -> list[tuple[str, int]]:
        images = split.test_images[test] if self.protocol.scoring.difficult == "ignore" else []
        return [(i.name, at) for i in images for at, ship in enumerate(i.ships) if ship.difficult]

    def _about(self, run: RunSpec) -> dict[str, Any]:
        return {"protocol": self.study.source.name, **run.about}
