"""Builds a YOLO from the rows of an Ultralytics model YAML, which the harness has already read."""

import ast
import inspect
from annotationlib import Format
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from mmdet.registry import MODELS
from torch import nn

from detectors.layers.graph import Layer
from detectors.variants.lookup import find
from detectors.yolo.anchor_free import AnchorFreeYOLO
from detectors.yolo.scale import Scale
from detectors.yolo.versions.v10 import OneToOneYOLO

# A module's first two parameters are its channels if they have one of these names.
INPUT_NAMES = {
    "c1", "c", "c_in", "ch", "channel", "channels", "dim", "in_channel", "in_channels",
    "in_planes", "inc", "inp", "inplanes", "num_features",
}  # fmt: skip
OUTPUT_NAMES = {"c2", "c_out", "out_channel", "out_channels", "out_planes", "ouc", "oup"}
CLASSES = 1


@MODELS.register_module()
class YamlYOLO(AnchorFreeYOLO):
    """`rows` are the file's layers but for the last, and `detect` names those that it reads."""

    def __init__(
        self,
        rows: Sequence[Mapping[str, Any]],
        detect: Sequence[str],
        backbone_end: str,
        scale: Sequence[Any],
        **common: Any,
    ) -> None:
        self.LEVELS, self.BACKBONE_END = tuple(detect), backbone_end
        table = [
            Layer(row["name"], partial(_made, row, Scale(*scale)), tuple(row["from"]), row["list"])
            for row in rows
        ]
        super().__init__(table, **common)


@MODELS.register_module()
class YamlOneToOneYOLO(YamlYOLO, OneToOneYOLO):
    """This serves a file that ends in v10Detect."""


def _made(row: Mapping[str, Any], scale: Scale, c_in: Any) -> nn.Module:
    name, repeats = row["module"], scale.repeats(row["repeats"]) if row["repeats"] > 1 else 1
    args = [_value(arg) for arg in row["args"]]
    kind = _torch_module(name) if name.startswith("nn.") else find(name)
    signature = inspect.signature(kind, annotation_format=Format.STRING)
    first, second, third = [*signature.parameters, "", "", ""][:3]
    if name == "nn.BatchNorm2d":
        args = [c_in]
    elif first in INPUT_NAMES and (name == "nn.ConvTranspose2d" or not name.startswith("nn.")):
        if second in OUTPUT_NAMES and args:
            args[0] = scale.channels(args[0])
            if third == "n":
                args, repeats = [args[0], repeats, *args[1:]], 1
        elif args and type(args[0]) is int and c_in in (args[0], scale.channels(args[0])):
            raise ValueError(
                f"{name} gets its input's channels by itself, and its first argument, {args[0]}, "
                "seems to repeat them. Remove it, or name that parameter c2 if it is a width"
            )
        args = [c_in, *args]
    return nn.Sequential(*(kind(*args) for _ in range(repeats))) if repeats > 1 else kind(*args)


def _torch_module(name: str) -> Callable[..., nn.Module]:
    kind = getattr(nn, name.removeprefix("nn."), None)
    if not (isinstance(kind, type) and issubclass(kind, nn.Module)):
        raise ValueError(f"torch has no module {name}")
    return kind


def _value(arg: Any) -> Any:
    """The format writes Python's constants, such as None, as text."""
    if arg == "nc":
        return CLASSES
    if isinstance(arg, str):
        with suppress(ValueError, SyntaxError):
            return ast.literal_eval(arg)
    return arg
