"""These run for each model of the catalogue, so a new one is held to them unasked."""

import pytest
import torch

import harness
from detectors import catalog
from harness.engine.network import Limits, build
from tests.detectors.trials import assert_every_parameter_learns, batch, settled


@pytest.fixture(params=catalog.names())
def network(request):
    return build(catalog.model_config(request.param))


def test_no_layer_is_frozen_and_every_batchnorm_updates(network):
    assert_every_parameter_learns(network)
    norms = [each for each in network.modules() if isinstance(each, torch.nn.BatchNorm2d)]
    assert all(each.num_batches_tracked == 1 and each.running_var.ne(1).any() for each in norms)


def test_deploying_keeps_the_outputs_and_the_protocols_limits_hold(network):
    images = batch()[0]
    deployed, inputs = settled(network).deployed(), network.normalise(images)
    with torch.no_grad():
        torch.testing.assert_close(
            deployed.detector(inputs), network.detector(inputs), atol=1e-4, rtol=1e-4
        )
        assert [len(scores) for _, scores in deployed.detect(images, Limits(0.0, 3))] == [3, 3]
        assert [len(scores) for _, scores in deployed.detect(images, Limits(1.0, 3))] == [0, 0]


@pytest.mark.parametrize("name", catalog.names())
def test_no_config_asks_for_pretrained_weights(name):
    assert "Pretrained" not in str(catalog.model_config(name))


@pytest.mark.parametrize(
    ("name", "printed_g"), {"yolov3": 12.377, "fcos": 12.865, "retinanet": 12.988}.items()
)
def test_baselines_cost_what_tpnets_table_4_prints(name, printed_g):
    cost = harness.cost(name, timing=False)
    assert cost["macs_paddle"] == pytest.approx(printed_g * 1e9, rel=0.01)
    assert cost["uncounted"] == []
    assert cost["params"] < cost["params_train"]
