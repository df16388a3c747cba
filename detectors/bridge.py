"""Lets MMDetection run on mmcv-lite, which has no compiled operators."""

import importlib.machinery
import importlib.util
import sys
import warnings
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torchvision
from torch import Tensor
from torch.nn import functional as F

EXTENSION = "mmcv._ext"


class _Extension(ModuleType):
    """Stands in for mmcv's compiled module. mmcv checks at import that every operator exists."""

    @staticmethod
    def nms(boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int) -> Tensor:
        boxes = boxes + boxes.new_tensor([0, 0, offset, offset])
        return torchvision.ops.nms(boxes, scores, iou_threshold)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("__"):
            raise AttributeError(name)

        def missing(*args: Any, **kwargs: Any) -> None:
            raise NotImplementedError(
                f"this model needs mmcv's compiled operator {name!r}, which mmcv-lite lacks. "
                "Choose another layer, or install a compiled mmcv 2.1.0."
            )

        return missing


def _focal_loss(logits: Tensor, labels: Tensor, gamma: float, alpha: float, *unused: Any) -> Tensor:
    """The unreduced loss that MMDetection asks of mmcv on CUDA. The last label is background."""
    targets = F.one_hot(labels, logits.shape[1] + 1)[:, :-1].to(logits.dtype)
    return torchvision.ops.sigmoid_focal_loss(logits, targets, alpha, gamma)


def _let_runner_checkpoints_load() -> None:
    """mmengine pickles its log history into checkpoints, which torch's safe loader refuses.

    The history is left out, so that `weights_only=True` can stay on. Resuming needs only the
    counters beside it.
    """
    from mmengine.logging import MessageHub

    with_history = MessageHub.state_dict

    def without_history(hub: Any) -> dict[str, Any]:
        state = with_history(hub)
        state["runtime_info"].pop("eta", None)  # a numpy scalar
        return {**state, "log_scalars": {}}

    MessageHub.state_dict = without_history


def install() -> None:
    """Call before importing `mmdet.models`. Leaves a compiled mmcv as it is."""
    if importlib.util.find_spec(EXTENSION) is not None:
        return
    extension = _Extension(EXTENSION)
    extension.__spec__ = importlib.machinery.ModuleSpec(EXTENSION, loader=None)
    sys.modules[EXTENSION] = extension

    from mmdet.models.losses import focal_loss

    focal_loss._sigmoid_focal_loss = _focal_loss
    _let_runner_checkpoints_load()
    warnings.filterwarnings("ignore", "torch.meshgrid: in an upcoming release")  # mmdet's own calls
