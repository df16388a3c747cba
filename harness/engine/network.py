"""Any registered detector behind one interface: bytes and padded boxes in, losses or ships out."""

import copy
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

import detectors.register  # noqa: F401  (before anything of MMDetection)

# isort: split
from mmdet.registry import MODELS
from mmengine import ConfigDict, DefaultScope, MMLogger

from detectors.base import Postprocess, ShipDetector, padded
from detectors.mmdet.upstream import Upstream
from detectors.ops.boxes import scaled
from detectors.variants.backbone import Backbone
from harness.engine.model_spec import ModelSpec
from harness.engine.pretrained import load_backbone, read_state_dict
from harness.engine.user_modules import user_modules
from harness.task import PLAIN, Task

__all__ = ["Network", "Postprocess", "build", "padded", "task_of"]


class Network(nn.Module):
    """Images are bytes, of shape (images, height, width, 3).

    Boxes are rows of x0, y0, x1 and y1, with the further columns that `task` needs. See `Boxes`.
    """

    def __init__(self, detector: Any, fixed_input_size: int | None, task: Task = PLAIN) -> None:
        super().__init__()
        self.detector, self.fixed_input_size, self.task = detector, fixed_input_size, task

    @property
    def device(self) -> torch.device:
        return self.detector.data_preprocessor.mean.device

    @property
    def is_upstream(self) -> bool:
        """Says whether the detector is one of MMDetection's, and not one of ours."""
        return not isinstance(self.detector, ShipDetector)

    @property
    def repeats_its_step(self) -> bool:
        """Says whether Python takes the same course in every training step."""
        return not (self.is_upstream or self.detector.reads_progress)

    def layer_table(self) -> list[dict[str, Any]] | None:
        """Describes each named layer, with "head" last. A model without a table gives None."""
        if not hasattr(self.detector, "graph"):
            return None
        head = {"layer": "head", "from": list(self.detector.LEVELS)}
        return [*self.detector.graph.describe(), head | {"channels": None, "stride": None}]

    def normalise(self, images: Tensor) -> Tensor:
        scaling = self.detector.data_preprocessor
        pixels = images.to(self.device, non_blocking=True).permute(0, 3, 1, 2)
        inputs = (pixels - scaling.mean) / scaling.std
        if self.fixed_input_size is None:
            return inputs
        height, width = inputs.shape[2:]
        square = F.pad(inputs, (0, max(height - width, 0), 0, max(width - height, 0)))
        return F.interpolate(square, self.fixed_input_size, mode="bilinear")

    def losses(self, images: Tensor, boxes_xyxy: Tensor) -> dict[str, Tensor]:
        boxes = scaled(boxes_xyxy.to(self.device, non_blocking=True), self._zoom(images))
        return self._runnable().losses(self.normalise(images), boxes)

    def detect(self, images: Tensor, postprocess: Postprocess) -> list[tuple[Tensor, Tensor]]:
        detections = self._runnable().detect(self.normalise(images), postprocess)
        if self.fixed_input_size is None:
            return detections
        return [
            (torch.cat([boxes[:, :4] / self._zoom(images), boxes[:, 4:]], dim=1), scores)
            for boxes, scores in detections
        ]

    def dense(self, inputs: Tensor) -> Any:
        """Computes every output from normalised inputs. The cost is the same for any image."""
        return self._runnable().dense(inputs)

    def before_nms(self, inputs: Tensor, postprocess: Postprocess) -> Any:
        """Runs the network alone, on normalised inputs."""
        return self._runnable().candidates(inputs, postprocess.score_floor)

    def deployed(self, keep_training_parts: bool = False) -> Network:
        """Makes a copy for inference, with merged branches and BatchNorms and no training parts."""
        network = copy.deepcopy(self).eval()
        if not keep_training_parts:
            network._runnable().drop_training_parts()
        network._runnable().fuse()
        return _channels_last(network.eval().requires_grad_(False))

    def _runnable(self) -> ShipDetector | Upstream:
        return Upstream(self.detector, self.task.labelled) if self.is_upstream else self.detector

    def _zoom(self, images: Tensor) -> float:
        return self.fixed_input_size / max(images.shape[1:3]) if self.fixed_input_size else 1.0


def task_of(runtime: object) -> Task:
    """Returns what a network or its ONNX form detects. Other tools' models have no task."""
    return getattr(runtime, "task", PLAIN)


def _channels_last(network: Any) -> Network:
    return network.to(memory_format=torch.channels_last)


def _load_pretrained(detector: nn.Module, path: Path) -> None:
    other = next((part for part in detector.modules() if isinstance(part, Backbone)), None)
    if other is None:
        load_backbone(detector, path)
    else:
        other.load(read_state_dict(path))


def build(spec: ModelSpec, seed: int = 0) -> Network:
    """Builds a network on the CPU, with the starting weights of `seed`."""
    MMLogger.get_current_instance().setLevel("ERROR")  # it writes to stdout
    if DefaultScope.get_current_instance() is None:
        DefaultScope.get_instance("harness", scope_name="mmdet")
    with user_modules(spec.user_code):
        torch.manual_seed(seed)
        detector = MODELS.build(ConfigDict(copy.deepcopy(spec.config)))
    if spec.task != PLAIN and isinstance(detector, ShipDetector):
        asked = max(len(spec.task.classes), 1), spec.task.rotated
        if (detector.num_classes, detector.rotated) != asked:
            raise ValueError(f"its head does not detect {spec.task}")
    detector.init_weights()
    for module in detector.modules():  # backbones keep their BatchNorms still unless told not to
        if getattr(module, "norm_eval", False):
            module.norm_eval = False
    if spec.pretrained:
        _load_pretrained(detector, spec.pretrained)
    return _channels_last(Network(detector, spec.fixed_input_size, spec.task))
