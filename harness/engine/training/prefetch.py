"""Makes batches ahead of a GPU. On the CPU nothing is made ahead: the network has every core."""

import gc
import shutil
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import torch
from torch.utils.data import DataLoader, Dataset

from harness.engine.training.loader import Batch, TrainLoader
from harness.store.environment import cores
from protocols.errors import InputError

MAX_WORKERS = 8
SHARED_MEMORY = Path("/dev/shm")
SHARED_BATCHES_A_WORKER = 4  # two that wait, one being made, and a margin


def prefetch[Item, Result](
    make: Callable[[Item], Result], items: Iterable[Item], device: torch.device
) -> Iterator[Result]:
    """Works like `map`, but runs ahead in threads while a GPU works."""
    if device.type == "cpu":
        yield from map(make, items)
        return
    workers = min(cores(), MAX_WORKERS)
    with ThreadPoolExecutor(workers) as pool:
        waiting: deque[Future[Result]] = deque()
        for item in items:
            waiting.append(pool.submit(make, item))
            if len(waiting) > workers:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)


def training_batches(loader: TrainLoader, numbers: range, device: torch.device) -> Iterator[Batch]:
    """Yields `loader.make(number)` for each number. For a GPU, the batches are in pinned memory.

    Augmentation is mostly Python, so threads would compete with the training for the interpreter.
    Processes make the batches instead, wherever they can be used.
    """
    if device.type == "cpu":
        return map(loader.make, numbers)
    if processes := _process_count(loader):
        return batches_from_processes(loader, numbers, processes)

    def make_pinned(number: int) -> Batch:
        pixels, boxes = loader.make(number)
        return pixels.pin_memory(), boxes.pin_memory()

    return prefetch(make_pinned, numbers, device)


def batches_from_processes(loader: TrainLoader, numbers: range, processes: int) -> Iterator[Batch]:
    gc.collect()  # a forked process would crash if it collected a tensor of the GPU's
    for batch in DataLoader(
        _Batches(loader),
        batch_size=None,
        sampler=numbers,
        num_workers=processes,
        pin_memory=torch.cuda.is_available(),
        multiprocessing_context="fork",  # the other methods would run the user's script again
        generator=torch.Generator(),  # or it would draw from the network's random stream
    ):
        if isinstance(batch, InputError):
            raise batch
        yield batch[0], batch[1]


def _process_count(loader: TrainLoader) -> int:
    """Only Linux forks safely. A container may have too little shared memory for the batches."""
    if sys.platform != "linux" or not SHARED_MEMORY.is_dir():
        return 0
    batch_bytes = loader.recipe.batch * loader.recipe.size**2 * 3
    room = shutil.disk_usage(SHARED_MEMORY).free // (SHARED_BATCHES_A_WORKER * batch_bytes)
    return min(cores() - 1, MAX_WORKERS, room)


class _Batches(Dataset[Batch | InputError]):
    def __init__(self, loader: TrainLoader) -> None:
        self.loader = loader

    def __getitem__(self, number: int) -> Batch | InputError:
        try:
            return self.loader.make(number)
        except InputError as error:  # torch would put a traceback in its message
            return error
