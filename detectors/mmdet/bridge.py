"""Lets MMDetection run on mmcv-lite, which has no compiled operators."""

import importlib.machinery
import importlib.util
import pkgutil
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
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


def _route_layers() -> None:
    """mmcv's layers call these functions by name, so torchvision's can stand in for them."""
    ops = {
        name: importlib.import_module(f"mmcv.ops.{name}")
        for name in ("roi_align", "deform_conv", "modulated_deform_conv", "multi_scale_deform_attn")
    }

    def roi_align(x: Tensor, rois: Tensor, *settings: Any) -> Tensor:
        size, scale, samples, pooling, aligned = settings
        if pooling != "avg":
            raise NotImplementedError("RoIAlign with max pooling needs a compiled mmcv")
        return torchvision.ops.roi_align(x, rois, size, scale, samples, aligned)

    def modulated(x: Tensor, offsets: Tensor, mask: Tensor | None, *rest: Any) -> Tensor:
        weight, bias, stride, padding, dilation, *_ = rest  # torchvision infers the groups
        return torchvision.ops.deform_conv2d(
            x, offsets, weight, bias, stride, padding, dilation, mask
        )

    def plain(x: Tensor, offsets: Tensor, weight: Tensor, *rest: Any) -> Tensor:
        return modulated(x, offsets, None, weight, None, *rest)

    vars(ops["roi_align"]).update(roi_align=roi_align)
    vars(ops["deform_conv"]).update(deform_conv2d=plain)
    vars(ops["modulated_deform_conv"]).update(modulated_deform_conv2d=modulated)
    vars(ops["multi_scale_deform_attn"]).update(IS_CUDA_AVAILABLE=False)  # its own torch branch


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


@contextmanager
def _hidden(package: str) -> Iterator[None]:
    """Within this, importing the package fails, unless the program has imported it already."""
    modules: dict[str, Any] = sys.modules
    modules.setdefault(package, None)
    try:
        yield
    finally:
        if modules[package] is None:
            del modules[package]


# MMDetection would import it for its language models, which adds seconds to every start.
@_hidden("transformers")
def install() -> None:
    """Call before importing `mmdet.models`. A compiled mmcv keeps its own operators."""
    # MMEngine's Runner looks for the extension with this function, which Python 3.14 removed.
    vars(pkgutil).setdefault("find_loader", importlib.util.find_spec)
    # Two of MMDetection's docstrings warn whenever they are compiled.
    warnings.filterwarnings("ignore", category=SyntaxWarning, module=r".*\bmmdet\b")
    if importlib.util.find_spec(EXTENSION) is None:
        extension = _Extension(EXTENSION)
        extension.__spec__ = importlib.machinery.ModuleSpec(EXTENSION, loader=None)
        sys.modules[EXTENSION] = extension
        _route_layers()
        vars(importlib.import_module("mmdet.models.losses.focal_loss")).update(
            _sigmoid_focal_loss=_focal_loss
        )
    from mmdet.models.dense_heads import SSDHead

    SSDHead.loss_cls = None  # its `predict` reads this, and nothing sets it
    _let_runner_checkpoints_load()
    for outdated_call in "torch.meshgrid: in an", "`torch.cuda.amp.autocast", ".*`num_anchors` is":
        warnings.filterwarnings("ignore", outdated_call)  # MMDetection's own calls
