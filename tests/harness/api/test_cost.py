import math
import time

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

import harness
from harness.engine.inspection import timing
from harness.engine.network import Network, build
from harness.study.models import resolve_model
from protocols.schema import Row


def test_a_slow_moment_of_the_machine_falls_on_every_model(monkeypatch):
    """The clock runs ever more slowly. Timed one after the other, the two would differ twofold."""
    clock, detect = {"now": 0.0, "calls": 0}, Network.detect

    def slowing(self, *arguments):
        clock["calls"] += 1
        clock["now"] += 0.001 * clock["calls"]
        return detect(self, *arguments)

    monkeypatch.setattr(Network, "detect", slowing)
    monkeypatch.setattr(time, "perf_counter", lambda: clock["now"])
    monkeypatch.setattr(timing, "SECONDS_A_MODEL", 0)
    first, second = harness.cost(models=["tpnet", "cfar"], size=64, device="cpu")["rows"]
    assert second["latency_ms"] / first["latency_ms"] == pytest.approx(1, abs=0.25)


def test_one_model_and_a_list_together_are_refused(cli):
    call = cli("cost", "tpnet", "models=[cfar]")
    assert (call.status, "either model=" in call.err) == (2, True)


def test_a_protocols_rows_are_counted_at_the_size_that_is_asked(tiny):
    small, large = (harness.cost(protocol=tiny, size=size)["rows"][0] for size in (None, 128))
    assert (small["size"], large["size"]) == (64, 128)
    assert large["macs"] / small["macs"] == pytest.approx(4, rel=0.01)


def deformable_flops(image_shape, weight_shape, *_, out_shape):
    """torch has no rule for it. Each output takes one product for each weight of its filter."""
    return 2 * math.prod(out_shape) * math.prod(weight_shape[1:])


@pytest.mark.parametrize("model", ["yolov8n", "tpnet"])
def test_each_layers_macs_equal_torchs_count_and_add_up(model):
    class Dense(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.detector = build(resolve_model(model, Row(model)).spec).deployed().detector

        def forward(self, images):
            return self.detector.dense(images)

    cost = harness.cost(model, size=64, timing=False, layers=True)
    for key in "params", "macs":
        assert sum(layer[key] for layer in cost["layers"]) == cost[key]
    rules = {torch.ops.torchvision.deform_conv2d: deformable_flops}
    network = Dense()
    with torch.no_grad(), FlopCounterMode(display=False, custom_mapping=rules) as counter:
        network(torch.zeros(1, 3, 64, 64))
    counts = {
        name.removeprefix("Dense.detector.").removeprefix("graph.layers."): sum(flops.values()) // 2
        for name, flops in counter.get_flop_counts().items()
    }
    layers = {layer["layer"]: layer["macs"] for layer in cost["layers"] if layer["type"]}
    assert len(layers) > 5
    assert layers == {name: counts.get(name, 0) for name in layers}
