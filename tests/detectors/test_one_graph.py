"""A training pass has fixed shapes and never waits for the host, so a compiler takes it whole."""

from contextlib import nullcontext

import pytest
import torch

from harness.engine.inspection.sanity_check import perturb_weights
from tests.detectors.trials import batch, built, cases

SETTINGS = {
    "tpnet": {"centre_label": "printed"},
    "lpffnet": {},
    "yolov10n": {},
    "yolov11n": {"widen_ships_to_px": 16},
    "ppyoloes": {"contenders": "all"},
}


def losses_and_gradient(network, losses_of):
    torch.manual_seed(0)  # for the drop path
    losses = losses_of(*batch())
    gradients = torch.autograd.grad(sum(losses.values()), list(network.parameters()))
    return losses, torch.cat([gradient.flatten() for gradient in gradients])


@pytest.mark.parametrize("name", cases(SETTINGS, slow=["lpffnet", "yolov10n", "ppyoloes"]))
def test_the_loss_traces_as_one_graph_that_equals_the_cpus_sparse_path(name, monkeypatch):
    network = perturb_weights(built(name, **SETTINGS[name]), 64).train()
    expected, expected_gradient = losses_and_gradient(network, network.losses)
    torch.compiler.reset()
    compiled = torch.compile(network.losses, fullgraph=True, backend="eager")
    losses, gradient = losses_and_gradient(network, compiled)
    torch.testing.assert_close(losses, expected, rtol=1e-3, atol=0)
    assert (gradient - expected_gradient).norm() < 0.01 * expected_gradient.norm()

    # Meta tensors hold no values, so an operator that reads one on the host raises an error.
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # it has no meta form
    network.to("meta")
    for network.detector.progress in (0.0, 1.0) if name == "ppyoloes" else (1.0,):
        assert network.losses(*batch()).keys() == expected.keys()
