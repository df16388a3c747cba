"""An image or a GeoTIFF, as grey levels that can be read window by window."""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from harness.data.pixels import read_pixels
from harness.extras import require
from harness.scenes.brightness import Values, amplitude, kind_of, sea_level
from harness.scenes.earth import Locate, locator
from protocols.errors import InputError

TIFFS = (".tif", ".tiff")
MAX_PIXELS = 10**10
OVERVIEW_SIDE = 2048
CACHE_BYTES = 256 * 2**20  # GDAL's own default is a twentieth of the machine's memory
Read = Callable[[int, int, int, int], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Scene:
    width: int
    height: int
    read: Read  # from x0, y0, x1 and y1 to bytes, and whether each pixel holds data
    overview: np.ndarray
    locate: Locate | None = None
    scaling: str = "as it is"


@contextmanager
def open_scene(path: Path, values: Values, band: int, sea_grey: float) -> Iterator[Scene]:
    """`sea_grey` is the `sea_level` of the model's training images."""
    if path.suffix.lower() not in TIFFS:
        yield _picture(path)
        return
    require(f"reading {path.name}", "rasterio")
    import rasterio

    try:
        with rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES), warnings.catch_warnings():
            warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
            with rasterio.open(path, driver="GTiff") as file:  # other drivers may open a URL
                yield _geotiff(file, str(path), values, band, sea_grey)
    except rasterio.errors.RasterioIOError as error:
        raise InputError(
            f"{path} cannot be read as a TIFF: {str(error.__cause__ or error).rstrip('.')}.",
            "Copy or download it again.",
        ) from None


def _picture(path: Path) -> Scene:
    from PIL.Image import DecompressionBombError

    try:
        pixels = read_pixels(str(path))
    except (OSError, ValueError, SyntaxError, DecompressionBombError) as error:
        raise InputError(
            f"{path} cannot be read as an image: {error}.",
            "Give a PNG, a JPEG or a TIFF. A large scene must be a TIFF.",
        ) from None

    def read(x0: int, y0: int, x1: int, y1: int) -> tuple[np.ndarray, np.ndarray]:
        return pixels[y0:y1, x0:x1], np.ones((y1 - y0, x1 - x0), bool)

    return Scene(pixels.shape[1], len(pixels), read, pixels)


def _geotiff(file: Any, where: str, values: Values, band: int, sea_grey: float) -> Scene:
    _check(file, where, band)

    def masked(**part: Any) -> tuple[np.ndarray, np.ndarray]:
        data = file.read(band, masked=True, **part)
        return data.data, ~np.ma.getmaskarray(data) & np.isfinite(data.data)

    shrink = max(max(file.shape) / OVERVIEW_SIDE, 1)
    small, valid = masked(out_shape=tuple(math.ceil(side / shrink) for side in file.shape))
    if not (sample := small[valid & (small != 0)]).size:
        raise InputError(f"band {band} of {where} holds no data.", "Check the file, or try band=2")
    if values == "auto":
        values = kind_of(sample, file.units[band - 1] or "", where)
    gain = 1.0 if values == "grey" else sea_grey / sea_level([amplitude(sample, values)])

    def grey(data: np.ndarray, valid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if values != "grey":  # a product's border is often 0, with no nodata declared
            valid = valid & (data != 0)
        levels = amplitude(np.where(valid, data, 0), values) * gain
        return np.rint(levels.clip(max=255)).astype(np.uint8) * valid, valid

    def read(x0: int, y0: int, x1: int, y1: int) -> tuple[np.ndarray, np.ndarray]:
        return grey(*masked(window=((y0, y1), (x0, x1))))

    scaling = (
        "as it is" if values == "grey" else f"read as {values}; grey is {gain:.4g} x amplitude"
    )
    scaling = f"band {band} of {file.count}, " * (file.count > 1) + scaling
    return Scene(file.width, file.height, read, grey(small, valid)[0], locator(file), scaling)


def _check(file: Any, where: str, band: int) -> None:
    if band > file.count:
        raise InputError(f"{where} has no band {band}.", f"Choose one from 1 to {file.count}.")
    if "complex" in file.dtypes[band - 1]:
        raise InputError(
            f"{where} is complex-valued (SLC), and the models see detected images.",
            "Use the GRD product; or multilook it to square pixels, as in ESA's SNAP, and save "
            "its amplitude.",
        )
    if file.colorinterp[band - 1].name == "palette":
        raise InputError(
            f"{where} holds a palette's indices, and not brightness.",
            "Expand it first:  gdal_translate -expand gray IN.tif OUT.tif",
        )
    if file.width * file.height > MAX_PIXELS:
        raise InputError(f"{where} has more than {MAX_PIXELS:,} pixels.", "Cut it into parts.")
