"""The parts of a transformer layer. Each adds its input, and then normalises."""

from mmcv.ops import MultiScaleDeformableAttention
from torch import Tensor, nn

WIDTH, HEADS, HIDDEN = 256, 8, 1024


class SelfAttention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attention = nn.MultiheadAttention(WIDTH, HEADS, batch_first=True)
        self.norm = nn.LayerNorm(WIDTH)

    def forward(self, x: Tensor, position: Tensor, hidden: Tensor | None = None) -> Tensor:
        placed = x + position
        attended, _ = self.attention(placed, placed, x, need_weights=False, attn_mask=hidden)
        return self.norm(x + attended)


class CrossAttention(nn.Module):
    """Each head of a query reads four learned points of each level, around the query's box."""

    def __init__(self) -> None:
        super().__init__()
        self.attention = MultiScaleDeformableAttention(
            WIDTH, HEADS, num_levels=3, dropout=0.0, batch_first=True
        )
        self.norm = nn.LayerNorm(WIDTH)

    def forward(
        self, x: Tensor, position: Tensor, boxes: Tensor, memory: Tensor, shapes: Tensor
    ) -> Tensor:
        cells = shapes.prod(1)
        attended = self.attention(
            x,
            value=memory,
            query_pos=position,
            reference_points=boxes[:, :, None],
            spatial_shapes=shapes,
            level_start_index=cells.cumsum(0) - cells,
        )
        return self.norm(attended)


class FeedForward(nn.Module):
    def __init__(self, act: nn.Module) -> None:
        super().__init__()
        self.body = nn.Sequential(nn.Linear(WIDTH, HIDDEN), act, nn.Linear(HIDDEN, WIDTH))
        self.norm = nn.LayerNorm(WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(x + self.body(x))
