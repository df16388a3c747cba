"""Says where a number came from: its data, its recipe and its model. Every output carries this."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, cached_property

from msgspec import to_builtins

from harness.data.caveats import difficult_words, loss_words, rotated_words
from harness.data.editions import edition, has_makers_lists, title
from harness.data.pixels import is_tiled
from harness.pipeline.jobs import Jobs
from harness.pipeline.leaks import own_leak_counts
from harness.study.models import Model
from harness.study.study import RunSpec, Study
from protocols.recipe import Recipe
from protocols.schema import split_reference

CONVENTIONS = {"coco": "COCO's", "yolo": "YOLOv9's", "ultralytics": "Ultralytics 8.4's"}
# Bundles are verified by these words, so a flag is never reworded.
FLAGS = (
    "SIMULATED DATA",
    "NO DATA",
    "PARTIAL DATA",
    "INCOMPLETE DATA",
    "SMOKE TEST",
    "SHORTENED SCHEDULE",
    "CHANGED PROTOCOL",
    "OTHER CODE",
    "MICRO-BATCHES",
    "TRAINED ON TEST IMAGES",
)
SLICE_WORDS = {
    "leaked": "ships that a training image also labels",
    "unseen": "ships that no training image labels",
    "inshore": "inshore images",
    "offshore": "offshore images",
}


def leak_words(counts: Mapping[str, int]) -> str:
    return (
        "training has seen {leaked_images:,} of {images:,} images and {leaked_ships:,} of "
        "{ships:,} ships ({not_measurable:,} images not measurable)"
    ).format_map(counts)


class Provenance:
    def __init__(self, jobs: Jobs, leakage: Mapping[str, Mapping[str, int]] | None = None) -> None:
        self.jobs, self.study, self.protocol = jobs, jobs.study, jobs.protocol
        self._leakage = leakage or {}
        self._edition = cache(lambda name: edition(name, self.study.datasets[name]))
        self._losses = cache(self._what_reading_lost)
        self._described = cache(self._describe_dataset)
        self._was_trained_on = cache(self._weights_saw_images_of)

    def flags(self, tests: Iterable[str]) -> list[str]:
        """Returns the short warnings that stand in a table's title."""
        tests = list(tests)
        protocol, source, names = self.protocol, self.study.source, self._datasets(tests)
        simulated = protocol.data == "simulated"
        missing = not all(self.study.datasets[name].images for name in names)
        raised = {
            "SIMULATED DATA": simulated,
            "NO DATA": missing,
            "PARTIAL DATA": not (simulated or missing or all(self._edition(n)[1] for n in names)),
            "INCOMPLETE DATA": any(self._losses(name) for name in names),
            "SMOKE TEST": protocol.budget == "smoke",
            "SHORTENED SCHEDULE": protocol.budget not in ("smoke", 1),
            "CHANGED PROTOCOL": bool(source.changes) and not source.is_own,
            "OTHER CODE": bool(self._by_other_code),
            "MICRO-BATCHES": any(count > 1 for count in self.micro_batches.values()),
            "TRAINED ON TEST IMAGES": any(map(self._was_trained_on, tests)),
        }
        return [flag for flag in FLAGS if raised[flag]]

    def labels(self, models: Sequence[Model], tests: Sequence[str]) -> dict[str, str]:
        """Returns the lines that stand under a table."""
        titles = defaultdict(list)
        for model in models:
            titles[self.model_label(model)].append(model.title)
        return {
            "Data": self.data_label(tests),
            "Recipe": self.recipe_label,
            "Models": "; ".join(f"{', '.join(names)}: {how}" for how, names in titles.items()),
            "Leakage": self._leakage_label(models, tests),
            "Scoring": scoring_label(self.study),
        }

    def columns(self, tests: Sequence[str]) -> dict[str, str]:
        """Returns the same for a row of results.csv."""
        return {
            "flags": ", ".join(self.flags(tests)),
            "data_label": self.data_label(tests),
            "recipe_label": self.recipe_label,
        }

    def data_label(self, tests: Iterable[str]) -> str:
        return "; ".join(
            f"{title(name)}: {self._described(name)}" for name in self._datasets(tests)
        )

    def _describe_dataset(self, name: str) -> str:
        images = self.study.datasets[name].images
        if self.protocol.data == "simulated":
            return f"simulated ({len(images):,} images)"
        if not images:
            return "not registered"
        difficult = difficult_words(images)
        if difficult:
            ignored = self.protocol.scoring.difficult == "ignore"
            difficult += " (tests ignore them)" if ignored else " (tests count them)"
        boxes = "its rotated labels are used" if self.study.task.rotated else rotated_words(images)
        caveats = self._losses(name), boxes, difficult
        return ", and ".join([self._edition(name)[0], *filter(None, caveats)])

    def _what_reading_lost(self, name: str) -> str | None:
        dataset = self.study.datasets[name]
        return loss_words(dataset.images, dataset.losses)

    def partial_datasets(self, tests: Iterable[str]) -> list[str]:
        return [title(name) for name in self._datasets(tests) if not self._edition(name)[1]]

    @cached_property
    def recipe_label(self) -> str:
        source, protocol, split = self.study.source, self.protocol, self.study.splits[0]
        if not (protocol.train and any(model.source.has_training for model in self.study.models)):
            return "none, because no row is trained here"
        label = "the protocol's own"
        if source.paper:
            stated = protocol.paper_states or "only a part of it"
            label = f"the paper states {stated}, and the rest is assumed"
        elif source.parent not in (None, source.name):
            label = f"that of {source.parent}"
        if source.changes:
            label += f", changed ({', '.join(source.changes)})"
        if protocol.budget == "smoke":
            label += ", cut to a smoke test that proves only the wiring"
        elif protocol.budget != 1:
            label += f", shortened to {protocol.budget:g} of its schedule"
        if not split.train_images:
            return label
        train, models = protocol.train, self.study.models
        folds = f", in each of {train.folds} folds" if train.folds else ""
        own_lists = train.split == "official" and any(
            has_makers_lists(name, self.study.datasets[name]) is False for name in train.datasets
        )
        scheme = "split by its own lists, not its makers'" if own_lists else f"split {train.split}"
        exceptions = any(model.pretrained or model.source.description for model in models)
        return (
            f"{label}{'; as run here' * bool(source.paper)}: {self._schedule()} on "
            f"{'about ' * bool(folds)}{len(split.train_images):,} images of "
            f"{' and '.join(map(title, train.datasets))} ({scheme}{folds}), "
            f"from random weights{' where a model does not say otherwise' * exceptions}"
        )

    def model_label(self, model: Model) -> str:
        parts = self.micro_batches[model.name]
        return (
            ", ".join([model.label, *self._as_run(model)])
            + ", trained by other code than this version's" * (model.name in self._by_other_code)
            + f", each batch cut into {parts} to fit in memory" * (parts > 1)
        )

    def _as_run(self, model: Model) -> list[str]:
        """Returns what sets a row's runs apart: fewer images, layers taken, or another input."""
        source, runs, words = model.source, self.study.runs_of(model), []
        if runs[0].shown is not runs[0].split:
            counts = sorted({len(run.shown.train_images) for run in runs})
            span = " to ".join(f"{count:,}" for count in dict.fromkeys([counts[0], counts[-1]]))
            words.append(f"on {span} of the training images")
        if source.learns:
            trainings = (self.jobs.training(run).result() for run in runs)
            words += [f"taking {result.init}" for result in trainings if result and result.init]
        elif source.reads_images and not source.has_training:
            jobs = (self.jobs.prediction(run, test) for run in runs for test in self.study.tests)
            results = [result for job in jobs if (result := job.result())]
            sizes = sorted({result.canvas for result in results if result.canvas})
            if sides := " and ".join(f"{width} x {height}" for width, height in sizes):
                words.append(f"with inputs letterboxed to {sides}")
            words += [f"with {result.built_in}" for result in results if result.built_in]
        if absent := max(map(self._absent_images, runs)):
            words.append(f"trained before on {absent:,} images that the leak audit does not have")
        return list(dict.fromkeys(words))

    def _absent_images(self, run: RunSpec) -> int:
        seen = run.model.source.seen(run.seed).images
        return len(seen and set(seen) - {image.content for image in run.audited.train_images})

    def _weights_saw_images_of(self, reference: str) -> bool:
        """Whether weights from outside saw a test image that is not also a training image here."""
        tested = {image.content for image in self.study.test_images(reference)}
        return any(
            (tested & {image.content for image in run.audited.train_images})
            - {image.content for image in run.split.train_images}
            for run in self.study.runs
            if run.audited is not run.split
        )

    @cached_property
    def micro_batches(self) -> dict[str, int]:
        """For each row, the most parts into which a training had to cut its batch."""
        counts = dict.fromkeys((model.name for model in self.study.models), 1)
        for run in self.study.runs:
            if run.model.source.learns and (result := self.jobs.training(run).result()):
                counts[run.model.name] = max(counts[run.model.name], result.micro_batches)
        return counts

    @cached_property
    def _by_other_code(self) -> set[str]:
        return {run.model.name for run in self.study.runs if self.jobs.by_other_code(run)}

    def _schedule(self) -> str:
        runs = [run for run in self.study.runs if run.recipe]
        shared = [run for run in runs if not run.model.recipe_changes][:1]
        schedules = {_schedule_words(run.training_recipe) for run in shared or runs}
        return schedules.pop() if len(schedules) == 1 else "each row's own schedule"

    def _leakage_label(self, models: Sequence[Model], references: Sequence[str]) -> str:
        study, lines = self.study, {}
        for test in (split_reference(reference)[0] for reference in references):
            settings = self.protocol.tests[test]
            if not study.test_images(test):
                continue
            name = f"{title(settings.dataset)} {settings.part}".removesuffix(" all")
            name += f" (the images listed in {test})" * (settings.images is not None)
            name += ", summed over the folds" * (len(study.splits) > 1)
            if study.splits[0].train_images:
                lines[name] = self._leakage[test]
            for model in models:
                if counts := own_leak_counts(self.jobs, model, test):
                    lines[f"{name}, for {model.title}"] = counts
        words = (f"{name}: {leak_words(counts)}" for name, counts in lines.items())
        return "; ".join(words) or "not measured"

    def _datasets(self, tests: Iterable[str]) -> list[str]:
        tested = (self.protocol.test(test).dataset for test in tests)
        return list(dict.fromkeys([*self.protocol.train_datasets, *tested]))


