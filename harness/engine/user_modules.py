"""Runs a variant's own Python, so that two variants may use the same names."""

import ast
import importlib
import importlib.abc
import inspect
import os
import site
import sys
import sysconfig
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.machinery import ModuleSpec, NamespaceLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from mmdet.registry import MODELS
from torch import nn

from harness.engine.model_spec import UserCode
from harness.store.identity import PACKAGES, ROOT, imported_names

_NOT_USERS = tuple(
    f"{folder}{os.sep}"
    for folder in (
        sysconfig.get_path("stdlib"),
        *site.getsitepackages(),
        site.getusersitepackages(),
        *(path for path in sys.path if path.endswith(("site-packages", "dist-packages"))),
        *(ROOT / package for package in PACKAGES),
        *("/proc", "/sys", "/dev", "/etc"),
    )
)
# Like `sys.modules`, these belong to the process.
_loaded_for_users: set[str] = set()
_listeners: list[set[str]] = []


class _Importer(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Serves modules from their text at launch, whatever has become of the files since."""

    def __init__(self, code: UserCode) -> None:
        self.sources = code.sources

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        is_package = any(each.startswith(f"{name}.") for each in self.sources)
        if name not in self.sources and not is_package:
            return None
        return ModuleSpec(
            name, self, is_package=is_package or self.sources[name][0].stem == "__init__"
        )

    def exec_module(self, module: ModuleType) -> None:
        if module.__name__ in self.sources:
            path, text = self.sources[module.__name__]
            module.__file__ = str(path)
            exec(compile(text, path, "exec"), vars(module))


def _is_users(file: str | None) -> bool:
    """Whether a file lies outside Python, its installed packages, the harness and the system."""
    return file is not None and os.path.isabs(file) and not file.startswith(_NOT_USERS)  # noqa: PTH117


def _file_of(module: object) -> str | None:
    file = getattr(module, "__dict__", {}).get("__file__")
    return file if isinstance(file, str) else None


def _reached_modules(code: UserCode, seeds: Iterable[str] = ()) -> dict[str, str]:
    """Returns the file of each loaded module of the user's that `code` imports, at any remove."""
    waiting = [*code.imports, *seeds]
    for name, (_, text) in code.sources.items():
        waiting += imported_names(ast.parse(text), name.rpartition(".")[0])
    reached: dict[str, str] = {}
    while waiting:
        name = waiting.pop()
        if "." in name:
            waiting.append(name.rpartition(".")[0])
        file = _file_of(module := sys.modules.get(name))
        if file is None or name in (*reached, *code.sources, "__main__") or not _is_users(file):
            continue
        reached[name] = file
        with suppress(OSError, SyntaxError, ValueError):  # a compiled module, or one in mid-edit
            tree = ast.parse(Path(file).read_bytes())
            waiting += imported_names(tree, getattr(module, "__package__", None) or "")
    return reached


def _unload(names: Iterable[str]) -> None:
    """Their next import reads their files again, and registers their classes again."""
    names = set(names)
    for name in names:
        sys.modules.pop(name, None)
    registry = MODELS.module_dict
    for key in [key for key, kind in registry.items() if kind.__module__ in names]:
        del registry[key]


@contextmanager
def user_modules(code: UserCode) -> Iterator[None]:
    """Within this, each `nn.Module` and function of the user's files is registered by name."""
    if not code.imports:
        yield
        return
    others = [finder for finder in sys.meta_path if not isinstance(finder, _Importer)]
    sys.meta_path[:] = [_Importer(code), *others]
    # A notebook may have imported a file of that name, and so may an augmentation as it ran.
    namesakes = [
        name for name in code.sources if name in sys.modules and _is_own(sys.modules[name])
    ]
    _unload([*_loaded_for_users, *namesakes, *_reached_modules(code)])
    _loaded_for_users.clear()
    importlib.invalidate_caches()
    if taken := sorted(code.sources.keys() & sys.modules.keys()):
        raise ImportError(f"{code.sources[taken[0]][0]} has an installed module's name: rename it")
    registry, modules_before = MODELS.module_dict, set(sys.modules)
    registered_before, wrote_bytecode = dict(registry), sys.dont_write_bytecode
    sys.dont_write_bytecode = True  # cached bytecode misses an edit within the same second
    try:
        for name in code.imports:
            importlib.import_module(name)
        for name in code.sources.keys() & sys.modules.keys():
            for kind in vars(sys.modules[name]).values():
                is_module = isinstance(kind, type) and issubclass(kind, nn.Module)
                if (is_module or inspect.isfunction(kind)) and kind.__module__ == name:
                    registry[kind.__name__] = kind
        yield
    finally:
        sys.dont_write_bytecode = wrote_bytecode
        _loaded_for_users.update(
            name for name in sys.modules.keys() - modules_before if _is_own(sys.modules[name])
        )
        for key in [key for key, kind in registry.items() if kind.__module__ in _loaded_for_users]:
            del registry[key]
        registry.update(registered_before)


def _is_own(module: ModuleType) -> bool:
    attributes = getattr(module, "__dict__", {})
    if isinstance(attributes.get("__loader__"), _Importer):
        return True
    is_namespace = isinstance(attributes.get("__loader__"), NamespaceLoader)
    return _is_users(next(iter(module.__path__), None) if is_namespace else _file_of(module))


@contextmanager
def files_used(code: UserCode) -> Iterator[set[str]]:
    """Collects the files beyond `code` that the user's code imports or reads within this."""
    paths: set[str] = set()
    _listen_for_opened_files()
    _listeners.append(paths)
    try:
        yield paths
    finally:
        _listeners.pop()
    paths |= set(_reached_modules(code, _loaded_for_users).values())
    paths -= {str(path) for path, _ in code.sources.values()}


@cache
def _listen_for_opened_files() -> None:
    def on_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or not _listeners or isinstance(arguments[0], int):
            return
        path = os.path.abspath(os.fsdecode(arguments[0]))  # noqa: PTH100
        writes = arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if not writes and not path.endswith(".pyc") and _is_users(path) and _opened_by_user():
            _listeners[-1].add(path)

    sys.addaudithook(on_event)  # it cannot be removed, so it is added once


def _opened_by_user() -> bool:
    """Whether the user's code asked for the file, and not a library that is being imported."""
    for frame, _ in traceback.walk_stack(None):
        if frame.f_code.co_name in ("_find_and_load", "files_used_by"):
            return False
        if _is_users(frame.f_code.co_filename):
            return True
    return False
