"""Any registered detector behind one interface: bytes and padded boxes in, losses or ships out."""

import copy
from typing import Any

import torch

import detectors.register  # noqa: F401  (before anything of MMDetection)

# isort: split
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmengine import ConfigDict, DefaultScope, MMLogger
from mmengine.structures import InstanceData
from torch import Tensor, nn

from detectors.base import Limits, ShipDetector
from detectors.boxes import area
from detectors.upstream import fold_batchnorms


class Network(nn.Module):
    """Runs one of our detectors. Images are bytes, of shape (images, height, width, 3)."""

    def __init__(self, detector: Any) -> None:
        super().__init__()
        self.detector = detector

    def normalise(self, images: Tensor) -> Tensor:
        scaling = self.detector.data_preprocessor
        pixels = images.to(scaling.mean.device, non_blocking=True).permute(0, 3, 1, 2)
        return (pixels - scaling.mean) / scaling.std

    def losses(self, images: Tensor, boxes_xyxy: Tensor) -> dict[str, Tensor]:
        inputs = self.normalise(images)
        return self.detector.losses(inputs, boxes_xyxy.to(inputs.device, non_blocking=True))

    def detect(self, images: Tensor, limits: Limits) -> list[tuple[Tensor, Tensor]]:
        return self.detector.detect(self.normalise(images), limits)

    def before_nms(self, inputs: Tensor, limits: Limits) -> Any:
        """The network alone, on normalised inputs."""
        return self.detector.candidates(inputs, limits.score_floor)

    def deployed(self, keep_training_parts: bool = False) -> "Network":
        """A copy for inference: branches merged, BatchNorms folded, training-only parts gone."""
        network = copy.deepcopy(self).eval()
        network._deploy(keep_training_parts)
        return channels_last(network.requires_grad_(False))

    def _deploy(self, keep_training_parts: bool) -> None:
        if not keep_training_parts:
            self.detector.drop_training_parts()
        self.detector.fuse()


class UpstreamNetwork(Network):
    """Runs one of MMDetection's detectors, which take a data sample for each image."""

    def losses(self, images: Tensor, boxes_xyxy: Tensor) -> dict[str, Tensor]:
        inputs, samples = self.normalise(images), _samples(images)
        for sample, padded in zip(samples, boxes_xyxy, strict=True):
            boxes = padded[area(padded) > 0].to(inputs.device)
            sample.gt_instances = InstanceData(
                bboxes=boxes, labels=boxes.new_zeros(len(boxes)).long()
            )
        _, terms = self.detector.parse_losses(self.detector.loss(inputs, samples))
        return {name: term for name, term in terms.items() if "loss" in name and name != "loss"}

    def detect(self, images: Tensor, limits: Limits) -> list[tuple[Tensor, Tensor]]:
        settings = self.detector.bbox_head.test_cfg
        settings.update(score_thr=limits.score_floor, max_per_img=limits.max_detections)
        if "conf_thr" in settings:  # YOLOv3 cuts at its objectness, then at its class score alone
            settings.update(conf_thr=limits.score_floor)
        results = self.detector.predict(self.normalise(images), _samples(images), rescale=False)
        found = [(each.pred_instances.bboxes, each.pred_instances.scores) for each in results]
        return [(b[s > limits.score_floor], s[s > limits.score_floor]) for b, s in found]

    def before_nms(self, inputs: Tensor, limits: Limits) -> Any:
        return self.detector(inputs, mode="tensor")

    def _deploy(self, keep_training_parts: bool) -> None:
        fold_batchnorms(self.detector)


def _samples(images: Tensor) -> list[DetDataSample]:
    shape = tuple(images.shape[1:3])
    shapes = dict.fromkeys(("img_shape", "ori_shape", "pad_shape", "batch_input_shape"), shape)
    return [DetDataSample(metainfo={**shapes, "scale_factor": (1.0, 1.0)}) for _ in images]


def channels_last(network: Network) -> Network:
    return network.to(memory_format=torch.channels_last)


def build(config: dict[str, Any], seed: int = 0) -> Network:
    """A network on the CPU, with the starting weights of `seed`."""
    MMLogger.get_current_instance().setLevel("ERROR")  # it writes to stdout
    if DefaultScope.get_current_instance() is None:
        DefaultScope.get_instance("harness", scope_name="mmdet")
    torch.manual_seed(seed)
    detector = MODELS.build(ConfigDict(copy.deepcopy(config)))
    detector.init_weights()
    kind = Network if isinstance(detector, ShipDetector) else UpstreamNetwork
    return channels_last(kind(detector))
