"""How trainings are carried out. None of this is part of a training's name."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RunOptions:
    tensorboard: bool = False
    compile: bool = False
    deterministic: bool = False
    tf32: bool = True
    cuda_graph: bool = False
