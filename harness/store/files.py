"""Files that are written whole or not at all, and read with their format checked."""

import os
import platform
import re
import shutil
import time
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from protocols.errors import InputError
from protocols.typed import json_problem

FORMAT = 1
ABANDONED_AFTER_S = 24 * 3600  # for another machine's file, whose process we cannot see
_HOST = f"{zlib.crc32(platform.node().encode()):08x}"
_TEMPORARY = re.compile(r"\.[0-9a-f]{8}(?:\.(?P<host>[0-9a-f]{8})\.(?P<pid>\d+))?-")


class Versioned(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yields a temporary path. The file or folder made there becomes `path` at the end."""
    path.parent.mkdir(parents=True, exist_ok=True)
    tmp = path.with_name(f".{uuid.uuid4().hex[:8]}.{_HOST}.{os.getpid()}-{path.name}")
    try:
        yield tmp
        if tmp.is_file():
            with tmp.open("rb+") as file:
                os.fsync(file.fileno())
        if not path.is_dir():  # a folder that another process finished first is the same folder
            tmp.replace(path)
    finally:
        shutil.rmtree(tmp, ignore_errors=True)
        tmp.unlink(missing_ok=True)


def temporary_files(folder: Path) -> Iterator[Path]:
    """Yields the files and folders in `folder` that `atomic_write` has not finished."""
    return (path for path in folder.glob(".*-*") if _TEMPORARY.match(path.name))


def is_abandoned(temporary: Path) -> bool:
    """Whether the process that was writing this temporary file or folder is gone."""
    writer = _TEMPORARY.match(temporary.name)
    if writer is None or writer["host"] is None:
        return True
    if writer["host"] != _HOST or os.name != "posix":
        return time.time() - temporary.stat().st_mtime > ABANDONED_AFTER_S
    try:
        os.kill(int(writer["pid"]), 0)  # signal 0 only asks whether the process exists
    except ProcessLookupError:
        return True
    except PermissionError:  # it exists, and belongs to another user
        pass
    return False


def write_json(path: Path, value: Any) -> None:
    with atomic_write(path) as tmp:
        tmp.write_bytes(msgspec.json.encode(value))


def read_json[Stored](path: Path, kind: type[Stored]) -> Stored:
    content = path.read_bytes()
    try:
        version = msgspec.json.decode(content, type=Versioned).format
        if version > FORMAT:
            raise InputError(
                f"{path} has format {version}, and this harness reads up to {FORMAT}.",
                "Upgrade it.",
            )
        return msgspec.json.decode(content, type=kind)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(
            f"{path} is damaged: {json_problem(error)}.",
            "Restore it, or delete it to have it made again.",
        ) from None
