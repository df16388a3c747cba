"""CPFFNet's two modules: RCFA (Eq. 3 to 11) and MKAP-LAN."""

import torch
from torch import Tensor, nn

from detectors.yolo.blocks import Conv, PoolPyramid

REDUCTION = 8  # B4
STRIPS = (7, 11, 15, 17)


def _depthwise(channels: int, height: int, width: int) -> nn.Conv2d:
    padding = height // 2, width // 2
    return nn.Conv2d(channels, channels, (height, width), padding=padding, groups=channels)


class RCFA(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        narrow = channels // REDUCTION
        self.excite = nn.Sequential(
            nn.Conv2d(channels, narrow, 1), nn.ReLU(), nn.Conv2d(narrow, channels, 1)
        )
        self.local = _depthwise(channels, 5, 5)
        self.strips = nn.ModuleList(
            nn.Sequential(_depthwise(channels, 1, k), _depthwise(channels, k, 1)) for k in STRIPS
        )
        self.mix = nn.Conv2d(channels, channels, 1)
        self.out = nn.Conv2d(channels, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        mean, peak = x.mean((2, 3), keepdim=True), x.amax((2, 3), keepdim=True)
        prior = x * (self.excite(mean).sigmoid() + self.excite(peak).sigmoid())  # Eq. 3 to 6
        local = self.local(prior)  # Eq. 7
        spatial = sum(strip(local) for strip in self.strips)  # Eq. 8 and 9
        return self.out(self.mix(spatial) * prior)  # Eq. 10 and 11


class MKAPLAN(nn.Module):
    """B5: YOLOv9's pooling pyramid, with a weight that each image gives each pool."""

    def __init__(self, c_in: int, c_out: int, width: int) -> None:
        super().__init__()
        self.reduce, self.pyramid, self.join = (
            Conv(c_in, width),
            PoolPyramid(),
            Conv(4 * width, c_out),
        )
        self.choose = nn.Conv2d(width, 3, 1)
        for parameter in self.choose.parameters():
            nn.init.zeros_(parameter)

    def forward(self, x: Tensor) -> Tensor:
        x = self.reduce(x)
        pools = 3 * self.choose(x.mean((2, 3), keepdim=True)).softmax(dim=1)
        weights = torch.cat([torch.ones_like(pools[:, :1]), pools], dim=1)
        return self.join(self.pyramid(x) * weights.repeat_interleave(x.shape[1], dim=1))
