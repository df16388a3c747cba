"""A protocol made concrete: its models, its images, and a flat list of runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, Literal

from harness.data.dataset import Dataset, Image
from harness.study.budget import budgeted
from harness.study.devices import choose_device
from harness.study.models import Model
from harness.study.outside.weight_files import Seen
from harness.study.parts import Split, make_splits, open_datasets
from harness.study.rows import choose_models
from harness.study.tasks import refuse_unable, task_of, with_task
from harness.task import PLAIN, Task
from protocols.errors import unknown
from protocols.load import Loaded, ProtocolArgument, load
from protocols.metrics import SLICES
from protocols.recipe import Recipe
from protocols.rules import recipe_of
from protocols.schema import Protocol, split_reference
from protocols.typed import typed

OtherCode = Literal["redo", "accept"]
SEEDS_A_FOLD = 2**32


@dataclass(frozen=True, eq=False)
class RunSpec:
    """One row with one seed on one fold."""

    model: Model
    seed: int
    seed_index: int  # the seed's place among the row's seeds
    split: Split
    recipe: Recipe | None  # in steps, and shortened by the budget; None if the row has no training
    shown: Split  # the split with the images that it trains on; `recipe.overlaps` may thin them
    # The split, with as its training images all that the run's weights are known to have seen.
    # Leaks are counted from it. It is `shown` itself unless the weights bring a history.
    audited: Split

    @property
    def training_recipe(self) -> Recipe:
        assert self.recipe is not None, f"{self.model.name} has no training"
        return self.recipe

    @property
    def training_seed(self) -> int:
        """Folds get different random numbers, so that their trainings are independent."""
        return self.seed + SEEDS_A_FOLD * (self.split.fold or 0)

    @property
    def seen(self) -> Seen:
        """Returns all the images that the run's final weights were trained on."""
        source = self.model.source
        before = source.seen(self.seed)
        if not source.learns:
            return before
        contents = [*(image.content for image in self.shown.train_images), *before.images]
        is_complete = before.is_complete or source.weight_file(self.seed) is None
        return Seen(list(dict.fromkeys(contents)), is_complete)

    @property
    def about(self) -> dict[str, Any]:
        fold = {"fold": self.split.fold} if self.split.fold else {}
        return {"model": self.model.name, "seed": self.seed, **fold}

    def __str__(self) -> str:
        fold = f", fold {self.split.fold}" if self.split.fold else ""
        return f"{self.model.name}, seed {self.seed}{fold}"


@dataclass(frozen=True)
class Study:
    source: Loaded
    models: list[Model]
    datasets: dict[str, Dataset]
    splits: list[Split]
    runs: list[RunSpec]
    device: str
    other_code: OtherCode
    task: Task = PLAIN

    @property
    def protocol(self) -> Protocol:
        return self.source.protocol

    @property
    def usual_fill(self) -> int:
        """The grey level of padding for weights that do not say which they were trained with."""
        return self.protocol.recipe.fill if self.protocol.recipe else 0

    def runs_of(self, model: Model) -> list[RunSpec]:
        """Returns a row's runs, by seed and then by fold."""
        return self._runs_by_row[model.name]

    @cached_property
    def _runs_by_row(self) -> dict[str, list[RunSpec]]:
        by_row: dict[str, list[RunSpec]] = {model.name: [] for model in self.models}
        for run in self.runs:
            by_row[run.model.name].append(run)
        return by_row

    @cached_property
    def tests(self) -> list[str]:
        """Validation comes first, because it may set the other tests' score threshold."""
        validation = self.protocol.validation_test
        return sorted(self.protocol.tests, key=lambda name: name != validation)

    @cached_property
    def final_tests(self) -> list[str]:
        return [name for name in self.tests if name != self.protocol.validation_test] or self.tests

    @cached_property
    def scored_tests(self) -> list[str]:
        """The tests, and the slices of them that a table or a claim names."""
        blocks = (block for table in self.protocol.tables for block in table.tests)
        in_tables = (reference for block in blocks for reference in block.split("+"))
        in_claims = (test for claim in self.protocol.claims for test in claim.tests)
        return list(dict.fromkeys([*self.tests, *in_tables, *in_claims]))

    def tests_of(self, run: RunSpec) -> list[str]:
        return [test for test in self.tests if run.model.source.covers(test)]

    def threshold_source(self, run: RunSpec, reference: str) -> str | None:
        """Returns the test on which the score threshold for `reference` is chosen, if another."""
        validation = self.protocol.validation_test
        chosen = self.protocol.scoring.threshold == "validation" and reference != validation
        return validation if chosen and validation in self.tests_of(run) else None

    def test_images(self, reference: str, split: Split | None = None) -> list[Image]:
        """Returns the images of a test or a slice in one fold, or else in all folds together."""
        test, slice_name = split_reference(reference)
        if split is None and len(self.splits) > 1:
            by_name = {i.name: i for fold in self.splits for i in fold.test_images[test]}
            images = list(by_name.values())
        else:
            images = (split or self.splits[0]).test_images[test]
        if (names := self.shores(test).get(str(slice_name))) is not None:
            return [image for image in images if image.name in names]
        return images

    def shores(self, test: str) -> dict[str, set[str]]:
        """Returns the images that the test's data set lists as inshore, and as offshore."""
        parts = self.datasets[self.protocol.test(test).dataset].parts
        return {
            shore: {name for part, names in parts.items() if part.endswith(shore) for name in names}
            for shore in SLICES
            if shore.endswith("shore")
        }


