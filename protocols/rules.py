"""The rules that a protocol must satisfy beyond the types of its keys."""

from collections.abc import Mapping
from typing import Any

from msgspec import structs, to_builtins

from protocols import published
from protocols.errors import InputError, unknown
from protocols.grids import expand_grids
from protocols.metrics import ACCURACY, SLICES
from protocols.recipe import Recipe
from protocols.schema import Protocol, Row, split_reference
from protocols.trees import flatten, merge, nest
from protocols.typed import typed


def recipe_of(protocol: Protocol, changes: Mapping[str, Any], where: str) -> Recipe:
    """Returns the protocol's recipe with a row's own changes."""
    if protocol.train is None or not (protocol.recipe or changes):
        raise InputError(
            f"{where} is trained here, so the protocol needs `train` and `recipe`.",
            "Add them, or take them from another protocol with:  extends: ssdd_fast",
        )
    recipe = protocol.recipe
    if changes or recipe is None:
        tree = merge(to_builtins(recipe) or {}, nest(flatten(changes)))
        recipe = typed(tree, Recipe, f"the recipe of {where}")
    _check_recipe(protocol, recipe, where)
    return recipe


def check_reference(protocol: Protocol, reference: str, where: str = "") -> None:
    """A reference is a test's name, perhaps with a slice: ssdd, or ssdd:inshore."""
    test, slice_name = split_reference(reference)
    if test not in protocol.tests:
        raise unknown("test", test, protocol.tests, where)
    if slice_name not in (None, *SLICES):
        raise unknown("slice", str(slice_name), SLICES, where)


def check_rules(protocol: Protocol, where: str) -> None:
    if protocol.recipe:
        _check_recipe(protocol, protocol.recipe, where)
    if len(set(protocol.seeds)) < len(protocol.seeds):
        raise InputError(f"{where}: a seed is repeated.", "Give each seed once.")
    if protocol.scoring.threshold == "validation":
        _require_validation(protocol, "scoring.threshold", where)
    for name, test in protocol.tests.items():
        if test.dataset in protocol.train_datasets and test.part in ("all", "train"):
            raise InputError(
                f'{where}: test "{name}" asks for part "{test.part}" of {test.dataset}, '
                "which the models train on.",
                'Use part "test" or "validation".',
            )
    for name, (row, _) in expand_grids(protocol.rows).items():
        _check_row(protocol, row, f'{where}, row "{name}"')
    rows = {*protocol.rows, *expand_grids(protocol.rows)}
    _check_tables(protocol, rows, where)
    _check_claims(protocol, rows, where)


def _check_recipe(protocol: Protocol, recipe: Recipe, where: str) -> None:
    schedule = recipe.schedule
    if schedule.warmup >= schedule.length:
        raise InputError(
            f"{where}: the warm-up ({schedule.warmup:g}) is not shorter than the schedule "
            f"({schedule.length:g} {schedule.unit}).",
            "Lower recipe.schedule.warmup, or shorten both at once with budget=0.1",
        )
    if recipe.checkpoint == "best_validation":
        _require_validation(protocol, "recipe.checkpoint", where)


def _require_validation(protocol: Protocol, key: str, where: str) -> None:
    if protocol.validation_test is None:
        raise InputError(
            f"{where}: {key} is chosen on validation images, and no test has them.",
            f"Add a test with: {{dataset: {protocol.datasets[0]}, part: validation}}",
        )


def _check_row(protocol: Protocol, row: Row, where: str) -> None:
    if not (row.model or row.predictions or row.onnx_files):
        raise InputError(f"{where} has neither `model` nor `predictions`.", "Give one of the two.")
    if row.predictions and row != Row(title=row.title, predictions=row.predictions):
        raise InputError(
            f"{where} has `predictions`, and also the settings of a model.",
            "A row of prediction files takes only `predictions` and `title`.",
        )
    of_onnx = Row(row.model, row.title, weights=None if row.model else row.weights)
    if row.onnx_files and structs.replace(row, classes=[]) != of_onnx:
        raise InputError(
            f"{where} is an ONNX file, and has the settings of a model that is built here.",
            "Such a row takes only `title` and `classes`.",
        )
    if row.classes and not row.onnx_files:
        raise InputError(f"{where} has `classes`, and is not an ONNX file.", "Remove `classes`.")
    if len(starts := [key for key in ("weights", "init", "pretrained") if getattr(row, key)]) > 1:
        raise InputError(
            f"{where} has both `{starts[0]}` and `{starts[1]}`.",
            "Keep one: `weights` are tested as they are, `init` is trained further, and "
            "`pretrained` sets only the backbone.",
        )
    if row.weights and row.recipe:
        raise InputError(
            f"{where} has `weights`, which are not trained, and also a `recipe`.",
            "To train from them, give them as `init`.",
        )
    for test in row.predictions:
        if test not in protocol.tests:
            raise unknown("test", test, protocol.tests, f"{where}, at predictions")


def _check_tables(protocol: Protocol, rows: set[str], where: str) -> None:
    for table in protocol.tables:
        place = f'{where}, table "{table.title}"'
        for reference in (name for block in table.tests for name in block.split("+")):
            check_reference(protocol, reference, place)
        if table.published and table.published not in published.tables():
            raise unknown("published table", table.published, published.tables(), place)
        for name in filter(None, [*table.rows, table.baseline]):
            if name not in rows:
                raise unknown("row", name, rows, place)


def _check_claims(protocol: Protocol, rows: set[str], where: str) -> None:
    for claim in protocol.claims:
        place = f'{where}, claim "{claim.says}"'
        for name in (claim.row, *claim.against):
            if name not in rows:
                raise unknown("row", name, rows, place)
        if claim.metric == "loss" and (claim.test or claim.equals is not None):
            raise InputError(f"{place} is on the training loss.", "Remove its test and its equals.")
        if claim.metric not in ACCURACY and claim.published_gain is not None:
            raise InputError(f"{place} is not on accuracy.", "Remove its published_gain.")
        if claim.metric in ACCURACY or claim.test:
            for reference in str(claim.test).split("+"):
                check_reference(protocol, reference, place)
        has_no_rival = len(protocol.rows) == 1 and not claim.against and claim.equals is None
        if has_no_rival or (claim.metric in ACCURACY and claim.equals is not None):
            raise InputError(f"{place} cannot be judged.", "Set one row against another.")
