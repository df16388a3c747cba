"""A size letter: how much deeper and wider than its family's table a model is."""

import math
from collections.abc import Mapping
from typing import NamedTuple


class Scale(NamedTuple):
    depth: float
    width: float
    widest: int = 1024

    def channels(self, nominal: int) -> int:
        return 8 * math.ceil(min(nominal, self.widest) * self.width / 8)

    def repeats(self, nominal: int) -> int:
        return max(round(nominal * self.depth), 1)


def scale_of(size: str, sizes: Mapping[str, Scale]) -> Scale:
    if size not in sizes:
        raise ValueError(f"its size is one of {', '.join(sizes)}, and not {size!r}")
    return sizes[size]
