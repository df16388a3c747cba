"""The store of records. A job has one folder, named by its inputs and its code."""

import traceback
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal

from msgspec import convert, to_builtins

from harness.progress import say
from harness.store.environment import environment
from harness.store.files import Versioned, read_json, temporary_files, write_json
from harness.store.identity import digest
from harness.store.places import ERROR_LOG, runs_folder
from protocols.errors import without_colour

LOCK, RECORD = "lock", "record.json"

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
    "user_files",
    "probe",
]
State = Literal["done", "failed", "started", "missing"]


class Record(Versioned, frozen=True):
    state: State
    about: dict[str, Any]  # for people; no part of the name
    inputs: dict[str, Any]
    result: dict[str, Any]
    environment: dict[str, str]
    written: str
    revisions: dict[str, int] | None = None  # release 0.2.0 and earlier did not record them


@dataclass(frozen=True)
class Store:
    root: Path = field(default_factory=runs_folder)

    def records(self, kind: Kind) -> Iterator[tuple[Path, Record]]:
        for folder in sorted((self.root / kind).glob("*-*")):
            if record := read_record(folder):
                yield folder, record


@dataclass(frozen=True)
class Job[Result]:
    store: Store
    kind: Kind
    result_type: type[Result]
    inputs: dict[str, Any]  # all that decides the result, apart from the harness's own code
    code: str  # a hash of that code's revisions, or of its source
    about: dict[str, Any]
    revisions: dict[str, int] | None = None
    output: str | None = None  # a file that is made again if it is lost or damaged

    @cached_property
    def id(self) -> str:
        return f"{digest(self.inputs)}-{self.code}"

    @cached_property
    def folder(self) -> Path:
        return self.store.root / self.kind / self.id

    def __str__(self) -> str:
        keys = ("model", "seed", "fold", "test")
        words = [f"{key} {self.about[key]}" for key in keys if key in self.about]
        return f"{self.kind} of {', '.join(words)}" if words else self.kind

    def record(self) -> Record | None:
        record = read_record(self.folder)
        done = record is not None and record.state == "done"
        return None if done and self.output and not _intact(self.folder / self.output) else record

    def state(self) -> State:
        return record.state if (record := self.record()) else "missing"

    def result(self) -> Result | None:
        """Returns the result if the job is done."""
        record = self.record()
        done = record is not None and record.state == "done"
        return convert(record.result, self.result_type) if record and done else None

    def once(self, work: Callable[[], Result]) -> Result:
        """Returns the stored result, or makes it. This is for jobs that are too quick to claim."""
        if (result := self.result()) is None:
            self.write("done", result := work())
        return result

    def other_versions(self) -> list[tuple[str, Record]]:
        """Returns the code and the record of each job with these inputs and other code."""
        kind, inputs = self.folder.parent, self.id.partition("-")[0]
        if not kind.exists():
            return []
        codes = _codes_by_inputs(kind, kind.stat().st_mtime_ns).get(inputs, [])
        records = ((c, read_record(kind / f"{inputs}-{c}")) for c in codes if c != self.code)
        return [(code, record) for code, record in records if record]

    @contextmanager
    def claimed(self, wait: bool = True) -> Iterator[None]:
        """While another process does this job, this waits or raises TimeoutError.

        A killed process gives up its claim.
        """
        from filelock import FileLock

        self.folder.mkdir(parents=True, exist_ok=True)
        if wait and is_claimed(self.folder):
            say(f"Waiting for another process, which is doing the {self}.")
        with FileLock(self.folder / LOCK, blocking=wait):
            for half_written in temporary_files(self.folder):
                half_written.unlink()
            yield

    def announce(self) -> None:
        """Records that the job is to be done, if nothing is known of it."""
        if self.record() is None:
            with suppress(TimeoutError), self.claimed(wait=False):
                if self.record() is None:
                    self.write("missing", {})

    def start(self) -> None:
        self.write("started", {})
        (self.folder / ERROR_LOG).unlink(missing_ok=True)

    def forget(self) -> None:
        (self.folder / RECORD).unlink()

    def write(self, state: State, result: Result | dict[str, Any]) -> None:
        now = datetime.now(UTC).isoformat(timespec="seconds")
        record = Record(
            state, self.about, self.inputs, to_builtins(result), environment(), now, self.revisions
        )
        write_json(self.folder / RECORD, record)

    def fail(self, error: Exception) -> str:
        """Records the cause, writes the traceback beside it, and returns the cause in one line."""
        cause = without_colour(f"{type(error).__name__}: {error}").splitlines()[0].strip()
        self.write("failed", {"cause": cause})
        log = "".join(traceback.format_exception(error))
        (self.folder / ERROR_LOG).write_text(log, encoding="utf-8")
        return cause


@lru_cache(maxsize=8)
def _codes_by_inputs(kind: Path, changed_ns: int) -> dict[str, list[str]]:
    codes = defaultdict(list)
    for folder in kind.iterdir():
        inputs, _, code = folder.name.partition("-")
        codes[inputs].append(code)
    return codes


def _intact(path: Path) -> bool:
    if not path.is_file():
        return False
    stat = path.stat()
    return path.suffix != ".npz" or _checksums_hold(path, stat.st_size, stat.st_ctime_ns)


@lru_cache(maxsize=2**14)
def _checksums_hold(path: Path, size: int, changed_ns: int) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except zipfile.BadZipFile, zlib.error, EOFError, OSError, NotImplementedError:
        return False


def is_claimed(folder: Path) -> bool:
    from filelock import FileLock, Timeout

    try:
        with FileLock(folder / LOCK, blocking=False):
            return False
    except Timeout:
        return True


def read_record(folder: Path) -> Record | None:
    path = folder / RECORD
    return read_json(path, Record) if path.exists() else None
