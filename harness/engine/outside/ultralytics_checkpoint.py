"""Turns an Ultralytics checkpoint into a state dict of our port of the same model.

There is no table of names for each family. Both networks are flattened into their convolutions,
which come in the same order. Each pair must agree in shape, stride and activation, and the layers
must be wired alike, so a checkpoint either computes what our port does or is refused.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.modules import activation as activations

from detectors import catalog
from detectors.layers.merging import Branches, ConvBN
from detectors.yolo.blocks import Residual
from harness.engine.outside.unpickling import Inert
from protocols.errors import InputError

PLAIN = {"Conv", "DWConv", "Conv2d"}
PARALLEL = {"RepConv", "RepVGGDW"}  # branches that are summed, under one activation
WITH_SHORTCUT = {"Bottleneck", "RepBottleneck", "CIB", "SPPF"}
HEADS = {"Detect", "v10Detect"}
STOCK = PLAIN | PARALLEL | WITH_SHORTCUT | HEADS | {
    "C2f", "C2fCIB", "C3", "C3k", "C3k2", "SCDown", "PSA", "C2PSA", "PSABlock", "Attention",
    "RepCSP", "RepNCSPELAN4", "ADown", "SPPELAN", "Concat", "DFL",
    "Sequential", "ModuleList", "BatchNorm2d", "SiLU", "Identity", "MaxPool2d", "Upsample",
}  # fmt: skip
USE_ONNX = "To test it as it is:  yolo export model=FILE format=onnx  and give  model: FILE.onnx"


class _Theirs(NamedTuple):
    place: str
    branches: list[tuple[Inert, Inert | None]]  # each convolution, with its BatchNorm unless fused
    activation: str


class _Ours(NamedTuple):
    place: str
    branches: list[tuple[str, nn.Module]]  # each is a `ConvBN` or a bare convolution
    activation: str


class _MismatchError(Exception):
    """The message says where the two networks differ."""


class UltralyticsCheckpoint:
    def __init__(self, path: Path, model: Inert, train_args: Any) -> None:
        self.path, self.model = path, model
        self.modules = dict(_walk(model.children["model"], "model"))
        *self.body, self.head = model.children["model"].children.values()
        size = train_args.get("imgsz") if isinstance(train_args, dict) else None
        self.size: int | None = max(size) if isinstance(size, list | tuple) else size

    @classmethod
    def within(cls, path: Path, content: dict[str, Any]) -> UltralyticsCheckpoint | None:
        """Prefers the EMA weights. A finished training has moved them to `model`."""
        model = content.get("ema") or content.get("model")
        if isinstance(model, Inert) and "model" in model.children:
            return cls(path, model, content.get("train_args"))
        return None

    @property
    def class_count(self) -> int:
        return self.head.attributes.get("nc", 1)

    @property
    def is_fused(self) -> bool:
        return not any(module.kind == "BatchNorm2d" for module in self.modules.values())

    def state_dict(self, detector: Any, title: str) -> dict[str, Tensor]:
        """Returns the tensors by `detector`'s names, but for parts of the head that do not fit."""
        for place, module in self.modules.items():
            if module.kind not in STOCK or (module.children and module.tensors):
                raise InputError(
                    f"{self.path} has a layer that our YOLOs do not have: {module.kind}, "
                    f"at {place}.",
                    USE_ONNX,
                )
        try:
            if not hasattr(detector, "graph") or self.head.kind not in HEADS:
                raise _MismatchError("it is another kind of detector")
            return self._body(detector) | self._heads(detector)
        except _MismatchError as error:
            name = self._name_in_catalog()
            advice = [f"It was built as {name}. If it is unchanged, give:  model: {name}"]
            raise InputError(
                f"{self.path} is not a checkpoint of {title}: {error}.",
                *(advice if name and catalog.entry(name).title != title else []),
                USE_ONNX,
            ) from None

    def _body(self, detector: Any) -> dict[str, Tensor]:
        layers = detector.graph.layers
        ours = (
            (name, unit)
            for name, layer in layers.items()
            for unit in _our_units(layer, f"graph.layers.{name}")
        )
        state: dict[str, Tensor] = {}
        places: dict[str, str] = {}  # ours, by theirs
        outputs: list[tuple[str, ...]] = []  # for each block, the layers of ours in its output
        for index, block in enumerate(self.body):
            inputs, owners = _inputs(block, outputs), []
            for theirs in _their_units(block, f"model.{index}"):
                owner, unit = next(ours, ("", None))
                if unit is None:
                    raise _MismatchError(f"it has further layers, from {theirs.place} on")
                state |= _converted(theirs, unit)
                places[theirs.place] = unit.place
                owners.append(owner)
            if owners and inputs not in ((owners[0],), _sources(detector, owners[0])):
                raise _MismatchError(f"its layer model.{index} reads other layers")
            if block.attributes.get("mode", "nearest") != "nearest":
                raise _MismatchError(f"its layer model.{index} upsamples in another way")
            outputs.append((owners[-1],) if owners else inputs)
        if _inputs(self.head, outputs) != _with_weights(detector, detector.LEVELS):
            raise _MismatchError("its head reads other layers")
        self._check_shortcuts(detector, places)
        return state

    def _check_shortcuts(self, detector: nn.Module, places: dict[str, str]) -> None:
        for place, module in self.modules.items():
            if module.kind in WITH_SHORTCUT:
                block, *_, last = (places[unit.place] for unit in _their_units(module, place))
                while not last.startswith(f"{block}."):
                    block = block.rpartition(".")[0]
                has_shortcut = isinstance(detector.get_submodule(block), Residual)
                if module.attributes.get("add", False) != has_shortcut:
                    raise _MismatchError(f"its layer {place} differs in its shortcut")

    def _heads(self, detector: nn.Module) -> dict[str, Tensor]:
        """A model without NMS detects with its one-to-one head, and has a twin for training."""
        branches, state = self.head.children, dict[str, Tensor]()
        has_twin = hasattr(detector, "many_head")
        if has_twin != ("one2one_cv2" in branches):
            raise _MismatchError(f"it has {'no' if has_twin else 'a'} one-to-one head")
        prefixes = {"head": "one2one_", "many_head": ""} if has_twin else {"head": ""}
        for head, prefix in prefixes.items():
            for our_name, their_name in ("boxes", f"{prefix}cv2"), ("scores", f"{prefix}cv3"):
                place = f"{head}.{our_name}"
                ours = list(_our_units(detector.get_submodule(place), place))
                theirs = list(_their_units(branches.get(their_name, Inert()), their_name))
                for pair in zip(theirs, ours, strict=True) if len(ours) == len(theirs) else ():
                    with suppress(_MismatchError):  # its widths follow the number of classes
                        state |= _converted(*pair)
        return state

    def _name_in_catalog(self) -> str | None:
        config = self.model.attributes.get("yaml", {})
        if not (stem := re.search(r"yolov?(\d+)([a-z]?)", str(config.get("yaml_file")))):
            return None
        size = config.get("scale") or stem[2]
        names = (f"{family}{stem[1]}{end}" for end in (size, "") for family in ("yolov", "yolo"))
        return next(filter(catalog.has, names), None)


