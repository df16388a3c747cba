"""Reads any toolbox's checkpoint without running its pickle.

A checkpoint names classes and functions, which an ordinary load imports and calls. Here each name
gives an inert record instead. Only tensors and plain containers are really built.
"""

import pickle
import zipfile
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch

from harness.extras import require
from protocols.errors import InputError


class Inert:
    """Stands for a pickled object. It keeps the name of the object's class, and its attributes."""

    module = kind = ""
    attributes: dict[str, Any] = {}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        self.attributes = state if isinstance(state, dict) else {}

    def __call__(self, *args: Any) -> Inert:
        return Inert()

    def _ignore(self, *items: Any) -> None:
        """A pickle fills subclasses of dict, list and set through these methods."""

    __setitem__ = append = extend = add = _ignore

    @property
    def children(self) -> dict[str, Inert]:
        """The submodules, if the object was a torch module."""
        modules = self.attributes.get("_modules", {})
        return {name: child for name, child in modules.items() if child is not None}

    @property
    def tensors(self) -> dict[str, torch.Tensor]:
        """The module's own parameters and buffers."""
        own = {**self.attributes.get("_parameters", {}), **self.attributes.get("_buffers", {})}
        return {name: tensor for name, tensor in own.items() if tensor is not None}


BUILT: dict[tuple[str, str], Callable[..., Any]] = {
    ("collections", "OrderedDict"): OrderedDict,
    ("torch._utils", "_rebuild_tensor_v2"): lambda *args: torch._utils._rebuild_tensor(*args[:4]),
    ("torch._utils", "_rebuild_parameter"): lambda tensor, *rest: tensor,
    ("torch._utils", "_rebuild_parameter_with_state"): lambda tensor, *rest: tensor,
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if build := BUILT.get((module, name)):
            return lambda *args: build(*args)  # a new function, since a pickle can set attributes
        return type("Inert", (Inert,), {"module": module, "kind": name})


_PICKLE = SimpleNamespace(
    __name__=__name__,
    Unpickler=_Unpickler,
    load=lambda file, **options: _Unpickler(file, **options).load(),
)


def read_checkpoint(path: Path) -> dict[str, Any]:
    """Returns the dictionary that a file of torch or of safetensors holds."""
    if path.suffix == ".safetensors":
        require(f"reading {path.name}", "safetensors")
    try:
        content = _content(path)
    except Exception as error:  # a damaged pickle can raise anything
        raise InputError(
            f"{path} is damaged, or is not a checkpoint of torch or safetensors.",
            "Copy or download it again. It must be the file that training wrote, such as best.pt",
        ) from error
    if not isinstance(content, dict):
        raise InputError(
            f"{path} holds a whole pickled model or a TorchScript program, and no checkpoint.",
            "Give the file that training wrote, or save the model's state_dict().",
        )
    return content


def _content(path: Path) -> Any:
    if path.suffix == ".safetensors":
        from safetensors.torch import load_file

        return load_file(path)
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if damaged := archive.testzip():  # torch writes checksums, and does not read them
                raise zipfile.BadZipFile(damaged)
            if any(name.endswith("constants.pkl") for name in archive.namelist()):
                return None  # TorchScript, which torch would load as a program
    return torch.load(path, map_location="cpu", pickle_module=_PICKLE, weights_only=False)
