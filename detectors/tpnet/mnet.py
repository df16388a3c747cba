"""MNet, the backbone (Table 1)."""

from itertools import pairwise

from torch import Tensor, nn

from detectors.tpnet.mblock import block
from detectors.tpnet.settings import Settings

WIDTHS = (24, 56, 120, 272)  # C2 to C5, at strides 4 to 32


class MNet(nn.Module):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        stem = nn.Sequential(
            block(settings, 3, WIDTHS[0], kernel=7, stride=2), nn.MaxPool2d(3, stride=2, padding=1)
        )
        self.stages = nn.ModuleList([stem])
        for c_in, c_out in pairwise(WIDTHS):
            down = block(settings, c_in, c_out, stride=2)
            self.stages.append(nn.Sequential(down, block(settings, c_out, c_out, attend=True)))

    def forward(self, x: Tensor) -> list[Tensor]:
        return [x := stage(x) for stage in self.stages]
