"""Trials that every detector must pass."""

import torch

from detectors import catalog
from harness.engine.network import build
from harness.study.models import resolve_model
from protocols.schema import Row

SMALLEST = [
    name + "".join(catalog.entry(name).sizes[:1]) for name in catalog.families() if name != "cfar"
]


def built(name, **settings):
    return build(resolve_model(name, Row(name, set=settings)).blueprint)


def batch(side=64):
    """Two images, of which the second has no ship."""
    images = torch.randint(256, (2, side, side, 3), generator=torch.Generator().manual_seed(0))
    ships = torch.tensor([[4.0, 6, 20, 18], [10, 12, 62, 60]]) * side / 64
    return images.byte(), torch.stack([ships, torch.zeros(2, 4)])


def assert_every_parameter_learns(network, side=64):
    losses = network.train().losses(*batch(side))
    assert all(loss.isfinite() for loss in losses.values())
    sum(losses.values()).backward()
    assert [name for name, each in network.named_parameters() if each.grad is None] == []


@torch.no_grad()
def settled(network):
    """In evaluation mode, with no gate, norm or zeroed layer left at its starting value."""
    torch.manual_seed(0)
    for parameter in network.parameters():
        parameter += torch.randn_like(parameter) * (0.1 if parameter.dim() == 1 else 0.002)
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.running_mean.normal_(0, 0.1)
            module.running_var.uniform_(1, 2)
    return network.eval()
