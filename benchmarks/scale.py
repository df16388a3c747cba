"""Times `data add` and `data leakage` on made-up chips, with their peak memory.

python -m benchmarks.scale COUNT SIDE
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

PER_SCENE = 20


def write_chips(folder: Path, count: int, side: int) -> None:
    """As in SAR-Ship-Dataset: JPEGs beside YOLO text, and neighbours that overlap by half."""
    rng = np.random.default_rng(0)
    folder.mkdir()
    for number in range(count):
        if not (at := number % PER_SCENE):
            noise = rng.integers(90, size=(side, side * (PER_SCENE + 1) // 2), dtype=np.uint8)
            scene = cv2.blur(noise, (2, 2))
        cv2.imwrite(str(folder / f"chip{number}.jpg"), scene[:, at * side // 2 :][:, :side])
        (folder / f"chip{number}.txt").write_text("0 0.25 0.5 0.1 0.1\n0 0.75 0.5 0.1 0.1\n")


def main(count: int, side: int) -> None:
    with tempfile.TemporaryDirectory() as home:
        write_chips(Path(home, "chips"), count, side)
        for words in ["add", "chips", f"{home}/chips"], ["leakage", "chips", "split=80:20"]:
            start, settings = time.perf_counter(), {**os.environ, "HARNESS_HOME": home}
            process = subprocess.Popen(
                [sys.executable, "-m", "harness", "data", *words], env=settings
            )
            megabytes = os.wait4(process.pid, 0)[2].ru_maxrss // 1024
            print(
                f"data {words[0]}: {time.perf_counter() - start:.1f} s, {megabytes} MB", flush=True
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
