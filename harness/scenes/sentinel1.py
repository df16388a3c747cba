"""A Sentinel-1 GRD product, as a .SAFE folder or as its zip. Nothing is unpacked."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from harness.data.rasters.gdal import check_band
from harness.data.rasters.raster import UnreadableImage
from harness.scenes.earth import Locate, control_point_locator
from protocols.errors import InputError

MANIFEST = "manifest.safe"
# A measurement is named by its mission, swath, type and polarisation, and then by its times.
MEASUREMENT = re.compile(r"s1[a-z]-\w+-(?P<type>grd|slc)-(?P<polarisation>[hv]{2})-.*\.tiff?")
POLARISATIONS = ("VV", "HH", "VH", "HV")  # in the order of the channels
GRID_FIELDS = ("pixel", "line", "longitude", "latitude", "height", "incidenceAngle")
MAX_ANNOTATION_BYTES = 32 * 2**20


class Product(NamedTuple):
    measurements: dict[str, str]  # from each polarisation to the name by which GDAL opens it
    locate: Locate


def is_product(path: Path) -> bool:
    if path.is_dir():
        return path.suffix.upper() == ".SAFE" or (path / MANIFEST).is_file()
    return path.suffix.lower() == ".zip"


def products_among(entries: list[Path]) -> list[Path]:
    """Return the products in a folder's listing. A zip beside its unpacked copy counts once."""
    products: dict[str, Path] = {}
    for entry in sorted(entries, key=Path.is_file):
        if is_product(entry) and (entry.is_dir() or entry.name.upper().startswith("S1")):
            products.setdefault(entry.name.partition(".")[0], entry)
    return list(products.values())


def read_product(path: Path, band: int | None) -> Product:
    """Find a product's polarisations, or only the `band`th of them, and its place on the Earth."""
    try:
        if path.is_dir():
            return _product(path, path, band)
        with zipfile.ZipFile(path) as archive:
            return _product(path, zipfile.Path(archive), band)
    except zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError:
        raise UnreadableImage("it is damaged, cut short or locked") from None


def complex_valued(path: Path) -> InputError:
    return InputError(
        f"{path} is complex-valued (SLC), and the models see detected images.",
        "Use the GRD product; or multilook it to square pixels, as in ESA's SNAP, and save its "
        "amplitude.",
    )


def _product(path: Path, top: Path | zipfile.Path, band: int | None) -> Product:
    files = {}
    for root, file in _measurement_files(top):
        if name := MEASUREMENT.fullmatch(file.name):
            if name["type"] == "slc":
                raise complex_valued(path)
            if (polarisation := name["polarisation"].upper()) in files:
                raise InputError(
                    f"{path} holds several products.", "Unpack it, and give the folder."
                )
            files[polarisation] = root, file
    if not (polarisations := [name for name in POLARISATIONS if name in files]):
        raise InputError(
            f"{path} is not a Sentinel-1 GRD product: it has no measurement/s1*-grd-*.tiff.",
            "Give the product as it was downloaded. If this is a zip of images, unpack it.",
        )
    if band is not None:
        check_band(band, len(polarisations))
        polarisations = [polarisations[band - 1]]
    root, file = files[polarisations[0]]
    annotation = root / "annotation" / f"{file.stem}.xml"
    try:
        with annotation.open("rb") as stream:
            locate = control_point_locator(*sea_level_grid(stream), "EPSG:4326")
    except FileNotFoundError, KeyError, SyntaxError, ValueError:
        raise UnreadableImage(f"annotation/{annotation.name} is missing or damaged") from None
    return Product({name: _gdal_name(path, files[name][1]) for name in polarisations}, locate)


def sea_level_grid(annotation: IO[bytes]) -> tuple[np.ndarray, np.ndarray]:
    """Return the geolocation grid's x and y, and its longitudes and latitudes, for sea level.

    The grid's points lie on the terrain. A radar sees high ground too near, by its height over the
    tangent of the incidence angle. Left so, a mountain would move the ships off its coast by
    kilometres.
    """
    from defusedxml import ElementTree

    tree = ElementTree.fromstring(annotation.read(MAX_ANNOTATION_BYTES))
    points = [
        [float(point.findtext(field, "")) for field in GRID_FIELDS]
        for point in tree.iter("geolocationGridPoint")
    ]
    x, y, longitude, latitude, height_m, incidence = np.transpose(points)
    pixel_m = float(tree.findtext(".//rangePixelSpacing", ""))
    x = x + height_m / np.tan(np.radians(incidence)) / pixel_m
    return np.c_[x, y] + 0.5, np.c_[longitude, latitude]  # the grid counts pixels' centres


def _measurement_files(
    top: Path | zipfile.Path,
) -> Iterator[tuple[Path | zipfile.Path, Path | zipfile.Path]]:
    for root in (top, *top.iterdir()):
        if (folder := root / "measurement").exists():
            yield from ((root, file) for file in folder.iterdir())


def _gdal_name(path: Path, file: Path | zipfile.Path) -> str:
    return str(file) if isinstance(file, Path) else f"/vsizip/{{{path}}}/{file.at}"
