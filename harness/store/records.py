"""A job's folder in the store: named by its inputs and its code, done when it has a record."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from harness.progress import say
from harness.store.environment import environment
from harness.store.files import Versioned, read_json, write_json
from harness.store.identity import digest
from harness.store.places import runs_folder

LOCK = "lock"
Kind = Literal["training", "prediction", "score", "size", "timing", "leakage", "sample", "targets"]
State = Literal["done", "failed", "started", "missing"]


class Record(Versioned, frozen=True):
    state: State
    about: dict[str, Any]  # for people; no part of the identity
    inputs: dict[str, Any]
    result: dict[str, Any]
    environment: dict[str, str]
    written: str


@dataclass(frozen=True)
class Job:
    kind: Kind
    inputs: dict[str, Any]  # all that decides the result, code aside
    code: str
    about: dict[str, Any]

    @cached_property
    def id(self) -> str:
        return f"{digest(self.inputs)}-{self.code}"

    @property
    def folder(self) -> Path:
        return runs_folder() / self.kind / self.id

    def __str__(self) -> str:
        words = [
            f"{key} {self.about[key]}" for key in ("model", "seed", "test") if key in self.about
        ]
        return f"{self.kind} of {', '.join(words)}" if words else self.kind

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Waits while another process does this job. A killed process gives its claim up."""
        from filelock import FileLock

        self.folder.mkdir(parents=True, exist_ok=True)
        if is_claimed(self.folder):
            say(f"Waiting for another process, which is at the {self}.")
        with FileLock(self.folder / LOCK):
            for torn in self.folder.glob(".*-*"):  # what a killed process was writing
                torn.unlink()
            yield

    def forget(self) -> None:
        (self.folder / "record.json").unlink()

    def record(self) -> Record | None:
        return _read(self.folder)

    def state(self) -> State:
        return record.state if (record := self.record()) else "missing"

    def once(self, work: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        """The stored result, which `work` makes if there is none. For jobs too quick to claim."""
        if (record := self.record()) and record.state == "done":
            return record.result
        self.write("done", result := work())
        return result

    def write(self, state: State, result: dict[str, Any]) -> None:
        now = datetime.now(UTC).isoformat(timespec="seconds")
        record = Record(state, self.about, self.inputs, result, environment(), now)
        write_json(self.folder / "record.json", record)

    def fail(self, error: Exception) -> str:
        """Record the cause, with its traceback beside it, and return it in a line."""
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        self.write("failed", {"cause": cause})
        log = "".join(traceback.format_exception(error))
        (self.folder / "error.log").write_text(log, encoding="utf-8")
        return cause

    def by_other_code(self) -> "Job | None":
        """The newest finished job with these inputs that other code made."""
        found = [
            (record.written, folder.name.partition("-")[2])
            for folder in self.folder.parent.glob(f"{self.id.partition('-')[0]}-*")
            if folder != self.folder and (record := _read(folder)) and record.state == "done"
        ]
        return Job(self.kind, self.inputs, max(found)[1], self.about) if found else None


def is_claimed(folder: Path) -> bool:
    from filelock import FileLock, Timeout

    try:
        with FileLock(folder / LOCK, blocking=False):
            return False
    except Timeout:
        return True


def stored(kind: Kind) -> Iterator[tuple[Path, Record]]:
    for folder in sorted((runs_folder() / kind).glob("*-*")):
        if record := _read(folder):
            yield folder, record


def _read(folder: Path) -> Record | None:
    path = folder / "record.json"
    return read_json(path, Record) if path.exists() else None
