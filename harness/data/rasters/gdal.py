"""Decodes TIFFs, deep colour and large images with GDAL, whole or by windows."""

import math
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np

from harness.data.rasters.raster import DAMAGED, Band, LargeImage, Raster, Unit, UnreadableImage

# A file is opened by the driver of its signature alone, as some other drivers open URLs.
DRIVERS = {
    b"\xff\xd8\xff": "JPEG",
    b"\x89PNG": "PNG",
    **dict.fromkeys([b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"], "GTiff"),
    b"\0\0\0\x0cjP  ": "JP2OpenJPEG",
}
SETTINGS = {
    "GDAL_CACHEMAX": 256 * 2**20,  # the default is a twentieth of the machine's memory
    "GDAL_DISABLE_READDIR_ON_OPEN": "TRUE",  # or each chip lists its whole folder
    "GDAL_ERROR_ON_LIBJPEG_WARNING": "TRUE",  # or the rest of a torn JPEG comes as grey
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": "NO",  # that shortcut does not notice a torn PNG
}
MAX_SCENE_PIXELS = 10**10
OVERVIEW_SIDE = 2048
POLARISATION = re.compile(r"(?<![a-z])[hv]{2}(?![a-z])", re.IGNORECASE)


def driver_of(stream: IO[bytes]) -> str:
    """Return the name of GDAL's driver for a file, or "" if it is of another format."""
    stream.seek(0)
    start = stream.read(8)
    return next((driver for sign, driver in DRIVERS.items() if start.startswith(sign)), "")


@contextmanager
def open_file(file: str | IO[bytes], driver: str, **options: str) -> Iterator[Any]:
    """Open a file with rasterio. A fault in it, now or at a later read, is an `UnreadableImage`."""
    import rasterio

    warnings.filterwarnings("ignore", category=rasterio.errors.NotGeoreferencedWarning)
    try:
        with rasterio.Env(**SETTINGS), rasterio.open(file, driver=driver, **options) as dataset:
            if dataset.width * dataset.height > MAX_SCENE_PIXELS:
                raise UnreadableImage(f"it has more than {MAX_SCENE_PIXELS:,} pixels, the limit")
            yield dataset
    except rasterio.errors.RasterioIOError as error:
        raise UnreadableImage(DAMAGED) from error


def decode(file: str | IO[bytes], driver: str, band: int | None, max_pixels: int) -> Raster:
    options = {"GEOREF_SOURCES": "PAM"} if driver == "GTiff" else {}  # a CRS is slow to look up
    with open_file(file, driver, **options) as dataset:
        if dataset.width * dataset.height > max_pixels:
            raise LargeImage(max_pixels)
        indexes = chosen_bands(dataset, band)
        unused = []
        if band is None and len(indexes) < (count := len(_data_bands(dataset))):
            unused.append(f"of its {count} bands, those read are {', '.join(map(str, indexes))}")
        if (pages := len(dataset.subdatasets)) > 1:
            unused.append(f"of its {pages} pages, only the first is read")
        bands = read_bands(dataset, indexes)
        if _has_alpha(dataset) and not any(b.valid is None or b.valid.any() for b in bands):
            bands = [band._replace(valid=None) for band in bands]  # an unused alpha, left at 0
        return Raster(bands, "; ".join(unused))


def chosen_bands(dataset: Any, band: int | None = None) -> list[int]:
    """Return `band`, or else the first three bands, counted from 1.

    Where bands are named by polarisation, only those count, and VV or HH comes before VH or HV.
    """
    if band is not None:
        check_band(band, dataset.count)
        return [band]
    indexes = _data_bands(dataset)
    names = {index: POLARISATION.search(dataset.descriptions[index - 1] or "") for index in indexes}
    crossed = {index: len(set(name[0].lower())) for index, name in names.items() if name}
    if len(indexes) == 3 and dataset.dtypes[0] == "uint8":  # a colour picture
        return indexes
    return (sorted(crossed, key=crossed.__getitem__) or indexes)[:3]


def check_band(band: int, count: int) -> None:
    if band > count:
        raise UnreadableImage(f"it has no band {band}, as its last band is {count}")


def read_bands(dataset: Any, indexes: list[int], **part: Any) -> list[Band]:
    """Read bands with their nodata, mask and alpha. `part` is rasterio's window or output shape."""
    numbers = [dataset.read(index, **part) for index in indexes]
    masks = [_valid(dataset, *band, part) for band in zip(indexes, numbers, strict=True)]
    if dataset.colorinterp[indexes[0] - 1].name == "palette":
        table = np.zeros((2**16, 4), np.uint8)
        palette = dataset.colormap(indexes[0])
        table[list(palette)] = list(palette.values())
        *colours, alpha = np.moveaxis(table[numbers[0]], -1, 0)
        valid = alpha > 0 if masks[0] is None else masks[0] & (alpha > 0)
        return [Band(colour, valid) for colour in colours]
    marked = [mask for mask in masks if mask is not None]
    if len(marked) == 3 and dataset.dtypes[0] == "uint8":
        masks = [np.any(marked, axis=0)] * 3  # one channel of a colour may equal the nodata value
    units = [
        Unit(dataset.units[index - 1] or "", dataset.scales[index - 1], dataset.offsets[index - 1])
        for index in indexes
    ]
    return list(map(Band, numbers, masks, units, strict=True))


def overview_shape(dataset: Any) -> tuple[int, int]:
    shrink = max(max(dataset.shape) / OVERVIEW_SIDE, 1)
    return math.ceil(dataset.height / shrink), math.ceil(dataset.width / shrink)


def _data_bands(dataset: Any) -> list[int]:
    return list(dataset.indexes[: -1 if _has_alpha(dataset) else None])


def _has_alpha(dataset: Any) -> bool:
    return dataset.count > 1 and dataset.colorinterp[-1].name == "alpha"


def _valid(
    dataset: Any, index: int, numbers: np.ndarray, part: dict[str, Any]
) -> np.ndarray | None:
    """GDAL's own mask follows only one of a mask, a nodata value and an alpha. All count here."""
    flags, marks = {flag.name for flag in dataset.mask_flag_enums[index - 1]}, []
    if not flags & {"all_valid", "alpha"}:
        marks.append(dataset.read_masks(index, **part) > 0)
    if (nodata := dataset.nodatavals[index - 1]) is not None and "nodata" not in flags:
        marks.append(numbers != nodata)
    if _has_alpha(dataset):
        marks.append(dataset.read(dataset.count, **part) > 0)
    return np.all(marks, axis=0) if marks else None