def threshold_words(threshold: float | str) -> str:
    return {
        "best_f1": "the best F1 on the scored images",
        "validation": "the threshold of the best F1 on validation images",
    }.get(str(threshold), f"a score of {threshold}")


def scoring_label(study: Study) -> str:
    scoring = study.protocol.scoring
    area = {"box": "their boxes' area", "file": "the area in their labels"}[scoring.area]
    task = "rotated boxes by their exact IoU, " * study.task.rotated
    task += "the mean over the classes that have ships, " * bool(study.task.classes)
    return (
        f"{task}{CONVENTIONS[scoring.convention]} convention, "
        f"scores above {scoring.score_floor:g}, "
        f"at most {scoring.max_detections} boxes an image; P and R at "
        f"{threshold_words(scoring.threshold)}; ships are sized by {area}"
    )


def caption_of_test(study: Study, reference: str) -> str:
    name, slice_name = split_reference(reference)
    test = study.protocol.tests[name]
    words = [f"{title(test.dataset)} {test.part}".removesuffix(" all")]
    if test.images is not None:
        words.append(f"the images listed in {name}")
    if slice_name:
        words.append(SLICE_WORDS[slice_name])
    if any(model.source.reads_images for model in study.models):
        resized = {
            "stretch": f"{test.size} x {test.size}",
            "long_side": f"long side {test.size}",
            "letterbox": f"letterboxed to {test.size} x {test.size}",
        }
        if test.size != "native":
            words.append(resized[test.fit])
        elif any(model.source.has_training for model in study.models):  # others may set their own
            words.append("own size")
        if any(is_tiled(image, test.tile) for image in study.test_images(name)):
            words.append("large images by windows at their own size")
    if test.degrade:
        settings = to_builtins(test.degrade)
        kind = settings.pop("kind").replace("_", " ")
        values = (f"{k}={v:g}" if isinstance(v, float) else f"{k}={v}" for k, v in settings.items())
        words.append(f"with {kind} ({', '.join(values)})")
    return ", ".join(words)


def _schedule_words(recipe: Recipe) -> str:
    words = f"{recipe.schedule.length:,} steps of {recipe.batch * recipe.accumulate}"
    if last := 1 - recipe.double_size_after:
        images = recipe.doubled.batch * recipe.accumulate
        words += f" (the last {last:.0%} of {images}, at twice the size)"
    return words
