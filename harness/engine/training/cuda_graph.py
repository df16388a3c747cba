"""Records a training step as a CUDA graph, which the GPU then repeats with no Python in between.

A step is thousands of small kernels, and launching them takes the host longer than the GPU needs to
run them. The graph holds the same kernels, so the arithmetic is unchanged.
"""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from harness.engine.training.loader import Batch

Losses = dict[str, Tensor]
Step = Callable[[Sequence[Batch]], Losses]
BOX_ROWS_MULTIPLE = 32
STEPS_BEFORE_CAPTURE = 2  # one in which cuDNN chooses its kernels, and one that is watched
WAIT_WARNING = "called a synchronizing CUDA operation"


class GraphedStep:
    """Calls `step`, which must end in a step of `optimizer`, or replays a graph of that call.

    A graph has fixed shapes, so a new one is recorded when the images' shape changes, or when an
    image has more ships than any before. No graph is made of a step that waits for the GPU, that
    takes more than half of the memory, or in which a layer of `network` counts in Python.
    """

    def __init__(
        self, network: nn.Module, optimizer: torch.optim.Optimizer, device: torch.device
    ) -> None:
        self.network, self.optimizer, self.device = network, optimizer, device
        self.replays = 0
        self._stream = torch.cuda.Stream(device)
        self._learning_rate = torch.zeros((), device=device)
        self._inputs: list[Batch] = []
        self._losses: Losses = {}
        self._graph: torch.cuda.CUDAGraph | None = None
        self._steps_at_this_shape = 0
        self._can_capture = True

    def __call__(self, step: Step, batches: Sequence[Batch]) -> Losses:
        """`step` is not kept, as a cycle with its owner would hold on to the graph's memory."""
        if not self._can_capture:
            return step(batches)
        with torch.cuda.device(self.device):
            self._load(batches)
            self._steps_at_this_shape += 1
            if self._steps_at_this_shape <= STEPS_BEFORE_CAPTURE:
                return self._warm_up(step)
            self._graph = self._graph or self._capture(step)
            self._learning_rate.fill_(self.optimizer.param_groups[0]["lr"])
            self._graph.replay()
        self.replays += 1
        return {name: loss.clone() for name, loss in self._losses.items()}

    def _load(self, batches: Sequence[Batch]) -> None:
        """Copies the batches into the tensors that the graph reads."""
        ships = max(boxes.shape[1] for _, boxes in batches)
        has_room = self._inputs and ships <= self._inputs[0][1].shape[1]
        if not (has_room and self._inputs[0][0].shape == batches[0][0].shape):
            rows = BOX_ROWS_MULTIPLE * math.ceil(ships / BOX_ROWS_MULTIPLE)
            self._graph, self._losses, self._steps_at_this_shape = None, {}, 0
            self._inputs = [
                (
                    torch.empty_like(images, device=self.device),
                    torch.empty(len(boxes), rows, boxes.shape[2], device=self.device),
                )
                for images, boxes in batches
            ]
        for (images, boxes), (graph_images, graph_boxes) in zip(batches, self._inputs, strict=True):
            graph_images.copy_(images, non_blocking=True)
            graph_boxes.zero_()[:, : boxes.shape[1]] = boxes.to(self.device, non_blocking=True)

    def _warm_up(self, step: Step) -> Losses:
        """Takes a real step on the stream that will be recorded, as torch requires."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            if self._steps_at_this_shape < STEPS_BEFORE_CAPTURE:
                losses = step(self._inputs)
                torch.cuda.empty_cache()  # of what cuDNN's trials took
            else:
                numbers = _python_numbers(self.network)
                with _noted_waits() as waits:
                    losses = step(self._inputs)
                # The graph keeps its memory, so a validation must fit beside it.
                has_room = torch.cuda.mem_get_info()[0] > torch.cuda.memory_reserved()
                counts = numbers != _python_numbers(self.network)
                self._can_capture = has_room and not waits and not counts
        torch.cuda.current_stream().wait_stream(self._stream)
        return losses

    def _capture(self, step: Step) -> torch.cuda.CUDAGraph:
        """Records a step without taking it. The learning rate becomes an input of the graph."""
        graph, groups = torch.cuda.CUDAGraph(), self.optimizer.param_groups
        before = [dict(group) for group in groups]
        for group in groups:
            group.update(lr=self._learning_rate, capturable=True)
        # Only this thread is held to a capture's rules. The loader's thread pins memory meanwhile.
        with torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local"):
            self._losses = step(self._inputs)
        groups[:] = before
        return graph


def _python_numbers(network: nn.Module) -> list[float]:
    """Lists what a replay could not change, such as the step count of MMDetection's DropBlock."""
    values = (value for module in network.modules() for value in vars(module).values())
    return [value for value in values if isinstance(value, int | float)]


@contextmanager
def _noted_waits() -> Iterator[list[str]]:
    """Gives a list that holds, afterwards, each place at which the host waited for the GPU."""
    waits: list[str] = []
    mode = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(record=True, action="always") as caught:
        torch.cuda.set_sync_debug_mode("warn")
        try:
            yield waits
        finally:
            torch.cuda.set_sync_debug_mode(mode)
    waits += [f"{w.filename}:{w.lineno}" for w in caught if WAIT_WARNING in str(w.message)]
