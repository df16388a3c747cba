"""A study: data, rows, tests and tables. docs/writing.md describes each key."""

from typing import Annotated, Any, Literal

from msgspec import Meta, field

from protocols.degradation import Degradation
from protocols.figures import Figure, WidthMm
from protocols.metrics import ClaimMetric, Column
from protocols.recipe import Count, InputSize, Recipe, Section, Share

FORMAT = 1

Convention = Literal["coco", "yolo", "ultralytics"]
Seed = Annotated[int, Meta(ge=0, lt=2**32)]
Name = Annotated[
    str,
    Meta(
        pattern=r"^\w[\w.-]{0,63}$",
        description='a name of at most 64 letters, digits, "_", "." and "-"',
    ),
]
Files = str | Annotated[list[str], Meta(min_length=1)]
WindowSide = Annotated[int, Meta(ge=128, le=4096, multiple_of=32)]


def listed(files: Files | None) -> list[str]:
    return [files] if isinstance(files, str) else files or []


class TrainingData(Section, frozen=True):
    dataset: Name | Annotated[list[Name], Meta(min_length=1)]
    split: Annotated[
        str,
        Meta(
            pattern=r"^(official|by_scene|[1-9]\d*(:[1-9]\d*){1,2})$",
            description="official, by_scene, or shares such as 80:20 and 7:2:1",
        ),
    ]
    split_seed: Seed = 0
    validation: Annotated[float, Meta(ge=0, lt=1)] = 0.0  # a share cut from the training part
    # by_scene keeps images that share pixels on one side of that cut; by_image does not.
    validation_cut: Literal["by_scene", "by_image"] = "by_scene"
    folds: Annotated[int, Meta(ge=2, le=20)] | None = None  # cross-validates

    @property
    def datasets(self) -> list[str]:
        return [self.dataset] if isinstance(self.dataset, str) else self.dataset


class Row(Section, frozen=True):
    model: str = ""  # empty for a row of prediction files, or of several ONNX files
    title: str | None = None
    set: dict[str, Any] = {}  # dotted keys of the model's config
    pretrained: str | None = None  # the backbone's weights: a file, or timm/NAME
    recipe: dict[str, Any] = {}  # what this row changes in the protocol's recipe
    grid: dict[str, Annotated[list[Any], Meta(min_length=1)]] = {}  # a row for each combination
    predictions: dict[str, Files] = {}  # for each test: one file, or one file for each seed
    weights: Files | None = None  # tested as they are: one file, or one file for each seed
    init: Files | None = None  # what training starts from: one file, or one file for each seed
    classes: list[str] = []  # those of an ONNX model's classes that are ships

    @property
    def onnx_files(self) -> list[str]:
        names = [self.model] if self.model else listed(self.weights)
        return names if all(name.lower().endswith(".onnx") for name in names) else []


class Variant(Section, frozen=True):
    """A model in a user's own file."""

    extends: str
    title: str | None = None
    imports: list[str] = []
    set: dict[str, Any] = {}
    insert: dict[str, dict[str, Any]] = {}  # a layer's name, and the module to put after it
    replace: dict[str, dict[str, Any]] = {}
    layers: dict[Annotated[str, Meta(pattern=r"^\w+$")], dict[str, Any]] = {}  # new or rewired
    levels: Annotated[list[str], Meta(min_length=1)] | None = None  # the layers that the head reads
    backbone: dict[str, Any] = {}
    loss: dict[str, Any] = {}  # box, score, assigner and gains
    recipe: dict[str, Any] = {}  # what it changes in the protocol's recipe
    pretrained: str | None = None


class Test(Section, frozen=True):
    dataset: Name
    part: str = "test"  # of the split, for the training data set; else "all" or an official list
    size: InputSize | Literal["native"] = "native"
    fit: Literal["long_side", "stretch", "letterbox"] = "long_side"
    images: str | list[str] | None = None  # keeps only these images: their names, or a text file
    degrade: Degradation | None = None
    tile: WindowSide | None = None  # a larger image is tested in windows of this side


