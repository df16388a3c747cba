"""What our detectors share: plain tensors inside, MMDetection's data samples at the edge."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from mmdet.models.detectors import BaseDetector
from mmdet.structures import DetDataSample
from mmdet.structures.bbox import get_box_tensor
from mmengine.structures import InstanceData
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from detectors.layers.merging import merge_layers
from detectors.ops.nms import suppress, suppress_by_class

NMS_CANDIDATES = 5000


@dataclass(frozen=True)
class Postprocess:
    """Which detections are kept: those above `score_floor`, the best `max_detections` an image."""

    score_floor: float
    max_detections: int

    def apply(self, boxes: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
        best = scores.argsort(descending=True, stable=True)[: self.max_detections]
        kept = best[scores[best] > self.score_floor]
        return boxes[kept], scores[kept]


def padded(boxes_xyxy: Sequence[Tensor]) -> Tensor:
    """One tensor of every image's boxes. It has a row of padding even if there is no ship."""
    spare = boxes_xyxy[0].new_zeros(1, boxes_xyxy[0].shape[-1])
    return pad_sequence([*boxes_xyxy, spare], batch_first=True)[:-1]


def with_labels(boxes: Tensor, labels: Tensor) -> Tensor:
    return torch.cat([boxes, labels[..., None].to(boxes.dtype)], dim=-1)


class ShipDetector(BaseDetector):
    """A detector with one loss, on padded tensors, and one way to detect.

    A box of ground truth or of a detection is a row of x0, y0, x1 and y1. For a rotated detector
    an angle follows, as in ops/rotated.py. With several classes, the last column is the class.
    """

    num_classes, rotated = 1, False  # a family that can do more takes these as keywords
    reads_progress = False  # a loss that does cannot be replayed as a CUDA graph

    def __init__(self, data_preprocessor: Any = None, test_cfg: Any = None) -> None:
        super().__init__(data_preprocessor=data_preprocessor)
        self.test_cfg = test_cfg
        self.progress = 1.0  # the share of the schedule that has passed, if the trainer says

    def losses(self, images: Tensor, boxes_xyxy: Tensor) -> dict[str, Tensor]:
        """`boxes_xyxy` is (images, ships, 4), padded with boxes of no area."""
        raise NotImplementedError

    def split_labels(self, gt_boxes: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the boxes and the labels of the ground truth. With one class, labels are 0."""
        if self.num_classes > 1:
            return gt_boxes[..., :-1], gt_boxes[..., -1].long()
        return gt_boxes, torch.zeros_like(gt_boxes[..., 0], dtype=torch.long)

    def dense(self, images: Tensor) -> Any:
        """Every candidate's score (images, n) and box (images, n, 4; xyxy, in pixels).

        With several classes the scores are (images, n, classes). A rotated box has its angle.
        """
        raise NotImplementedError

    def candidates(self, images: Tensor, score_floor: float) -> list[tuple[Tensor, Tensor]]:
        """Each image's boxes and scores above the floor, before NMS."""
        scores, boxes = self.dense(images)
        if self.num_classes > 1:
            return [_of_each_class(*pair, score_floor) for pair in zip(boxes, scores, strict=True)]
        return [
            (b[s > score_floor], s[s > score_floor]) for b, s in zip(boxes, scores, strict=True)
        ]

    def detect(self, images: Tensor, postprocess: Postprocess) -> list[tuple[Tensor, Tensor]]:
        """Each image's boxes (xyxy) and scores, best first."""
        found, settings, labelled = [], self.test_cfg["nms"], self.num_classes > 1
        for boxes, scores in self.candidates(images, postprocess.score_floor):
            best = scores.argsort(descending=True, stable=True)[:NMS_CANDIDATES]
            if labelled or self.rotated:
                boxes, scores = suppress_by_class(boxes[best], scores[best], settings, labelled)
            else:
                boxes, scores = suppress(boxes[best], scores[best], settings)
            found.append(postprocess.apply(boxes, scores))
        return found

    def fuse(self) -> None:
        """Merge branches and fold BatchNorms, in place: same outputs, no way back to training."""
        merge_layers(self.eval())

    def drop_training_parts(self) -> None:
        """Remove, in place, the layers that only the loss reads."""

    def init_weights(self) -> None:
        """Our layers set their own starting weights when they are made."""

    def extract_feat(self, batch_inputs: Tensor) -> Any:
        raise NotImplementedError

    def _forward(self, batch_inputs: Tensor, samples: Any = None) -> tuple[Tensor, Tensor]:
        return self.dense(batch_inputs)

    def loss(self, batch_inputs: Tensor, samples: list[DetDataSample]) -> dict[str, Tensor]:
        self._refuse_other_tasks()
        boxes = [get_box_tensor(sample.gt_instances.bboxes) for sample in samples]
        return self.losses(batch_inputs, padded(boxes))

    def predict(
        self, batch_inputs: Tensor, samples: list[DetDataSample], rescale: bool = True
    ) -> list[DetDataSample]:
        self._refuse_other_tasks()
        postprocess = Postprocess(self.test_cfg["score_thr"], self.test_cfg["max_per_img"])
        results = []
        for (boxes, scores), sample in zip(
            self.detect(batch_inputs, postprocess), samples, strict=True
        ):
            height, width = sample.img_shape[:2]
            boxes = boxes.clamp(min=0).minimum(boxes.new_tensor([width, height] * 2))
            if rescale:
                boxes = boxes / boxes.new_tensor(sample.scale_factor).repeat(2)
            labels = scores.new_zeros(len(scores)).long()
            results.append(InstanceData(bboxes=boxes, scores=scores, labels=labels))
        return self.add_pred_to_datasample(samples, results)

    def _refuse_other_tasks(self) -> None:
        if self.num_classes > 1 or self.rotated:
            raise NotImplementedError(
                "MMDetection's runner takes our detectors only with one class of upright boxes"
            )


def _of_each_class(boxes: Tensor, scores: Tensor, score_floor: float) -> tuple[Tensor, Tensor]:
    """A candidate counts once for each class whose score is above the floor."""
    cells, labels = (scores > score_floor).nonzero().unbind(-1)
    return with_labels(boxes[cells], labels), scores[cells, labels]
