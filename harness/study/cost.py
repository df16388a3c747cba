"""One model's size and speed, outside any study."""

from typing import Any

import numpy as np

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
    from harness.data.simulator import simulate
    from harness.engine.counting import size_of
    from harness.engine.machine import ready
    from harness.engine.network import Limits
    from harness.engine.timing import time_networks
    from harness.study.worker import build_or_refuse

    network = build_or_refuse(resolved)
    result = {"model": model, "label": resolved.label, "size": size, **size_of(network, size)}
    if not timing:
        return {**result, "latency_ms": None, "fps": None}
    rng, target = np.random.default_rng(0), ready(device)
    pictures = [simulate(rng, size, size)[0] for _ in range(TIMED_IMAGES)]
    limits = Limits(score_floor=NO_DETECTION, max_detections=100)
    speed = time_networks({model: network.deployed().to(target)}, pictures, size, limits, target)
    return {**result, **speed[model], "weights": "untrained"}
