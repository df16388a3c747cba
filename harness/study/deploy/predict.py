"""Finds ships in images and whole scenes with a stored training."""

import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, json

from harness.data.dataset import Image
from harness.data.pixels import SUFFIXES, read_pixels
from harness.engine.network import Limits
from harness.engine.onnx_form import OnnxNetwork
from harness.engine.predict import Runtime
from harness.engine.sweep import Swept, sweep
from harness.progress import track
from harness.scenes import earth
from harness.scenes.brightness import Values, sea_level
from harness.scenes.scene import TIFFS, Scene, open_scene
from harness.scoring.detection_files import as_coco
from harness.scoring.detections import Detections
from harness.store.files import whole
from harness.study.deploy.trained import Trained, open_trained
from harness.study.devices import RuntimeName, onnx_device
from harness.turns import working
from protocols.errors import InputError
from protocols.recipe import Count, Share
from protocols.schema import Seed
from protocols.typed import typed
from reports.marked import save_marked
from reports.table import flagged

Zoom = Annotated[float, Meta(ge=0.1, le=8)]
WindowSide = Annotated[int, Meta(ge=128, le=4096, multiple_of=32)]
WINDOW = 1024
COARSEST_M, MAX_ZOOM = 10, 4  # Sentinel-1's pixel, which is about the coarsest in the data sets
LEVEL_IMAGES = 100


def predict(
    protocol: str | Path,
    model: str,
    source: str | Path,
    out: str | Path,
    *,
    seed: Seed | None = None,
    threshold: Share | None = None,
    values: Values = "auto",
    band: Count = 1,
    zoom: Zoom | None = None,
    window: WindowSide | None = None,
    runtime: RuntimeName = "torch",
    **settings: Any,
) -> dict[str, Any]:
    """Find ships with a trained model, and write COCO JSON, GeoJSON and pictures.

    protocol, model: a stored training, with the settings that it was run with
    source: an image, a GeoTIFF scene, or a folder of them
    out: a new folder
    seed: which of the model's trainings; without it, that of the protocol's first seed
    threshold: the least score; without it, that of the best F1 on the run's validation images
    values: what a TIFF holds: amplitude, power, db, or grey for 8-bit levels to take as they are
    band: which of a TIFF's bands, from 1
    zoom: how much to enlarge the source; without it, 1, or enough to bring its pixels to 10 m
    window: the longest side of one input to the network; without it, 1024
    runtime: torch or onnx
    """
    sources, folder = _sources(Path(source).expanduser()), Path(out).expanduser().absolute()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir()) or folder == Path.cwd()):
        raise InputError(f"{folder} exists already.", "Name a new folder.")
    if typed(runtime, RuntimeName, "runtime") == "onnx":
        settings["device"] = onnx_device(settings.get("device", "auto"))
    trained = open_trained(protocol, model, seed, **settings)
    if threshold is None and (threshold := trained.threshold()) is None:
        raise InputError(
            f"no validation images gave {model} a threshold.", "Give one, such as:  threshold=0.3"
        )
    search = _Search(
        trained,
        _runtime(trained, runtime, threshold),
        typed(threshold, Share, "threshold"),
        typed(zoom, Zoom | None, "zoom"),
        typed(window, WindowSide | None, "window"),
    )
    reading = (
        typed(values, Values, "values"),
        typed(band, Count, "band"),
        _sea_grey(trained, sources),
    )
    problems, start = [], time.perf_counter()
    with whole(folder) as beside, working():
        (beside / "pictures").mkdir(parents=True)
        for path in track(sources, "Images", len(sources)) if len(sources) > 1 else sources:
            try:
                with open_scene(path, *reading) as scene:
                    search.add(path, scene, beside, title=path.name * (len(sources) == 1))
            except InputError as error:
                problems.append(str(error))
        if not search.images:
            raise InputError(problems[0])
        result = {**search.write(beside), "runtime": runtime, "problems": problems}
        result["seconds"] = time.perf_counter() - start
        (beside / "about.json").write_bytes(json.format(json.encode(result)))
        files = sorted(each.relative_to(beside) for each in beside.rglob("*") if each.is_file())
        if folder.exists():
            folder.rmdir()
    return {**result, "out": str(folder), "files": [str(folder / each) for each in files]}


