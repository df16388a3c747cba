"""How a model is trained. docs/recipes.md describes each key."""

from typing import Annotated, Any, Literal

from msgspec import Meta, structs

from protocols.degradation import Degradation
from protocols.section import Amount, Count, Positive, Section, Share

InputSize = Annotated[int, Meta(ge=64, le=4096, multiple_of=32)]
MaxDegrees = Annotated[float, Meta(ge=0, le=180)]  # each image turns by up to this, either way


class Optimizer(Section, frozen=True):
    kind: Literal["adamw", "muon", "sgd"]
    learning_rate: Positive
    momentum: Annotated[float, Meta(gt=0, lt=1)] = 0.9  # AdamW's first beta; else Nesterov's
    weight_decay: Amount = 0.0
    decay_vectors: bool = False  # whether biases, norms and gates decay too
    clip_norm: Positive | None = None


class Schedule(Section, frozen=True):
    unit: Literal["steps", "epochs"]
    length: Positive
    warmup: Amount = 0.0
    curve: Literal["cosine", "linear"] = "cosine"
    final: Share = 0.0  # the last learning rate, as a share of the peak


class Ema(Section, frozen=True):
    """The exponential moving average of the weights, which is what gets tested."""

    decay: Annotated[float, Meta(ge=0, lt=1)]
    # With a ramp the decay rises as 1 - exp(-step / ramp_steps), as in YOLO. Without one it is
    # capped at (1 + step) / (10 + step), as in PaddleDetection.
    ramp_steps: Positive | None = None


class NoAugmentation(Section, frozen=True, tag_field="kind", tag="none"):
    """Resizes the whole image to fit the input, and pads it, as a test does."""

    rotate: MaxDegrees = 0.0


class ExpandCrop(Section, frozen=True, tag_field="kind", tag="expand_crop"):
    """Flips the image, puts it on a larger canvas, crops as SSD does, and stretches the crop."""

    flip: Share = 0.5
    expand: Share = 0.5
    max_expansion: Annotated[float, Meta(ge=1)] = 4.0
    min_crop: Annotated[float, Meta(gt=0, le=1)] = 0.3
    rotate: MaxDegrees = 0.0


class ZoomCrop(Section, frozen=True, tag_field="kind", tag="zoom_crop"):
    """Crops a zoomed image, most often around a ship, in any of its eight orientations."""

    long_side: tuple[Positive, Positive]  # the zoomed image's, drawn evenly on a log scale
    on_ship: Share = 0.8
    gain: Share = 0.3  # brightness changes by up to this share
    rotate: MaxDegrees = 0.0


class Collage(Section, frozen=True, tag_field="kind", tag="collage"):
    """A zoomed crop that holds a whole ship, with other images' ships pasted where it has none."""

    long_side: tuple[Positive, Positive]  # the zoomed image's, drawn evenly on a log scale
    on_ship: Share = 0.8
    cell: Annotated[int, Meta(ge=32)] = 64  # the side of a pasted crop, in pixels
    paste: Share = 0.5  # the probability that a cell with no ship gets a crop
    gain: Share = 0.3
    rotate: MaxDegrees = 0.0


class Mosaic(Section, frozen=True, tag_field="kind", tag="mosaic"):
    """Joins four images at a random point, as YOLO does, and sometimes mixes two such mosaics."""

    until: Share = 1.0  # the share of the schedule after which images come singly, letterboxed
    mixup: Share = 0.0
    zoom: Annotated[float, Meta(ge=0, lt=1)] = 0.5
    shift: Share = 0.1
    flip: Share = 0.5
    gain: Share = 0.4
    rotate: MaxDegrees = 0.0


BuiltInAugmentation = NoAugmentation | ExpandCrop | ZoomCrop | Collage | Mosaic


class CustomAugmentation(Section, frozen=True, tag_field="kind", tag="custom"):
    """Calls the user's `function(rng, pixels, boxes, **options)`."""

    function: str  # FILE.py:NAME
    options: dict[str, Any] = {}
    after: BuiltInAugmentation | None = None  # without it, the function gets the whole image


class Recipe(Section, frozen=True):
    size: InputSize
    batch: Annotated[int, Meta(ge=2)]
    optimizer: Optimizer
    schedule: Schedule
    average: Ema
    augment: BuiltInAugmentation | CustomAugmentation
    accumulate: Count = 1  # batches whose gradients are summed into one step
    fill: Annotated[int, Meta(ge=0, le=255)] = 0  # the grey of padding, in training and in tests
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "float32"
    checkpoint: Literal["last", "best_validation"] = "last"
    validations: Count = 20  # how often best_validation looks, evenly over the schedule
    degrade: Degradation | None = None  # applied to an image before it is augmented
    degrade_share: Share = 1.0  # the probability that an image is degraded
    double_size_after: Share = 1.0  # the share of the schedule after which `doubled` applies
    # What becomes of the training images that share pixels with a tested image. "drop" leaves them
    # out. "control" keeps them, and leaves out as many others.
    overlaps: Literal["keep", "drop", "control"] = "keep"

    @property
    def built_in_augmentation(self) -> BuiltInAugmentation | None:
        return self.augment.after if isinstance(self.augment, CustomAugmentation) else self.augment

    @property
    def doubled(self) -> Recipe:
        """The last stage. A quarter of the images at twice the size have as many pixels."""
        batch = max(self.batch // 4, 2)
        return structs.replace(self, size=2 * self.size, batch=batch, double_size_after=1.0)

    @property
    def stages(self) -> list[Recipe]:
        return [self, self.doubled] if self.double_size_after < 1 else [self]
