"""The models by name, one file each in `configs/`. Reading them needs no torch."""

import importlib.util
import json
from functools import cache
from pathlib import Path
from typing import Any, Literal

import msgspec
from ruamel.yaml import YAML

CONFIGS = Path(__file__).parent / "configs"


class Entry(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    title: str
    origin: Literal["upstream", "port", "reconstruction"]
    about: str
    model: dict[str, Any]
    upstream: str | None = None  # the MMDetection config that `model` amends
    module: str | None = None  # the module of ours that registers `model["type"]`
    assumptions: dict[str, str] = {}


def names() -> list[str]:
    return sorted(path.stem for path in CONFIGS.glob("*.yaml"))


@cache
def entry(name: str) -> Entry:
    return msgspec.convert(YAML(typ="safe").load(CONFIGS / f"{name}.yaml"), Entry)


def registering_modules() -> list[str]:
    return sorted({module for name in names() if (module := entry(name).module)})


def model_config(name: str) -> dict[str, Any]:
    """A fresh copy of the dict that MMDetection's `MODELS.build` takes."""
    return json.loads(_model_json(name))


@cache
def _model_json(name: str) -> str:
    model = entry(name)
    if model.upstream is None:
        return json.dumps(model.model)
    from mmengine import Config

    mmdet = importlib.util.find_spec("mmdet")
    assert mmdet is not None
    assert mmdet.origin is not None
    config = Config.fromfile(Path(mmdet.origin).parent / ".mim" / "configs" / model.upstream)
    config.merge_from_dict({"model": model.model})
    return json.dumps(config.to_dict()["model"])
