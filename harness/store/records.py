"""A job's folder in the store: named by its inputs and its code, done when it has a record."""

import traceback
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal

from harness.progress import say
from harness.store.environment import environment
from harness.store.files import Versioned, read_json, write_json
from harness.store.identity import digest
from harness.store.places import ERROR_LOG, runs_folder

LOCK = "lock"
Kind = Literal[
    "training",
    "prediction",
    "score",
    "size",
    "timing",
    "leakage",
    "sample",
    "targets",
    "pace",
    "export",
]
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

    @cached_property
    def folder(self) -> Path:
        return runs_folder() / self.kind / self.id

    def __str__(self) -> str:
        words = [
            f"{key} {self.about[key]}" for key in ("model", "seed", "test") if key in self.about
        ]
        return f"{self.kind} of {', '.join(words)}" if words else self.kind

    @contextmanager
    def claimed(self, wait: bool = True) -> Iterator[None]:
        """While another process does this job, it waits or raises TimeoutError. A killed process
        gives its claim up."""
        from filelock import FileLock

        self.folder.mkdir(parents=True, exist_ok=True)
        if wait and is_claimed(self.folder):
            say(f"Waiting for another process, which is at the {self}.")
        with FileLock(self.folder / LOCK, blocking=wait):
            for torn in torn_files(self.folder):
                torn.unlink()
            yield

    def announce(self) -> None:
        """Put on record that the job is to be done, if nothing is known of it."""
        if self.record() is None:
            with suppress(TimeoutError), self.claimed(wait=False):
                if self.record() is None:
                    self.write("missing", {})

    def start(self) -> None:
        self.write("started", {})
        (self.folder / ERROR_LOG).unlink(missing_ok=True)

    def forget(self) -> None:
        (self.folder / "record.json").unlink()

    def record(self) -> Record | None:
        return read_record(self.folder)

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
        cause = f"{type(error).__name__}: {error}".splitlines()[0].strip()
        self.write("failed", {"cause": cause})
        log = "".join(traceback.format_exception(error))
        (self.folder / ERROR_LOG).write_text(log, encoding="utf-8")
        return cause

    def by_other_code(self) -> "Job | None":
        """The newest finished job with these inputs that other code made."""
        kind, inputs = self.folder.parent, self.id.partition("-")[0]
        codes = (
            _codes_by_inputs(kind, kind.stat().st_mtime_ns).get(inputs, []) if kind.exists() else []
        )
        records = ((code, read_record(kind / f"{inputs}-{code}")) for code in codes)
        found = [(r.written, c) for c, r in records if c != self.code and r and r.state == "done"]
        return Job(self.kind, self.inputs, max(found)[1], self.about) if found else None


@lru_cache(maxsize=1)
def _codes_by_inputs(kind: Path, changed_ns: int) -> dict[str, list[str]]:
    codes = defaultdict(list)
    for folder in kind.iterdir():
        inputs, _, code = folder.name.partition("-")
        codes[inputs].append(code)
    return codes


def torn_files(folder: Path) -> Iterator[Path]:
    """What a killed process was writing."""
    return folder.glob(".*-*")


def is_claimed(folder: Path) -> bool:
    from filelock import FileLock, Timeout

    try:
        with FileLock(folder / LOCK, blocking=False):
            return False
    except Timeout:
        return True


def stored(kind: Kind) -> Iterator[tuple[Path, Record]]:
    for folder in sorted((runs_folder() / kind).glob("*-*")):
        if record := read_record(folder):
            yield folder, record


def read_record(folder: Path) -> Record | None:
    path = folder / "record.json"
    return read_json(path, Record) if path.exists() else None
