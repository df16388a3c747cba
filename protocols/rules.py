"""What a protocol must satisfy beyond the types of its keys."""

from protocols import published
from protocols.errors import InputError, unknown
from protocols.schema import ACCURACY, Protocol


def validation_test(protocol: Protocol) -> str | None:
    """The test on validation images, where thresholds and checkpoints are chosen."""
    for name, test in protocol.tests.items():
        if (test.dataset, test.part) == (protocol.train.dataset, "validation"):
            return name
    return None


def check_rules(protocol: Protocol, where: str) -> None:
    train, schedule = protocol.train, protocol.recipe.schedule
    if schedule.warmup >= schedule.length:
        raise InputError(
            f"{where}: the warm-up ({schedule.warmup:g}) is not shorter than the schedule "
            f"({schedule.length:g} {schedule.unit}).",
            "Lower recipe.schedule.warmup, or shorten both at once with budget=0.1",
        )
    if len(set(protocol.seeds)) < len(protocol.seeds):
        raise InputError(f"{where}: a seed is repeated.", "Give each seed once.")
    for key, chosen in (
        ("recipe.checkpoint", protocol.recipe.checkpoint == "best_validation"),
        ("scoring.threshold", protocol.scoring.threshold == "validation"),
    ):
        if chosen and validation_test(protocol) is None:
            raise InputError(
                f"{where}: {key} is chosen on validation images, and no test has them.",
                f"Add a test with: {{dataset: {train.dataset}, part: validation}}",
            )
    for name, test in protocol.tests.items():
        if test.dataset == train.dataset and test.part not in ("test", "validation"):
            raise InputError(
                f'{where}: test "{name}" asks for part "{test.part}" of {train.dataset}, '
                "which the models train on.",
                'Use part "test" or "validation".',
            )
    for table in protocol.tables:
        place = f'{where}, table "{table.title}"'
        for name in (name for block in table.tests for name in block.split("+")):
            if name not in protocol.tests:
                raise unknown("test", name, protocol.tests, place)
        if table.published and table.published not in published.tables():
            raise unknown("published table", table.published, published.tables(), place)
        for name in filter(None, [*table.rows, table.baseline]):
            if name not in protocol.rows:
                raise unknown("row", name, protocol.rows, place)
    for claim in protocol.claims:
        place = f'{where}, claim "{claim.says}"'
        for name in (claim.row, *claim.against):
            if name not in protocol.rows:
                raise unknown("row", name, protocol.rows, place)
        if claim.metric in ACCURACY and claim.test not in protocol.tests:
            raise unknown("test", str(claim.test), protocol.tests, place)
        alone = len(protocol.rows) == 1 and claim.equals is None
        if alone or (claim.metric in ACCURACY and claim.equals is not None):
            raise InputError(f"{place} cannot be judged.", "Set one row against another.")
