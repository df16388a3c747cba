"""One model's size and speed, outside any study."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from harness.engine.blueprint import Blueprint
from harness.study.devices import choose_device
from harness.study.models import resolve_model
from protocols.recipe import Side
from protocols.schema import Row
from protocols.typed import typed

TIMED_IMAGES = 4
NO_DETECTION = 1.0  # a floor that nothing passes, as what untrained weights find is arbitrary


def cost(
    model: str, *, size: Side = 256, timing: bool = True, device: str = "auto", **settings: Any
) -> dict[str, Any]:
    """Count a model's parameters and MACs, and time it with untrained weights.

    model: a name from `harness list`, an MMDetection config, or a variant's file
    size: the side of the square input, a multiple of 32
    timing: false skips the speed
    device: auto, cpu, cuda or cuda:1

    Any key of the model can be set too: expansion=2
    """
    resolved, size = resolve_model(model, Row(model, set=settings)), typed(size, Side, "size")
    device = choose_device(device)
    from harness.engine.counting import size_of
    from harness.study.worker import build_or_refuse

    counts = size_of(build_or_refuse(resolved), size)
    result = {
        "model": model,
        "label": resolved.label,
        "size": resolved.entry.only_side or size,
        **counts,
    }
    if not timing:
        return {**result, "latency_ms": None, "fps": None}
    speed = time_untrained({model: resolved.blueprint}, size, device)[model]
    return {**result, **speed, "weights": "untrained"}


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
