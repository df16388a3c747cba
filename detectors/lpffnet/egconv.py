"""EGConv (Section 2.4): a ghost convolution with a shortcut, which halves the map."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from detectors.yolo.blocks import Conv


class EGConv(nn.Module):
    def __init__(self, c_in: int, c_out: int) -> None:
        super().__init__()
        half = c_out // 2
        self.primary = Conv(c_in, half)
        self.ghost = Conv(half, half, 5, groups=half)
        self.shortcut = nn.Conv2d(c_in, c_out, 1, bias=False)
        self.norm = nn.BatchNorm2d(c_out)

    def forward(self, x: Tensor) -> Tensor:
        # B7: the stride of both 1 x 1 convolutions. As their own, it crashes oneDNN's backward
        # pass on an image's three channels.
        x = x[..., ::2, ::2]
        primary = self.primary(x)
        return F.silu(self.norm(torch.cat([primary, self.ghost(primary)], 1) + self.shortcut(x)))