def _walk(module: Inert, place: str) -> Iterator[tuple[str, Inert]]:
    yield place, module
    for name, child in module.children.items():
        yield from _walk(child, f"{place}.{name}")


def _inputs(block: Inert, outputs: list[tuple[str, ...]]) -> tuple[str, ...]:
    sources = block.attributes.get("f", -1)
    sources = [sources] if isinstance(sources, int) else sources
    return tuple(name for at in sources for name in outputs[at]) if outputs else ("image",)


def _sources(detector: Any, layer: str) -> tuple[str, ...]:
    reads = next(row["from"] for row in detector.graph.describe() if row["layer"] == layer)
    return _with_weights(detector, reads)


def _with_weights(detector: Any, names: Sequence[str]) -> tuple[str, ...]:
    """Replaces each layer that only enlarges or joins maps by the layers that it reads."""
    layers, sources = detector.graph.layers, list[str]()
    for name in names:
        passes_on = name in layers and not list(layers[name].parameters())
        sources += _sources(detector, name) if passes_on else [name]
    return tuple(sources)


def _their_units(module: Inert, place: str) -> Iterator[_Theirs]:
    """A block enters by cv1, goes through its inner units, and leaves by cv2 and later ones."""
    children = module.children
    if module.kind in PLAIN | PARALLEL:
        parts = [child for name, child in children.items() if name != "act"]
        branches = [
            (part.children.get("conv", part), part.children.get("bn"))
            for part in (parts if module.kind in PARALLEL else [module])
        ]
        yield _Theirs(place, branches, children["act"].kind if "act" in children else "Identity")
        return
    for name in sorted(children, key=lambda name: (name != "cv1", name.startswith("cv"))):
        yield from _their_units(children[name], f"{place}.{name}")


