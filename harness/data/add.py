"""Checking and adding a data set, as a user asks for them."""

from pathlib import Path
from typing import Any

import msgspec

from harness.data.dataset import Dataset
from harness.data.editions import edition
from harness.data.registry import register
from protocols.schema import Name
from protocols.typed import typed


def add_data(name: str, path: str | Path) -> dict[str, Any]:
    """Register the data set in a folder, under a name that protocols use. Its files stay there.

    name: ssdd, hrsid, sar_ship, or one of your own
    path: the folder, as its makers ship it
    """
    name = typed(name, Name, f'the name "{name}" (letters, digits, "_", "." and "-")').lower()
    return describe(name, register(name, Path(path)))


def describe(name: str, dataset: Dataset) -> dict[str, Any]:
    return {
        "name": name,
        "edition": edition(name, dataset)[0],
        "images": len(dataset.images),
        "ships": dataset.ships,
        "parts": {part: len(members) for part, members in dataset.parts.items()},
        "problems": msgspec.to_builtins(dataset.problems),
    }
