"""From a radar's values to the grey levels that a model was trained on."""

from collections.abc import Iterable
from typing import Literal

import numpy as np

from protocols.errors import InputError

Values = Literal["auto", "grey", "amplitude", "power", "db"]
SEA_PERCENTILE = 25  # low enough to be water in a scene that is mostly land


def kind_of(sample: np.ndarray, unit: str, where: str) -> Values:
    """What a file's values are, where that is beyond doubt. `sample` has no nodata in it."""
    if unit.lower() in ("db", "amplitude", "power", "intensity"):
        kinds: dict[str, Values] = {"db": "db", "amplitude": "amplitude"}
        return kinds.get(unit.lower(), "power")
    if sample.dtype == np.uint8:
        return "grey"
    whole, median = sample.dtype.kind in "iu", float(np.median(sample))
    if whole and sample.min() >= 0:
        return "amplitude"
    if not whole and -100 < median < 0:
        return "db"
    raise InputError(
        f"{where} holds {sample.dtype} values with a median of {median:.3g}, "
        "and does not say whether they are amplitude, power or dB.",
        "Say which:  values=amplitude,  values=power (as for sigma0)  or  values=db",
    )


def amplitude(values: np.ndarray, kind: Values) -> np.ndarray:
    values = values.astype(np.float32)
    if kind == "db":
        return 10 ** (values.clip(max=600) / 20)
    return np.sqrt(values.clip(min=0)) if kind == "power" else values.clip(min=0)


def sea_level(pictures: Iterable[np.ndarray]) -> float:
    """The median over the pictures of each one's lower quartile. Zeros are taken for borders."""
    lit = (each[each > 0] for each in pictures)
    levels = [np.percentile(each, SEA_PERCENTILE) for each in lit if each.size]
    return float(np.median(levels)) if levels else 1.0
