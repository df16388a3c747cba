"""Opens a study's data sets, and works out its training and test images for each fold."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from msgspec import structs

from harness.data.dataset import Dataset, Image, content_digest
from harness.data.editions import PUBLISHED
from harness.data.formats.coco import stem
from harness.data.leaks.audit import audit
from harness.data.registry import is_registered, open_registered
from harness.data.rotated_labels import with_rotated_labels
from harness.data.splits import Parts, folds, resolve_part, shuffled, split
from harness.data.synthetic.datasets import synthetic_dataset
from harness.study.budget import SMOKE_TEST_IMAGES, SMOKE_TRAIN_IMAGES
from harness.task import PLAIN, Task
from protocols.errors import InputError, unknown
from protocols.load import Loaded
from protocols.schema import Protocol, Test, TrainingData


@dataclass(frozen=True, eq=False)
class Split:
    fold: int | None  # from 1; None where the study does not cross-validate
    train_images: list[Image]
    test_images: dict[str, list[Image]]
    task: Task = PLAIN

    @cached_property
    def train_digest(self) -> str:
        return content_digest(self.train_images, self.task)

    @cached_property
    def test_digests(self) -> dict[str, str]:
        return {
            test: content_digest(images, self.task) for test, images in self.test_images.items()
        }

    def thinned(self, overlaps: Literal["drop", "control"]) -> Split:
        """Keeps as many training images as share no pixels with any tested image.

        "drop" keeps just those. "control" takes the overlapping images first.
        """
        tested = {(i.name, i.content): i for images in self.test_images.values() for i in images}
        findings = audit(list(tested.values()), self.train_images)
        kept = [at for at, finding in enumerate(findings) if finding.worst is None]
        if not kept:
            raise InputError(
                f"recipe.overlaps={overlaps} leaves no training image, as each overlaps a test.",
                "Use train.split=by_scene, or add images of other scenes.",
            )
        if overlaps == "control":
            order = map(int, shuffled([str(at) for at in range(len(findings))], seed=0))
            kept = sorted(sorted(order, key=lambda at: findings[at].worst is None)[: len(kept)])
        return replace(self, train_images=[self.train_images[at] for at in kept])

    def for_smoke_test(self) -> Split:
        tests = {test: _few(images, SMOKE_TEST_IMAGES) for test, images in self.test_images.items()}
        few = _few(self.train_images, SMOKE_TRAIN_IMAGES)
        return replace(self, train_images=few, test_images=tests)


def open_datasets(source: Loaded, needs_data: bool, needs_pixels: bool) -> dict[str, Dataset]:
    """Without `needs_data`, a data set that is not registered comes back empty."""
    protocol, names = source.protocol, source.protocol.datasets
    if protocol.data == "simulated":
        rotated = protocol.boxes == "rotated"
        return {name: synthetic_dataset(name, protocol.per_class, rotated) for name in names}
    missing = [name for name in names if not is_registered(name)]
    if missing and needs_data:
        steps = [
            (f"Get {name} from {PUBLISHED[name].url}, then" if name in PUBLISHED else f"Add {name}")
            + f":  harness data add {name} PATH"
            for name in missing
        ]
        listed = ", ".join(f'"{name}"' for name in missing)
        raise InputError(
            f"protocol {source.name} needs data that is not registered: {listed}.",
            *steps,
            "To try the protocol without it, add:  data=simulated budget=smoke",
        )
    datasets = {
        name: Dataset([], {}, []) if name in missing else open_for(protocol, name) for name in names
    }
    for name, dataset in datasets.items():
        if needs_pixels and dataset.images:
            dataset.with_images(name)
    return datasets


def open_for(protocol: Protocol, name: str) -> Dataset:
    """Opens a registered data set with the labels that the protocol needs."""
    dataset = open_registered(name, per_class=protocol.per_class)
    return with_rotated_labels(name, dataset) if protocol.boxes == "rotated" else dataset


def make_splits(
    protocol: Protocol, datasets: dict[str, Dataset], task: Task = PLAIN
) -> list[Split]:
    """Returns one split, or one for each fold. Each training data set is split on its own."""
    count = protocol.train and protocol.train.folds
    by_dataset = {
        name: _parts_by_fold(datasets[name], structs.replace(protocol.train, dataset=name))
        for name in protocol.train_datasets
        if protocol.train and datasets[name].images
    }
    splits = []
    for index in range(count or 1):
        parts = {name: by_fold[index] for name, by_fold in by_dataset.items()}
        train = [image for name in parts for image in datasets[name].named(parts[name]["train"])]
        tests = {
            name: _test_images(name, protocol, datasets[test.dataset], parts.get(test.dataset))
            for name, test in protocol.tests.items()
        }
        splits.append(Split(index + 1 if count else None, train, tests, task))
    return splits


def _parts_by_fold(dataset: Dataset, training: TrainingData) -> list[Parts]:
    return (
        folds(dataset, training, training.folds) if training.folds else [split(dataset, training)]
    )


def _test_images(
    name: str, protocol: Protocol, dataset: Dataset, split_parts: Parts | None
) -> list[Image]:
    """`split_parts` is None for a data set that the models do not train on."""
    test = protocol.tests[name]
    if not dataset.images:
        return []
    if test.part == "all":
        images = dataset.images
    else:
        images = dataset.named(_part(test, protocol.train, dataset, split_parts))
    return images if test.images is None else _listed(name, test, dataset, images)


def _part(
    test: Test, training: TrainingData | None, dataset: Dataset, split_parts: Parts | None
) -> list[str]:
    part = resolve_part(test.part, dataset, training if split_parts else None)
    if part not in (split_parts or ()):
        part = dataset.same_parts.get(part, part)
    parts = {key: names for key, names in (dataset.parts | (split_parts or {})).items() if names}
    if split_parts and "validation" not in split_parts:
        parts.pop("validation", None)  # the data set's own list is no part of this split
    if part not in parts:
        known = {*parts} - {"train"} if split_parts else {*parts, "all"}
        error = unknown("part", test.part, known, f"the data set {test.dataset}")
        if split_parts and part == "validation":
            raise InputError(str(error), "To cut one from training, add:  train.validation=0.1")
        raise error
    own_list = split_parts is not None and part not in split_parts
    if split_parts and own_list and (outside := set(parts[part]) - set(split_parts["test"])):
        raise InputError(
            f'{len(outside):,} images of the list "{part}" of {test.dataset} are not in the '
            "test part of this split, so the models train or validate on them.",
            "Use train.split=official; or a slice of the test part, such as TEST:inshore",
        )
    return parts[part]


def _listed(name: str, test: Test, dataset: Dataset, images: list[Image]) -> list[Image]:
    """An entry is an image's name or its file's name."""
    names = {image.name for image in dataset.images}
    wanted = {entry if entry in names else stem(entry) for entry in test.images or ()}
    if strangers := sorted(wanted - names):
        raise InputError(
            f'test "{name}" lists {len(strangers):,} images that {test.dataset} does not have, '
            f'such as "{strangers[0]}".',
            "Correct the list.",
        )
    if not (kept := [image for image in images if image.name in wanted]):
        raise InputError(
            f'test "{name}" lists no image of the part "{test.part}" of {test.dataset}.',
            "Correct the list or the part.",
        )
    return kept


def _few(images: list[Image], count: int) -> list[Image]:
    chosen = set(shuffled([image.name for image in images], seed=0)[:count])
    return [image for image in images if image.name in chosen][:count]
