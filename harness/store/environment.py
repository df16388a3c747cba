"""The software and the machine that made a record."""

import os
import platform
from functools import cache
from importlib import metadata
from pathlib import Path

LIBRARIES = (
    "sar-harness",
    "torch",
    "torchvision",
    "mmdet",
    "mmengine",
    "numpy",
    "pillow",
    "opencv-contrib-python-headless",
)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return names[0] if names else platform.processor() or platform.machine()


@cache
def environment() -> dict[str, str]:
    installed = {
        name: found.version for name in LIBRARIES for found in metadata.distributions(name=name)
    }
    return {
        "python": platform.python_version(),
        "system": f"{platform.system()} {platform.machine()}",
        "processor": processor(),
        "cores": str(cores()),
        **installed,
    }
