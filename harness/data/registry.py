"""The data sets that a user has added. Their files stay where they are, and are never changed."""

import hashlib
from pathlib import Path

from harness.data.dataset import Dataset
from harness.data.layout import Layout, find_layout
from harness.data.read import read_dataset
from harness.progress import say
from harness.store.files import Versioned, read_json, write_json
from harness.store.identity import code_digest, digest
from harness.store.places import data_folder
from protocols.errors import InputError


class Registration(Versioned, frozen=True):
    path: str


class _Cache(Versioned, frozen=True):
    dataset: Dataset


def registered() -> dict[str, Path]:
    files = sorted((data_folder() / "registered").glob("[!.]*.json"))
    return {file.stem: Path(read_json(file, Registration).path) for file in files}


def register(name: str, path: Path) -> Dataset:
    layout = find_layout(path.expanduser().resolve())
    dataset = read_cached(layout)
    write_json(data_folder() / "registered" / f"{name}.json", Registration(str(layout.root)))
    return dataset


def open_registered(name: str) -> Dataset:
    path = registered()[name]
    if not path.is_dir():
        raise InputError(
            f'the data set "{name}" was at {path}, which is gone.',
            f"Put it back, or say where it is now:  harness data add {name} PATH",
        )
    return read_cached(find_layout(path))


def read_cached(layout: Layout) -> Dataset:
    """Read again only if a file's name, size or times changed, or the code that reads it did."""
    state = hashlib.sha256(code_digest("harness.data.read").encode())
    for file in layout.images + layout.labels + layout.lists:
        stat = file.stat() if file.exists() else file.lstat()
        state.update(ascii((str(file), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)).encode())
    folder = data_folder() / "cache" / digest(str(layout.root))
    cache = folder / f"{state.hexdigest()[:16]}.json"
    if cache.exists():
        return read_json(cache, _Cache).dataset
    if outdated := list(folder.glob("[!.]*.json")):
        say(f"Reading {layout.root} again, as it or the harness has changed.")
    dataset = read_dataset(layout)
    write_json(cache, _Cache(dataset))
    for file in outdated:
        file.unlink(missing_ok=True)
    return dataset