def open_study(
    protocol: ProtocolArgument,
    needs_data: bool = True,
    /,
    *,
    models: Sequence[str] | None = None,
    device: str = "auto",
    other_code: OtherCode = "redo",
    **settings: Any,
) -> Study:
    """protocol: a name from `harness list`, or a YAML file
    models: rows of the protocol, other models, or files of your own; without it, every row
    seeds: one training of each model for each seed, as in seeds=[0,1,2]
    budget: a share of the schedule, such as 0.01; or smoke, a few steps on a few images
    data: simulated puts the simulator in place of every data set
    device: auto, cpu, cuda or cuda:1
    other_code: accept takes trainings that other versions of the code made, and labels them
    Any other key of the protocol can be set too, dotted where nested: recipe.batch=32
    """
    known = [*Protocol.__struct_fields__, "models", "device", "other_code"]
    for key in (key.partition(".")[0] for key in settings):
        if key not in known:
            raise unknown("key", key, known)
    source = load(protocol, settings)
    chosen = choose_models(source, [models] if isinstance(models, str) else models)
    other_code = typed(other_code, OtherCode, "other_code")
    needs_pixels = any(model.source.reads_images for model in chosen)
    for model in chosen:
        refuse_unable(source.protocol, model)
    # The classes decide the models' sizes, and only the labels know them.
    datasets = open_datasets(source, needs_data or source.protocol.per_class, needs_pixels)
    task = task_of(source.protocol, datasets)
    chosen = [with_task(model, task) for model in chosen]
    return make_study(source, chosen, datasets, choose_device(device), other_code)


def open_without_data(protocol: ProtocolArgument, **settings: Any) -> Study:
    """Data sets that are not registered come as empty."""
    return open_study(protocol, False, **settings)


def make_study(
    source: Loaded,
    models: list[Model],
    datasets: dict[str, Dataset],
    device: str,
    other_code: OtherCode,
) -> Study:
    protocol = source.protocol
    recipes = {
        model.name: recipe_of(protocol, model.recipe_changes, f'row "{model.name}"')
        for model in models
        if model.source.has_training
    }
    splits, runs, task = [], [], task_of(protocol, datasets)
    for whole in make_splits(protocol, datasets, task):
        splits.append(split := whole.for_smoke_test() if protocol.budget == "smoke" else whole)
        thinned = cache(Split.thinned)
        for model in models:
            recipe, shown, images = recipes.get(model.name), split, whole.train_images
            if recipe and recipe.overlaps != "keep" and images:
                shown = thinned(split, recipe.overlaps)
                images = thinned(whole, recipe.overlaps).train_images
            recipe = recipe and budgeted(recipe, protocol.budget, len(images))
            for index, seed in enumerate(model.source.seeds(protocol.seeds)):
                audited = _audited(shown, model, seed, datasets)
                runs.append(RunSpec(model, seed, index, split, recipe, shown, audited))
    runs.sort(key=lambda run: run.seed_index)  # so that an unfinished study has whole tables
    return Study(source, models, datasets, splits, runs, device, other_code, task)


def _audited(split: Split, model: Model, seed: int, datasets: dict[str, Dataset]) -> Split:
    """Weights of unknown history are taken to have been trained on the split's training images."""
    seen = model.source.seen(seed)
    if not seen.images:
        return split
    own = split.train_images if model.source.learns or not seen.is_complete else []
    further = set(seen.images) - {image.content for image in own}
    images = [*own, *(i for data in datasets.values() for i in data.images if i.content in further)]
    return split if images == split.train_images else replace(split, train_images=images)
