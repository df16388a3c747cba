"""Decides which device a job is for, without torch, so that a finished study never loads it."""

import os
import re
import shutil
import subprocess
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Literal

from harness.extras import require
from protocols.errors import InputError, unknown

RuntimeName = Literal["torch", "onnx"]
NVIDIA_SMI_TIMEOUT_S = 30
AMD_TOPOLOGY = Path("/sys/class/kfd/kfd/topology/nodes")
UNLISTED_GPU = "a GPU that nvidia-smi cannot list"


@cache
def nvidia_gpus() -> list[str]:
    """Lists NVIDIA's GPUs, whether or not torch can use them.

    A failing nvidia-smi counts as one GPU. A job then either runs on that GPU or stops with the
    cause, and never spends days on the CPU unasked.
    """
    if (program := shutil.which("nvidia-smi")) is None:
        return []
    try:
        listing = subprocess.run(
            [program, "-L"], capture_output=True, text=True, timeout=NVIDIA_SMI_TIMEOUT_S
        )
    except OSError, subprocess.TimeoutExpired:
        return [UNLISTED_GPU]
    if gpus := re.findall(r"(?m)^(GPU \d.*?)(?: \(UUID.*)?$", listing.stdout):
        return gpus
    has_none = listing.returncode == 0 or "No devices" in listing.stdout
    return [] if has_none else [UNLISTED_GPU]


@cache
def amd_gpus() -> list[str]:
    """Lists AMD's GPUs, if ROCm is installed. Without ROCm they serve only as graphics cards."""
    nodes = sorted(AMD_TOPOLOGY.glob("*/gpu_id"))  # a CPU is a node too, with the id 0
    if not nodes or not (shutil.which("rocm-smi") or "rocm" in metadata.version("torch")):
        return []
    readable = (node for node in nodes if os.access(node, os.R_OK))
    return [gpu_id for node in readable if (gpu_id := node.read_text().strip()) != "0"]


def visibility_variable() -> str:
    """Names the environment variable that selects GPUs. ROCm reads CUDA's if its own is unset."""
    return "HIP_VISIBLE_DEVICES" if "HIP_VISIBLE_DEVICES" in os.environ else "CUDA_VISIBLE_DEVICES"


def visible_gpus() -> list[str]:
    """Returns the value of `visibility_variable` that selects cuda:0, then cuda:1, and so on."""
    selection = os.environ.get(visibility_variable())
    if selection in ("", "-1"):
        return []
    gpus = nvidia_gpus() or amd_gpus()
    if selection is None or not gpus:
        return [str(index) for index in range(len(gpus))]
    visible = []
    for entry in dict.fromkeys(map(str.strip, selection.split(","))):
        is_index = entry.isdecimal() and (int(entry) < len(gpus) or gpus == [UNLISTED_GPU])
        if not (is_index or entry.startswith(("GPU-", "MIG-"))):
            break  # CUDA ignores everything from the first invalid entry on
        visible.append(entry)
    return visible or [selection]  # a selection of no valid GPU is refused when a job starts


def choose_device(device: str) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", str(device)):
        raise unknown("device", str(device), ["auto", "cpu", "cuda", "cuda:1"])
    if device != "auto":
        return device
    return "cuda" if visible_gpus() else "cpu"


def onnx_device(device: str) -> str:
    require("ONNX", "onnx", "onnxruntime", "onnxscript")
    if device not in ("auto", "cpu"):
        raise InputError("ONNX is run on the CPU here.", f"Leave out device={device}")
    return "cpu"
