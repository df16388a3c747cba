"""From a radar's values to the grey levels and the channels that a network takes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from harness.data.rasters.raster import Band

Values = Literal["auto", "grey", "amplitude", "power", "db"]
KIND_OF_UNIT: dict[str, Values] = {
    "db": "db",
    "decibel": "db",
    "intensity_db": "db",  # as ESA's SNAP writes it
    "amplitude": "amplitude",
    "power": "power",
    "intensity": "power",
}
WHITE_PERCENTILE = 99.9
MAX_DB = 100  # no backscatter is further from 0 dB
MAX_DB_QUARTILE = -2  # the lower quartile of standardised values is never below -1.74
FILL_BELOW = -998  # -999, -9999 and the least number of a type are usual marks of nodata


@dataclass(frozen=True)
class Scaling:
    """One band's way to grey levels: to amplitude, and then linearly from `black` to `white`."""

    kind: Values  # "auto" where the file leaves it open; the numbers are then used as they are
    fill: float | None = None  # a number that stands for nodata, though the file has no such tag
    black: float = 0.0
    white: float = 255.0

    def amplitudes(self, band: Band) -> np.ndarray:
        """Return the band's amplitudes as float32, with NaN for nodata."""
        with np.errstate(over="ignore", invalid="ignore"):
            values = _in_its_unit(band) if self.kind in ("db", "power") else _real(band.numbers)
            if self.kind == "db":  # a border is often 0, which would be as bright as a ship
                values = np.where(band.numbers == 0, np.nan, 10 ** (values / 20))
            elif self.kind == "power":
                values = np.sqrt(values.clip(min=0))
        if band.valid is not None:
            values[~band.valid] = np.nan
        if self.fill is not None:
            values[band.numbers == self.fill] = np.nan
        return values

    def levels(self, amplitudes: np.ndarray) -> np.ndarray:
        """Return grey levels as bytes. Nodata is black."""
        with np.errstate(over="ignore"):
            shares = np.nan_to_num((amplitudes - self.black) / ((self.white - self.black) or 1))
        return np.rint(shares.clip(0, 1) * 255).astype(np.uint8)

    def stretched(self, amplitudes: np.ndarray) -> Scaling:
        """Return the scaling that takes the minimum to black and the 99.9th percentile to white."""
        finite = amplitudes[np.isfinite(amplitudes)]
        if self.kind == "grey" or not finite.size:
            return self
        black, white = np.percentile(finite, [0, WHITE_PERCENTILE])
        return replace(self, black=black, white=white)


def infer_scaling(band: Band, values: Values = "auto") -> Scaling:
    """Tell what a band holds, from its unit, its type and its numbers, unless `values` says."""
    dtype, unit = band.numbers.dtype, band.unit
    as_stored = (unit.scale, unit.offset) == (1, 0)
    if values == "auto" and dtype == np.uint8 and as_stored:
        return Scaling("grey")
    kind = KIND_OF_UNIT.get(unit.name.lower(), "auto") if values == "auto" else values
    if dtype.kind == "c":
        return Scaling("amplitude")
    if dtype.kind == "u" and as_stored:
        return Scaling("amplitude" if kind == "auto" else kind)
    known = np.isfinite(band.numbers) & (band.numbers != 0)
    sample = band.numbers[known if band.valid is None else known & band.valid]
    if (fill := _untagged_fill(sample)) is not None:
        sample = sample[sample != fill]
    if kind == "auto" and sample.size:
        if (dtype.kind == "f" or not as_stored) and _is_db(_in_its_unit(Band(sample, None, unit))):
            kind = "db"
        elif dtype.kind in "iu" and sample.min() >= 0:
            kind = "amplitude"
    return Scaling(kind, fill)


def as_channels(levels: Sequence[np.ndarray]) -> np.ndarray:
    """Return one band as grey, and three as RGB. Two, such as VV and VH, get their mean as blue."""
    if len(levels) == 1:
        return levels[0]
    if len(levels) == 2:
        levels = [*levels, ((levels[0].astype(np.uint16) + levels[1]) // 2).astype(np.uint8)]
    return np.stack(levels, axis=-1)


def _real(numbers: np.ndarray) -> np.ndarray:
    return (abs(numbers) if numbers.dtype.kind == "c" else numbers).astype(np.float32)


def _in_its_unit(band: Band) -> np.ndarray:
    with np.errstate(over="ignore"):
        return _real(band.numbers) * band.unit.scale + band.unit.offset


def _is_db(sample: np.ndarray) -> bool:
    if sample.min() >= MAX_DB_QUARTILE or sample.max() >= MAX_DB:
        return False
    return bool(-MAX_DB < np.percentile(sample, 25) < MAX_DB_QUARTILE)


def _untagged_fill(sample: np.ndarray) -> float | None:
    """Return the least number, if it is far below zero and no other number is."""
    if not sample.size or (least := sample.min()) >= FILL_BELOW:
        return None
    return least if (sample[sample != least] > -MAX_DB).all() else None
