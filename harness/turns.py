"""A timing has the machine to itself: the user's other jobs on it pause between two steps."""

import platform
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness.store.places import data_folder

WANTED = "timing"
_held: list[Any] = []  # this process's own lock, while it works


def _folder() -> Path:
    return data_folder() / "turns" / platform.node()


def _lock(name: str) -> Any:
    from filelock import FileLock

    _folder().mkdir(parents=True, exist_ok=True)
    return FileLock(_folder() / name)


@contextmanager
def working() -> Iterator[None]:
    own = _lock(f"job-{uuid.uuid4().hex}")
    with _lock(WANTED):
        own.acquire()
    _held.append((own, _lock(WANTED)))
    try:
        yield
    finally:
        _held.pop()
        own.release()
        Path(own.lock_file).unlink(missing_ok=True)


def give_way() -> None:
    """Returns at once, unless a timing waits."""
    for own, wanted in _held:
        try:
            wanted.acquire(blocking=False)
        except TimeoutError:
            own.release()
            wanted.acquire()
            own.acquire()
        wanted.release()


@contextmanager
def alone() -> Iterator[None]:
    with _lock(WANTED):
        for path in list(_folder().glob("job-*")):
            with _lock(path.name):  # free once its job has paused, ended or died
                pass
        yield
