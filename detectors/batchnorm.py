"""BatchNorm that trains quickly on the CPU whatever its number of channels.

torch's channels-last kernel is up to 30 times slower when the channels do not fill whole vector
registers, and few of TPNet's widths do. Here neighbouring pixels are laid side by side until they
do, and their statistics are pooled afterwards.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn

LANES = 16  # floats in an AVX-512 register


class BatchNorm2d(nn.BatchNorm2d):
    def forward(self, x: Tensor) -> Tensor:
        pixels = x.numel() // self.num_features
        abreast = LANES // math.gcd(LANES, self.num_features)
        if not (
            self.training
            and abreast > 1
            and pixels % abreast == 0
            and x.is_cpu
            and x.dtype == torch.float32
            and x.is_contiguous(memory_format=torch.channels_last)
        ):
            return super().forward(x)
        y, mean, variance = _Normalise.apply(x, self.weight, self.bias, self.eps, abreast)
        self.get_buffer("running_mean").lerp_(mean, self.momentum or 0)
        self.get_buffer("running_var").lerp_(variance * pixels / (pixels - 1), self.momentum or 0)
        self.get_buffer("num_batches_tracked").add_(1)
        return y


def _as_rows(x: Tensor, abreast: int) -> Tensor:
    return x.permute(0, 2, 3, 1).reshape(-1, abreast * x.shape[1])


def _as_maps(rows: Tensor, like: Tensor) -> Tensor:
    """Not a view in autograd's eyes, so that the caller may add to it in place."""
    return rows.as_strided(like.shape, like.stride()).detach()


class _Normalise(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, eps: float, abreast: int
    ) -> tuple[Tensor, Tensor, Tensor]:
        rows = _as_rows(x, abreast)
        means, variances = (
            each.view(abreast, -1) for each in torch.batch_norm_update_stats(rows, None, None, 0)
        )
        mean, variance = means.mean(0), variances.mean(0) + means.var(0, correction=0)
        inverse_std = (variance + eps).rsqrt()
        scale = weight * inverse_std
        ctx.save_for_backward(x, scale, mean, inverse_std)
        ctx.abreast = abreast
        ctx.mark_non_differentiable(mean, variance)
        y = torch.addcmul((bias - mean * scale).repeat(abreast), rows, scale.repeat(abreast))
        return _as_maps(y, x), mean, variance

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        x, scale, mean, inverse_std = ctx.saved_tensors
        abreast = ctx.abreast
        rows, grad = _as_rows(x, abreast), _as_rows(grads[0], abreast)
        saved = mean.repeat(abreast), inverse_std.repeat(abreast)
        _, *sums = torch.ops.aten.native_batch_norm_backward(
            grad, rows, torch.ones_like(saved[0]), None, None, *saved, True, 0, [False, True, True]
        )
        weight_grad, bias_grad = (each.view(abreast, -1).sum(0) for each in sums)
        pixels = len(rows) * abreast
        slope = -scale * inverse_std * weight_grad / pixels
        shift = -scale * bias_grad / pixels - slope * mean
        x_grad = torch.addcmul(shift.repeat(abreast), rows, slope.repeat(abreast))
        x_grad.addcmul_(grad, scale.repeat(abreast))
        return _as_maps(x_grad, x), weight_grad, bias_grad, None, None