def _sources(path: Path) -> list[Path]:
    if path.is_file():
        return [path.absolute()]
    files = sorted(each for each in path.glob("[!.]*") if each.suffix.lower() in SUFFIXES)
    if not files:
        what = f"{path} holds no image" if path.is_dir() else f"there is no file or folder {path}"
        raise InputError(f"{what}.", f"Give a file, or the folder of files: {', '.join(SUFFIXES)}")
    ((stem, count),) = Counter(each.stem for each in files).most_common(1)
    if count > 1:
        raise InputError(f"{path} has {count} images named {stem}.", "Rename or move all but one.")
    return [each.absolute() for each in files]


def _runtime(trained: Trained, name: str, threshold: float) -> Runtime:
    if name == "torch":
        return trained.network()
    if threshold < (floor := trained.limits.score_floor):
        raise InputError(f"the ONNX model keeps no score below {floor:g}.", "Raise threshold.")
    return OnnxNetwork(trained.onnx_file())


def _sea_grey(trained: Trained, sources: list[Path]) -> float:
    if not any(each.suffix.lower() in TIFFS for each in sources):
        return 1.0
    images = trained.jobs.study.train_images
    return sea_level(read_pixels(each.file) for each in images[:: -(-len(images) // LEVEL_IMAGES)])


@dataclass
class _Search:
    trained: Trained
    network: Runtime
    threshold: float
    zoom: float | None
    window: int | None
    images: list[Image] = field(default_factory=list)
    found: list[Swept] = field(default_factory=list)
    notes: list[dict[str, Any]] = field(default_factory=list)
    features: list[dict[str, Any]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.about = {**self.trained.about(), "threshold": self.threshold}

    def add(self, path: Path, scene: Scene, folder: Path, title: str) -> None:
        size, recipe = (scene.width, scene.height), self.trained.jobs.study.recipe
        pixel_m = earth.pixel_m(scene.locate, *size) if scene.locate else None
        zoom = self.zoom or round(min(max((pixel_m or 0) / COARSEST_M, 1), MAX_ZOOM), 1)
        side = self.window or (
            max(recipe.size, 128) if self.trained.model.entry.only_side else WINDOW
        )
        floor = float(np.nextafter(np.float32(self.threshold), np.float32(-1)))  # it is kept itself
        limits = Limits(floor, self.trained.limits.max_detections)
        swept = sweep(self.network, scene, zoom, side, recipe.fill, limits, title)
        if scene.locate:
            self.features += earth.features(scene.locate, *swept[:2], path.name)
        ships = len(swept.scores)
        caption = "{model} of {protocol}, seed {seed}, at a score of {threshold:.2f} or more"
        caption = f"{path.name}: {ships:,} detections by {caption.format_map(self.about)}"
        picture = folder / "pictures" / f"{path.stem}.png"
        shares = swept.boxes_xyxy / (size * 2)
        save_marked(scene.overview, shares, flagged(caption, self.about["flags"]), picture)
        self.images.append(Image(path.stem, [], path.name))
        self.found.append(swept)
        read = {"scaling": scene.scaling, "pixel_m": pixel_m, "zoom": zoom}
        self.notes.append(
            {"file": path.name, "ships": ships, **read, "full_windows": swept.full_windows}
        )

    def write(self, folder: Path) -> dict[str, Any]:
        boxes, scores = (np.concatenate([each[at] for each in self.found]) for at in (0, 1))
        boxes[:, 2:] -= boxes[:, :2]
        owners = np.repeat(np.arange(len(self.found)), [len(each.scores) for each in self.found])
        (folder / "detections.json").write_bytes(
            as_coco(Detections(owners, boxes, scores), self.images)
        )
        if any(each["pixel_m"] for each in self.notes):
            collection = {
                "type": "FeatureCollection",
                "harness": self.about,
                "features": self.features,
            }
            (folder / "ships.geojson").write_bytes(json.encode(collection))
        network_s = sum(each.network_s for each in self.found)
        return {"ships": len(scores), **self.about, "sources": self.notes, "network_s": network_s}
