"""Checks another toolbox's detections, and pairs them with the ground truth's images."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from harness import geometry, rotated_geometry
from harness.data.dataset import Image, Problem
from harness.data.formats.yolo import DIGITS
from harness.scoring.class_pairing import Classes, pair_classes
from harness.scoring.detection_files import describe, read_predictions
from harness.scoring.detections import BoxType, Detections
from harness.scoring.formats.predictions import Angle, Predictions, quoted
from harness.scoring.image_pairing import Pairing, pair_images
from protocols.errors import InputError

UPRIGHT_SOURCE = "its boxes are upright"

__all__ = ["Pairing", "Results", "read_results"]


@dataclass(frozen=True)
class Results(Detections):
    """The detections to score, and what became of the rest of their source."""

    of_other_images: int = 0  # how many detections were set aside for each reason
    of_other_classes: int = 0
    named_images: tuple[int, ...] = ()  # the scored images that the source names
    problems: tuple[Problem, ...] = ()

    def refuse_upright_source(self) -> Results:
        """A table or a verdict on rotated boxes must not hold upright ones unnoticed."""
        for problem in self.problems:
            if problem.what == UPRIGHT_SOURCE:
                raise InputError(
                    f'boxes is "rotated", and {problem.file} has upright boxes.',
                    "Give predictions with corners or angles, or use boxes=upright",
                )
        return self


def read_results(
    source: Any,
    images: Sequence[Image],
    pairing: Pairing = "auto",
    *,
    others: Sequence[Image] = (),
    class_ids: Mapping[Any, str] | None = None,
    classes: Sequence[str] = (),
    per_class: bool = False,
    boxes: BoxType = "upright",
    class_names: Mapping[Any, str] | None = None,
    angle: Angle = "auto",
) -> Results:
    """Reads the detections of `images` from a path, a list of COCO results or a DataFrame.

    others: the data set's remaining images, whose detections are set aside
    class_ids: the name of every class of the ground truth, by its id
    classes: those that are scored, by default the labels in `images`; the rest are set aside
    per_class: whether the detections keep their labels, as indices into `classes`
    class_names: what the source's own class numbers or names mean, if the user has said so
    """
    predictions, where = read_predictions(source, angle), describe(source)
    _check_numbers(predictions, where)
    places = pair_images(predictions.images, images, others, pairing, where)
    image = np.array(places, int)[predictions.image]
    _check_sizes(predictions, places, images, where)

    labelled = sorted({ship.label.lower() for one in (*images, *others) for ship in one.ships})
    ids = {str(key): name for key, name in (class_ids or {}).items()}
    if class_names:
        predictions.class_names = {str(key): str(name) for key, name in class_names.items()}
    scored = list({name.lower(): name for name in classes or labelled}.values())
    is_coco = any(one.id is not None for one in images)
    placeholder = is_coco and "0" in ids and ids["0"].lower() not in labelled
    categories = pair_classes(predictions, Classes(scored, ids, per_class, placeholder), where)
    labels = np.array(categories, int)[predictions.categories.rows]

    kept = np.flatnonzero((image >= 0) & (labels >= 0))
    boxes_xywh, corners = _boxes(predictions, kept, image[kept], images, boxes)
    return Results(
        image[kept],
        boxes_xywh,
        predictions.scores[kept],
        labels[kept] if per_class else None,
        corners,
        tuple(scored) if per_class else (),
        of_other_images=int((image < 0).sum()),
        of_other_classes=int(((image >= 0) & (labels < 0)).sum()),
        named_images=tuple(sorted(set(places) - {-1})),
        problems=_problems(predictions, categories, boxes, where),
    )


def _check_numbers(predictions: Predictions, where: str) -> None:
    for boxes in (predictions.boxes_xywh, predictions.corners):
        if boxes is None:
            continue
        wrong = ~np.isfinite(boxes)
        if boxes is predictions.boxes_xywh:
            wrong[:, 2:] |= boxes[:, 2:] < 0
        wrong_scores = ~np.isfinite(predictions.scores)
        if wrong.any() or wrong_scores.any():
            row = (wrong.reshape(len(boxes), -1).any(axis=1) | wrong_scores).argmax()
            raise InputError(
                f"{where}: detection {row + 1} has the box {boxes[row].ravel().tolist()} "
                f"and the score {predictions.scores[row]}.",
                "A box has no negative width or height, and every number is finite.",
            )


def _check_sizes(
    predictions: Predictions, places: Sequence[int], images: Sequence[Image], where: str
) -> None:
    for key, (width, height) in predictions.sizes.items():
        image = images[places[key]] if places[key] >= 0 else None
        if image and image.width and (image.width, image.height) != (int(width), int(height)):
            raise InputError(
                f"the image {image.name} is {width:g} x {height:g} px in {where}, and "
                f"{image.width} x {image.height} px in the truth.",
                "Score against the labels of the resized images, or scale the detections back.",
            )


def _boxes(
    predictions: Predictions,
    rows: np.ndarray,
    image: np.ndarray,
    images: Sequence[Image],
    box_type: BoxType,
) -> tuple[np.ndarray, np.ndarray | None]:
    """Returns the upright boxes of `rows` in pixels, and their corners if they are rotated."""

    def in_pixels(boxes: np.ndarray) -> np.ndarray:
        boxes = boxes.take(rows, axis=0)
        if not predictions.in_shares or not len(rows):
            return boxes
        sizes = np.array([(one.width, one.height) for one in images])[image]
        if not sizes.all():
            name = images[image[sizes.min(axis=1).argmin()]].name
            raise InputError(f"the truth gives no size for {name}.", "YOLO's boxes need it.")
        return (boxes.reshape(len(rows), -1, 2) * sizes[:, None]).round(DIGITS).reshape(boxes.shape)

    upright, corners = predictions.boxes_xywh, predictions.corners
    if corners is not None and (box_type == "rotated" or upright is None):
        corners = in_pixels(corners)
        hulls = geometry.xyxy_to_xywh(rotated_geometry.hull_xyxy(corners))
        return hulls, rotated_geometry.untangled(corners) if box_type == "rotated" else None
    assert upright is not None
    upright = in_pixels(upright)
    return upright, rotated_geometry.xywh_to_corners(upright) if box_type == "rotated" else None


def _problems(
    predictions: Predictions, labels: Sequence[int], box_type: BoxType, where: str
) -> tuple[Problem, ...]:
    categories = predictions.categories
    counts = np.bincount(categories.rows).tolist()
    problems = [
        Problem(where, f"{count:,} detections are of class {quoted(category)}", "set aside")
        for category, count, label in zip(categories.values, counts, labels, strict=True)
        if label < 0
    ]
    if predictions.angle:
        what = "its boxes are a centre, two sides and an angle"
        problems.append(Problem(where, what, f"read with angle={predictions.angle}"))
    if box_type == "upright" and predictions.boxes_xywh is None:
        action = "scored as the upright boxes around them (boxes=rotated keeps their angles)"
        problems.append(Problem(where, "its boxes are rotated", action))
    if box_type == "rotated" and predictions.corners is None:
        problems.append(Problem(where, UPRIGHT_SOURCE, "scored with an angle of 0"))
    return tuple(problems) if len(predictions.scores) else ()
