"""From a protocol's name or file, and a user's settings, to a checked `Protocol`."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from protocols.errors import InputError, unknown
from protocols.rules import check_rules
from protocols.schema import FORMAT, Protocol
from protocols.trees import differences, merge, nest, parse_yaml, read_text
from protocols.typed import typed

SHIPPED = Path(__file__).parent.resolve()
MAX_ANCESTORS = 10
REPLACED_WHOLE = ("rows", "tests", "tables", "claims")
CONDITIONS = ("train", "recipe", "tests", "scoring", "cost_size")


@dataclass(frozen=True)
class Loaded:
    path: Path
    protocol: Protocol
    parent: str | None  # the shipped protocol that this is, or extends
    paper: str | None  # that protocol's paper; a user's file cannot claim one for itself
    changes: list[str]  # how the conditions differ from that protocol's
    changed_rows: list[str]  # those that it has too, with another model or other settings

    @property
    def name(self) -> str:
        return self.path.stem


def names() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.yaml"))


def load(name_or_file: str | Path, settings: Mapping[str, Any] | None = None) -> Loaded:
    """`settings` are dotted keys of the protocol, such as `recipe.batch`."""
    path = _locate(str(name_or_file), Path())
    tree, shipped = _resolve(path, depth=0)
    where = f"protocol {path.stem if path == shipped else path}"
    if settings:
        tree, where = merge(tree, nest(settings)), f"{where} with your settings"
    protocol = typed(tree, Protocol, where)
    check_rules(protocol, where)
    return beside_shipped(path, protocol, shipped.stem if shipped else None)


def beside_shipped(path: Path, protocol: Protocol, parent: str | None) -> Loaded:
    if parent is None:
        return Loaded(path, protocol, parent=None, paper=None, changes=[], changed_rows=[])
    original = typed(_resolve(SHIPPED / f"{parent}.yaml", depth=0)[0], Protocol, parent)
    old, new = (
        msgspec.to_builtins({key: getattr(each, key) for key in CONDITIONS})
        for each in (original, protocol)
    )
    rows = [name for name, row in protocol.rows.items() if original.rows.get(name, row) != row]
    return Loaded(path, protocol, parent, original.paper, differences(old, new), rows)


def _locate(name: str, folder: Path) -> Path:
    if name in names():
        return SHIPPED / f"{name}.yaml"
    path = folder / Path(name).expanduser()
    if path.is_file():
        return path.resolve()
    if path.suffix or len(Path(name).parts) > 1:
        raise InputError(f"there is no protocol file {path}.", "Check the path, or: harness list")
    raise unknown("protocol", name, names())


def _resolve(path: Path, depth: int) -> tuple[dict[str, Any], Path | None]:
    """The file's tree on top of those it extends, and the nearest shipped file among them."""
    if depth > MAX_ANCESTORS:
        raise InputError(
            f"{path} extends itself, or more than {MAX_ANCESTORS} files.", 'Correct its "extends".'
        )
    tree = typed(parse_yaml(read_text(path), str(path)), dict[str, Any], str(path))
    if isinstance(version := tree.get("format"), int) and version > FORMAT:
        raise InputError(
            f"{path} has format {version}, and this harness reads up to {FORMAT}.", "Upgrade it."
        )
    shipped = None
    if "extends" in tree:
        parent = _locate(typed(tree.pop("extends"), str, f"{path}, at extends"), path.parent)
        base, shipped = _resolve(parent, depth + 1)
        replaced = {key for key in REPLACED_WHOLE if key in tree}
        if "tests" in tree:  # the parent's tables are tables of the parent's tests
            replaced.add("tables")
        if replaced & {"rows", "tests"}:  # and its claims are of its rows and tests
            replaced.add("claims")
        tree = merge({key: value for key, value in base.items() if key not in replaced}, tree)
    return tree, path if path.parent == SHIPPED else shipped
