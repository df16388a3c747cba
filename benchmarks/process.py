"""Runs one side of a benchmark in a process of its own."""

import os
import subprocess
import sys
import time
from typing import Any, NamedTuple

INCONCLUSIVE = 3


class Measured(NamedTuple):
    seconds: float
    megabytes: int  # the peak of its largest process
    output: str


def measured(*command: Any, **settings: Any) -> Measured:
    """Through a small go-between, as a child's peak memory starts from its parent's."""
    words = [sys.executable, "-S", __file__, *map(str, command)]
    done = subprocess.run(words, capture_output=True, text=True, check=False, **settings)
    if done.returncode not in (0, INCONCLUSIVE):
        sys.exit(f"{' '.join(words)} failed:\n{done.stdout[-1000:]}{done.stderr[-3000:]}")
    seconds, kilobytes = done.stderr.split()[-2:]
    return Measured(float(seconds), int(kilobytes) // 1024, done.stdout)


def harness_command(*words: Any, **settings: Any) -> Measured:
    return measured(sys.executable, "-m", "harness", *words, **settings)


if __name__ == "__main__":
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)
    print(f"\n{time.perf_counter() - start} {usage.ru_maxrss}", file=sys.stderr)
    sys.exit(os.waitstatus_to_exitcode(status))
