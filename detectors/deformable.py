"""Modulated deformable convolution (DCNv2; Zhu et al., 2019), on torchvision's operator."""

from typing import Any

from torch import Tensor, nn
from torchvision.ops import deform_conv2d


class DeformableConv(nn.Conv2d):
    """A 3 x 3 convolution that learns where to read, and how much. It starts on the plain grid."""

    def __init__(self, *args: Any, **settings: Any) -> None:
        super().__init__(*args, **settings)
        self.aim = nn.Conv2d(self.in_channels, 27, 3, self.stride[0], padding=1)
        for parameter in self.aim.parameters():
            nn.init.zeros_(parameter)

    def forward(self, x: Tensor) -> Tensor:
        offsets, mask = self.aim(x).split([18, 9], dim=1)
        return deform_conv2d(
            x, offsets, self.weight, self.bias, self.stride, 1, mask=mask.sigmoid()
        )
