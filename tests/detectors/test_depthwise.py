import copy

import pytest
import torch

from detectors.tpnet.mblock import GatedDepthwise


@pytest.mark.parametrize(("kernel", "stride"), [(5, 1), (5, 2), (7, 2)])
@pytest.mark.parametrize("shape", [(2, 9, 12, 8), (3, 24, 7, 9), (2, 16, 3, 3)])
def test_the_quick_passes_equal_torchs_own_layers_in_float64(kernel, stride, shape):
    torch.manual_seed(0)
    ours = GatedDepthwise(shape[1], kernel, stride)
    for parameter in ours.parameters():
        torch.nn.init.normal_(parameter)
    ours.branches[-1].conv.weight.data[:2] *= 0.003  # where BatchNorm's epsilon counts
    x = torch.randn(shape).add(1).contiguous(memory_format=torch.channels_last)
    torchs, upstream = copy.deepcopy(ours).double(), torch.randn_like(copy.deepcopy(ours)(x))

    def trial(layer, x):
        y = layer(x.requires_grad_())
        grads = torch.autograd.grad(y, [x, *layer.parameters()], upstream.to(y))
        return [each.float() for each in (y, *grads, *layer.buffers())]

    torch.testing.assert_close(trial(ours, x), trial(torchs, x.double()), atol=5e-4, rtol=1e-3)