def _our_units(module: nn.Module, place: str, following: Any = None) -> Iterator[_Ours]:
    children = [(f"{place}.{name}", child) for name, child in module.named_children()]
    if isinstance(module, Branches | ConvBN | nn.Conv2d):
        activated = type(following).__module__ == activations.__name__
        whole: list[tuple[str, nn.Module]] = [(place, module)]
        branches = children if isinstance(module, Branches) else whole
        yield _Ours(place, branches, type(following).__name__ if activated else "Identity")
        return
    for at, (name, child) in enumerate(children, start=1):
        is_followed = isinstance(module, nn.Sequential) and at < len(children)
        yield from _our_units(child, name, children[at][1] if is_followed else None)


def _converted(theirs: _Theirs, ours: _Ours) -> dict[str, Tensor]:
    """A fused unit goes into our first branch, under a BatchNorm that changes nothing."""
    fused = theirs.branches[0][1] is None
    if theirs.activation != ours.activation:
        raise _MismatchError(
            f"its layer {theirs.place} ends in {theirs.activation}, and ours in {ours.activation}"
        )
    if len(theirs.branches) != (1 if fused else len(ours.branches)):
        raise _MismatchError(f"its layer {theirs.place} has another number of branches")
    state = {}
    for at, (place, branch) in enumerate(ours.branches):
        conv: Any = branch.conv if isinstance(branch, ConvBN) else branch
        weight, bias, norm = torch.zeros_like(conv.weight), None, None
        if at < len(theirs.branches):
            their_conv, norm = theirs.branches[at]
            _check_convolution(theirs.place, their_conv, conv)
            weight, bias = their_conv.tensors["weight"], their_conv.tensors.get("bias")
        bias = torch.zeros(len(weight)) if bias is None else bias.float()
        if isinstance(branch, ConvBN):
            state[f"{place}.conv.weight"] = weight
            state |= {f"{place}.bn.{k}": v for k, v in _norm(norm, bias, branch.bn.eps).items()}
        elif norm is None:
            state |= {f"{place}.weight": weight, f"{place}.bias": bias}
        else:
            raise _MismatchError(f"its layer {theirs.place} has a BatchNorm, and ours has none")
    return state


def _check_convolution(place: str, theirs: Inert, ours: nn.Conv2d) -> None:
    if (shape := theirs.tensors["weight"].shape) != ours.weight.shape:
        raise _MismatchError(
            f"its layer {place} has weights of shape {list(shape)}, "
            f"and ours has {list(ours.weight.shape)}"
        )
    for setting in ("stride", "padding", "dilation", "groups"):
        if theirs.attributes.get(setting) != getattr(ours, setting):
            raise _MismatchError(f"its layer {place} differs in its {setting}")


def _norm(norm: Inert | None, conv_bias: Tensor, eps: float) -> dict[str, Tensor]:
    """Returns our BatchNorm's tensors, which take in the convolution's bias and another eps."""
    ones, zeros = torch.ones_like(conv_bias), torch.zeros_like(conv_bias)
    neutral = {"weight": ones, "bias": zeros, "running_mean": zeros, "running_var": ones}
    tensors = {name: norm.tensors[name].float() for name in neutral} if norm else neutral
    their_eps = norm.attributes["eps"] if norm else 0.0
    return tensors | {
        "running_mean": tensors["running_mean"] - conv_bias,
        "running_var": tensors["running_var"] + (their_eps - eps),
    }
