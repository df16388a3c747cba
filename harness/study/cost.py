"""One model's size and speed, outside any study."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from harness.engine.blueprint import Blueprint
from harness.study.devices import choose_device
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
    **settings: Any,
) -> dict[str, Any]:
    """Count a model's parameters and MACs, and time it with untrained weights.

    model: a name from `harness list`, an MMDetection config, or a variant's file
    protocol: in its place, counts every row of a protocol for its report, with no data
    size: the side of the square input, a multiple of 32
    timing: false skips the speed
    device: auto, cpu, cuda or cuda:1

    Any key of the model can be set too: expansion=2
    """
    if (model is None) == (protocol is None):
        raise InputError("cost needs either model= or protocol=.", "See:  harness cost --help")
    if protocol is not None:
        study = open_without_data(protocol, **settings)
        return {"rows": [_sized(each, study.protocol.cost_size) for each in study.models]}
    resolved = resolve_model(str(model), Row(str(model), set=settings))
    device, result = choose_device(device), _sized(resolved, typed(size, Side, "size"))
    if not timing:
        return result
    speed = time_untrained({"": resolved.blueprint}, size, device)[""]
    return {**result, **speed, "weights": "untrained"}


def _sized(model: Model, side: int) -> dict[str, Any]:
    about = {"model": model.name, "label": model.label, "size": model.entry.only_side or side}
    return {**about, **stored_size(model, side), "latency_ms": None, "fps": None}


def stored_size(model: Model, side: int) -> dict[str, Any]:
    def count() -> dict[str, Any]:
        from harness.engine.counting import size_of
        from harness.study.worker import build_or_refuse

        return size_of(build_or_refuse(model), side)

    return size_job(model, side).once(count)


def time_untrained(
    blueprints: Mapping[str, Blueprint], side: int, device: str = "auto"
) -> dict[str, dict[str, Any]]:
    from harness.data.simulator import simulate
    from harness.engine.machine import ready
    from harness.engine.network import Limits, build
    from harness.engine.timing import time_networks

    rng, target = np.random.default_rng(0), ready(choose_device(device))
    networks = {name: build(each).deployed().to(target) for name, each in blueprints.items()}
    pictures = [simulate(rng, side, side)[0] for _ in range(TIMED_IMAGES)]
    return time_networks(networks, pictures, side, Limits(NO_DETECTION, 100), target)
