"""Which device a job is for. That is decided without torch, so a finished study never loads it."""

import os
import re
import shutil
import subprocess
from functools import cache
from typing import Literal

from harness.extras import require
from protocols.errors import InputError, unknown

RuntimeName = Literal["torch", "onnx"]


@cache
def nvidia_gpus() -> list[str]:
    """The GPUs that the driver lists, whether or not torch can use them."""
    program = shutil.which("nvidia-smi")
    if program is None or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return []
    listing = subprocess.run([program, "-L"], capture_output=True, text=True, check=False)
    if "version mismatch" in listing.stdout:  # there is a GPU, behind a half-updated driver
        return [listing.stdout.splitlines()[0]]
    return [
        line.partition(" (UUID")[0] for line in listing.stdout.splitlines() if line[:4] == "GPU "
    ]


def each_gpu() -> list[str]:
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    count = len(visible.split(",") if visible else nvidia_gpus())
    return [f"cuda:{at}" for at in range(max(count, 1))]


def choose_device(device: str) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", str(device)):
        raise unknown("device", str(device), ["auto", "cpu", "cuda", "cuda:1"])
    if device != "auto":
        return device
    return "cuda" if nvidia_gpus() else "cpu"


def onnx_device(device: str) -> str:
    require("ONNX", "onnx", "onnxruntime", "onnxscript")
    if device not in ("auto", "cpu"):
        raise InputError("ONNX is run on the CPU here.", f"Leave out device={device}")
    return "cpu"
