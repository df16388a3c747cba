"""Hashes of settings and of code. Code is read, never imported."""

import ast
import hashlib
import json
import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

ROOT = Path(__file__).parents[2]
PACKAGES = ("harness", "detectors", "protocols", "reports")
OUR_IMPORT = re.compile(
    rf"(?m)^ *(?:from|import) ((?:{'|'.join(PACKAGES)})\b[\w.]*)(?: import (\([^)]*\)|.*))?"
)
# These decide where a result is put or how it is announced, never what it is.
BYSTANDERS = (
    "harness.store",
    "harness.progress",
    "harness.timing_lock",
    "harness.engine.machine",
    "harness.pipeline.jobs",
    "harness.pipeline.timings",
    "harness.study",
    "protocols.errors",
    "protocols.trees",
    "protocols.typed",
    "detectors.catalog",
    "detectors.register",
    "detectors.mmdet.configs",
)


def digest(value: Any) -> str:
    text = json.dumps(msgspec.to_builtins(value), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@cache
def code_digest(*modules: str) -> str:
    """Hashes the text of the modules, and of all of ours that they import.

    This names only quick jobs, so it does not parse the code, and a comment counts too.
    """
    digests: dict[str, str] = {}
    waiting = list(modules)
    while waiting:
        module = waiting.pop()
        if module not in digests and not module.startswith(BYSTANDERS) and (read := _read(module)):
            digests[module], imported = read
            waiting += imported
    return digest(digests)[:8]


@cache
def _read(module: str) -> tuple[str, list[str]] | None:
    """Returns a module's hash and each name that it may import, or None if it is no module."""
    path = f"{ROOT}/{module.replace('.', '/')}.py"
    if not os.path.isfile(path):  # noqa: PTH113
        return None
    text, imported = Path(path).read_text(encoding="utf-8"), []
    for package, names in OUR_IMPORT.findall(text):
        imported += [package, *(f"{package}.{name}" for name in re.findall(r"\b[a-z]\w*", names))]
    return hashlib.sha256(text.encode()).hexdigest(), imported


def file_digest(path: Path) -> str:
    stat = path.stat()
    return _file_digest(path, stat.st_size, stat.st_ctime_ns)


@cache
def _file_digest(path: Path, size: int, changed_ns: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def syntax_digest(tree: ast.AST) -> str:
    return digest(_canonical(tree))


def imported_names(tree: ast.AST, package: str = "") -> Iterator[str]:
    """Every dotted name that may be a module which the code imports."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            above = package.rsplit(".", node.level - 1)[0] if node.level else ""
            if module := ".".join(filter(None, [above, node.module])):
                yield module
                yield from (f"{module}.{alias.name}" for alias in node.names)


def _canonical(node: Any) -> Any:
    """The syntax tree as plain data, without what differs between Python versions.

    Later versions add fields that are empty in older code, and empty text inside f-strings.
    """
    if isinstance(node, list):
        return [_canonical(each) for each in node if not _is_bare_text(each)]
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.JoinedStr):
        return ["f", *(text for text in _canonical(node.values) if text != "''")]
    if isinstance(node, ast.AST):
        fields = {name: _canonical(value) for name, value in ast.iter_fields(node)}
        if fields.get("is_lazy") == 0:  # Python 3.15 marks every plain import so
            del fields["is_lazy"]
        return [type(node).__name__, {k: v for k, v in fields.items() if v not in (None, [])}]
    return node


def _is_bare_text(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