class Scoring(Section, frozen=True):
    convention: Convention = "coco"
    score_floor: Share = 0.01
    max_detections: Count = 100
    threshold: Share | Literal["best_f1", "validation"] = "best_f1"  # for precision and recall
    area: Literal["box", "file"] = "box"  # what sorts ships into small, medium and large
    difficult: Literal["ignore", "count"] = "ignore"  # ships that VOC labels mark as difficult

    @property
    def fixed_threshold(self) -> float | None:
        return None if isinstance(self.threshold, str) else self.threshold


class Table(Section, frozen=True):
    title: str
    tests: Annotated[list[str], Meta(min_length=1)]  # "a+b" is the sum of two tests' scores
    columns: list[Column] = []
    rows: dict[str, str] = {}  # a row's name, and its caption here; empty for every row
    notes: list[str] = []
    switches: dict[str, dict[str, Any]] = {}  # a column of ticks, for rows with those settings
    baseline: str | None = None  # the row against which a chart draws the others' effects
    published: str | None = None  # a table of protocols/published.csv, such as "tpnet 4"
    errata: list[str] = []  # what does not add up in that table
    conventions: bool = False  # whether to show how far the scoring convention moves each number


class Claim(Section, frozen=True):
    """That `row` beats the rows `against`, or all others. With `equals`: that its cost, or its
    lead in cost, is that figure, in a table's units. With the metric `loss`: that its total
    training loss is below theirs at every logged step. `published_gain` is the lead in accuracy
    that a paper prints, in points. It is shown beside the measured one, and decides nothing."""

    says: str
    row: str
    metric: ClaimMetric
    against: list[str] = []
    test: str | None = None
    equals: float | None = None
    within: Share = 0.01
    published_gain: Annotated[float, Meta(ge=-100, le=100)] | None = None

    @property
    def tests(self) -> list[str]:
        """As in a table, the test "a+b" is the sum of two tests' scores."""
        return self.test.split("+") if self.test else []


class Protocol(Section, frozen=True):
    format: Literal[1]
    title: str
    rows: Annotated[dict[str, Row], Meta(min_length=1)]
    tests: Annotated[dict[Name, Test], Meta(min_length=1)]
    train: TrainingData | None = None  # only rows that are trained here need these two
    recipe: Recipe | None = None
    boxes: Literal["upright", "rotated"] = "upright"
    per_class: bool = False  # whether the data sets' classes are kept apart
    scoring: Scoring = Scoring()
    cost_size: InputSize = 256  # the input at which MACs and speed are measured
    tables: list[Table] = []
    claims: list[Claim] = []
    figures: dict[Name, Figure | None] = {}  # null withdraws one of a parent's
    column_widths_mm: tuple[WidthMm, WidthMm] = (88.9, 181.9)  # of one column and of two; IEEE's
    charts: bool = True  # false leaves the charts out of the report, which saves some seconds
    data_table: str = "The data"  # the title of the table of counts
    paper: str | None = None
    paper_states: str | None = None  # the part of the recipe that the paper gives, in words
    data: Literal["real", "simulated"] = "real"
    seeds: Annotated[list[Seed], Meta(min_length=1)] = field(default_factory=lambda: [0])
    budget: Annotated[float, Meta(gt=0, le=1)] | Literal["smoke"] = 1.0
    assumptions: dict[str, str | None] = {}  # null withdraws one of a parent's

    @property
    def train_datasets(self) -> list[str]:
        return self.train.datasets if self.train else []

    @property
    def datasets(self) -> list[str]:
        tested = (test.dataset for test in self.tests.values())
        return list(dict.fromkeys([*self.train_datasets, *tested]))

    @property
    def validation_test(self) -> str | None:
        """The test on validation images, where thresholds and checkpoints are chosen."""
        for name, test in self.tests.items():
            if test.dataset in self.train_datasets and test.part == "validation":
                return name
        if self.train is None:
            return next((n for n, test in self.tests.items() if test.part == "validation"), None)
        return None

    def test(self, reference: str) -> Test:
        return self.tests[split_reference(reference)[0]]


def split_reference(reference: str) -> tuple[str, str | None]:
    """Splits "ssdd:inshore" into a test's name and a slice of it. "ssdd" has no slice."""
    test, _, slice_name = reference.partition(":")
    return test, slice_name or None
