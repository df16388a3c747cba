"""Opens an ONNX file that `harness export` or Ultralytics wrote."""

import ast
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from msgspec import MsgspecError, Struct, json
from torch import Tensor
from torchvision.ops import box_convert

from detectors.base import NMS_CANDIDATES
from detectors.ops.nms import suppress
from harness.engine.letterbox import ULTRALYTICS_FILL
from harness.engine.loaded_model import LoadedModel
from harness.engine.network import Postprocess
from harness.engine.onnx_form import OnnxNetwork
from harness.extras import require
from protocols.errors import InputError, unknown

ULTRALYTICS_NMS = {"type": "nms", "iou_threshold": 0.7}  # its default, and that of our ports


class About(Struct, frozen=True):
    """Where a model came from."""

    protocol: str | None
    model: str
    seed: int | None
    flags: list[str]
    model_label: Any
    data_label: Any
    recipe_label: Any


class Usage(About, frozen=True):
    """What `harness export` says of its file, and of how to run it."""

    input: str
    outputs: str
    threshold: float | None
    window: int | None = None
    sea_level: float | None = None
    letterbox: bool = False
    own_size: tuple[int, int] | None = None


class UltralyticsOnnx:
    """Stands where a deployed `Network` does. Its input is RGB from 0 to 1, channels first."""

    device = torch.device("cpu")

    def __init__(self, path: Path, session: Any, classes: Sequence[str]) -> None:
        self.session, metadata = session, session.get_modelmeta().custom_metadata_map
        self.input = session.get_inputs()[0]
        try:
            names = ast.literal_eval(metadata["names"])
            height, width = ast.literal_eval(metadata["imgsz"])
            has_nms = ast.literal_eval(metadata.get("args", "{}")).get("nms")
        except KeyError, ValueError, SyntaxError, TypeError:
            raise _unknown_maker(path) from None
        is_detr = "DETR" in metadata.get("head", "") + metadata.get("description", "")
        if (task := metadata.get("task", "detect")) != "detect" or is_detr:
            raise InputError(
                f"{path} is {'an RT-DETR' if is_detr else f'a model for the task {task}'}, and "
                "only YOLOs that detect upright boxes can be run.",
                "Save its predictions to files, and give those as the row's `predictions`.",
            )
        self.ship_classes = _ship_classes(path, names, classes)
        self.own_size = width, height
        self.is_fixed = isinstance(self.input.shape[2], int)
        rows = session.get_outputs()[0].shape[1]
        is_raw = not isinstance(rows, int) or rows == 4 + len(names)
        self.has_nms = bool(has_nms)
        self.is_end_to_end = self.has_nms or metadata.get("end2end") == "True" or not is_raw

    def detect(self, images: Tensor, postprocess: Postprocess) -> list[tuple[Tensor, Tensor]]:
        return [self._decoded(self._run(image.numpy()), postprocess) for image in images]

    def _run(self, pixels: np.ndarray) -> Tensor:
        batch, channels = (size if isinstance(size, int) else 0 for size in self.input.shape[:2])
        if self.is_fixed:  # a window at a scene's edge is smaller
            below, right = np.subtract(self.input.shape[2:], pixels.shape[:2])
            pixels = np.pad(
                pixels, ((0, below), (0, right), (0, 0)), constant_values=ULTRALYTICS_FILL
            )
        planes: np.ndarray = pixels.mean(2)[None] if channels == 1 else pixels.transpose(2, 0, 1)
        dtype: Any = np.float16 if self.input.type == "tensor(float16)" else np.float32
        inputs = np.repeat(planes[None].astype(dtype) / 255, batch or 1, axis=0)
        return torch.from_numpy(self.session.run(None, {self.input.name: inputs})[0][0]).float()

    def _decoded(self, output: Tensor, postprocess: Postprocess) -> tuple[Tensor, Tensor]:
        if self.is_end_to_end:  # each row is a box (xyxy), its score and its class
            ships = output[torch.isin(output[:, 5], torch.tensor(self.ship_classes))]
            boxes, scores = ships[:, :4], ships[:, 4]
        else:  # each column is a box's centre and size, and a score for each class
            boxes = box_convert(output[:4].T, "cxcywh", "xyxy")
            scores = output[4:][self.ship_classes].amax(dim=0)
        if not self.is_end_to_end or len(self.ship_classes) > 1:  # a ship may have two classes
            best = Postprocess(postprocess.score_floor, NMS_CANDIDATES).apply(boxes, scores)
            boxes, scores = suppress(*best, ULTRALYTICS_NMS)
        return postprocess.apply(boxes, scores)


def open_onnx(path: Path, classes: Sequence[str] = ()) -> tuple[LoadedModel, Usage | None]:
    """`classes` are those of the model that count as ships. Only our own files have a `Usage`."""
    if not path.is_file():
        raise InputError(f"there is no file {path}.", "Give a file that `harness export` wrote.")
    require(f"running {path.name}", "onnxruntime")
    from onnxruntime.capi import onnxruntime_pybind11_state as errors

    try:
        ours = OnnxNetwork(path)
    except errors.Fail, errors.InvalidArgument, errors.InvalidGraph, errors.InvalidProtobuf:
        raise InputError(f"{path} is not a whole ONNX model.", "Copy or export it again.") from None
    if (text := ours.session.get_modelmeta().custom_metadata_map.get("harness")) is None:
        theirs = UltralyticsOnnx(path, ours.session, classes)
        sizes = theirs.own_size, theirs.is_fixed
        return LoadedModel(theirs, ULTRALYTICS_FILL, True, *sizes, has_own_nms=theirs.has_nms), None
    try:
        usage = json.decode(text, type=Usage)
        (fill,) = re.findall(r"below with (\d+)", usage.input)
        ((floor, most),) = re.findall(r"above (\S+), and at most ([\d,]+)", usage.outputs)
    except MsgspecError, ValueError:
        raise _unknown_maker(path) from None
    limits = Postprocess(float(floor), int(most.replace(",", "")))
    return LoadedModel(ours, int(fill), usage.letterbox, usage.own_size, limits=limits), usage


def _ship_classes(path: Path, names: dict[int, str], classes: Sequence[str]) -> list[int]:
    for name in classes:
        if name not in names.values():
            raise unknown("class", name, names.values(), str(path))
    if len(names) > 1 and not classes:
        raise InputError(
            f"{path} detects {len(names)} classes: {', '.join(names.values())}.",
            "Say which of them are ships, as in:  classes: [ship]",
        )
    return [index for index, name in names.items() if name in classes or not classes]


def _unknown_maker(path: Path) -> InputError:
    return InputError(
        f"{path} was not written by `harness export` or by Ultralytics 8, so its input and outputs "
        "are unknown.",
        "Give such a file, or save the model's predictions to files and give those.",
    )
