"""One model's size and speed, outside any study."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from harness.engine.blueprint import Blueprint
from harness.study.devices import RuntimeName, choose_device, onnx_device
from harness.study.jobs import size_job
from harness.study.models import Model, resolve_model
from harness.study.study import open_without_data
from protocols.errors import InputError
from protocols.recipe import Side
from protocols.schema import Row
from protocols.typed import typed

TIMED_IMAGES = 4
NO_DETECTION = 1.0  # a floor that nothing passes, as what untrained weights find is arbitrary


def cost(
    model: str | None = None,
    *,
    protocol: str | Path | None = None,
    size: Side = 256,
    timing: bool = True,
    device: str = "auto",
    runtime: RuntimeName = "torch",
    **settings: Any,
) -> dict[str, Any]:
    """Count a model's parameters and MACs, and time it with untrained weights.

    model: a name from `harness list`, an MMDetection config, or a variant's file
    protocol: in its place, counts every row of a protocol for its report, with no data
    size: the side of the square input, a multiple of 32
    timing: false skips the speed
    device: auto, cpu, cuda or cuda:1
    runtime: torch, or onnx, which is timed on the CPU

    Any key of the model can be set too: expansion=2
    """
    if (model is None) == (protocol is None):
        raise InputError("cost needs either model= or protocol=.", "See:  harness cost --help")
    if protocol is not None:
        study = open_without_data(protocol, **settings)
        return {"rows": [_sized(each, study.protocol.cost_size) for each in study.models]}
    resolved = resolve_model(str(model), Row(str(model), set=settings))
    onnx = typed(runtime, RuntimeName, "runtime") == "onnx"
    device = onnx_device(device) if onnx else choose_device(device)
    result = _sized(resolved, typed(size, Side, "size"))
    if not timing:
        return result
    speed = time_untrained({"": resolved.blueprint}, size, device, onnx)[""]
    return {**result, **speed, "runtime": runtime, "weights": "untrained"}


def _sized(model: Model, side: int) -> dict[str, Any]:
    about = {"model": model.name, "label": model.label, "size": model.entry.only_side or side}
    return {**about, **stored_size(model, side), "latency_ms": None, "fps": None}


def stored_size(model: Model, side: int) -> dict[str, Any]:
    def count() -> dict[str, Any]:
        from harness.study.building import count_size

        return count_size(model, side)

    return size_job(model, side).once(count)


def time_untrained(
    blueprints: Mapping[str, Blueprint], side: int, device: str = "auto", onnx: bool = False
) -> dict[str, dict[str, Any]]:
    from harness.data.simulator import simulate
    from harness.engine.machine import ready
    from harness.engine.network import Limits, build
    from harness.engine.onnx_form import OnnxNetwork, write_onnx
    from harness.engine.timing import Timed, time_networks

    limits = Limits(NO_DETECTION, 100)
    rng, target = np.random.default_rng(0), ready(choose_device(device))
    networks: dict[str, Timed] = {}
    for name, blueprint in blueprints.items():
        networks[name] = network = build(blueprint).deployed().to(target)
        if onnx:
            with tempfile.TemporaryDirectory() as scratch:
                write_onnx(network, limits, path := Path(scratch, "model.onnx"))
                networks[name] = OnnxNetwork(path)
    pictures = [simulate(rng, side, side)[0] for _ in range(TIMED_IMAGES)]
    return time_networks(networks, pictures, side, limits, target)
