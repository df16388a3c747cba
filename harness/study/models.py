"""From a row of a protocol to the config that builds its model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import msgspec

from detectors import catalog
from protocols.errors import unknown
from protocols.schema import Row
from protocols.trees import differences, flatten, merge, nest

ORIGINS = {
    "upstream": "upstream MMDetection",
    "port": "our port, checked against reference figures",
    "reconstruction": "our reconstruction from the paper",
}


@dataclass(frozen=True)
class Model:
    name: str  # the row's
    title: str
    entry: catalog.Entry
    config: dict[str, Any]
    changes: list[str]  # from the entry's config

    @property
    def code(self) -> str:
        """The module of ours that decides what the config builds."""
        return self.entry.module or "detectors.bridge"

    @property
    def label(self) -> str:
        changed = f", with {', '.join(self.changes)}" if self.changes else ""
        return ORIGINS[self.entry.origin] + changed


def resolve_model(name: str, row: Row) -> Model:
    if row.model not in catalog.names():
        raise unknown("model", row.model, catalog.names())
    entry, stock = catalog.entry(row.model), catalog.model_config(row.model)
    config = _amended(stock, row.set, f"the model {name}")
    title = row.title or (entry.title if name == row.model else name)
    return Model(name, title, entry, config, differences(stock, config))


def _amended(config: dict[str, Any], changes: Mapping[str, Any], where: str) -> dict[str, Any]:
    """A key must be in the config already, unless a "+" before it says that it is new."""
    known, settings = flatten(config), flatten(msgspec.to_builtins(changes))
    for key in settings:
        if not (key.startswith("+") or any(f"{each}.".startswith(f"{key}.") for each in known)):
            raise unknown("key", key, known, where)
    return merge(config, nest({key.removeprefix("+"): value for key, value in settings.items()}))
