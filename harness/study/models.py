"""From a model's name or file, and a row's settings, to what builds and labels it."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec import structs

from detectors import catalog
from detectors.mmdet import configs as mmdet_configs
from harness.engine.model_spec import ModelSpec, UserCode
from harness.extras import require
from harness.store.identity import file_digest
from harness.study import ultralytics_yaml
from harness.study.sources import ModelSource, TrainedHere, Untrained
from harness.study.user_code import gather, imports_of_ours, user_code_digest
from harness.study.weights import locate_weights
from harness.task import PLAIN, Task
from protocols.errors import InputError, unknown
from protocols.grids import GridPoint
from protocols.load import MAX_ANCESTORS
from protocols.schema import Row, Variant
from protocols.trees import differences, flatten, merge, nest, parse_yaml, read_text
from protocols.typed import typed

ORIGINS = {
    "upstream": "upstream MMDetection",
    "port": "our port, checked against reference figures",
    "library": "another library's model, checked against its makers' code",
    "reconstruction": "our reconstruction from the paper",
    "classical": "a classical detector, which is not trained",
    "user": "the user's own MMDetection config",
}
YAML_ORIGIN = "the user's Ultralytics YAML, built from our blocks"
LAYER_SECTIONS = ("insert", "replace", "layers")
SECTIONS = (*LAYER_SECTIONS, "levels", "backbone", "loss")  # of a variant, and of its config


@dataclass(frozen=True)
class Model:
    name: str  # the row's
    title: str
    entry: catalog.Entry  # of the model that all else extends
    stock: dict[str, Any]  # that model's config
    config: dict[str, Any]
    source: ModelSource = field(default_factory=TrainedHere)
    family: str | None = None  # the file in detectors/configs that it comes from
    modules: tuple[tuple[Path, str], ...] = ()  # the user's, each with the folder that holds it
    pretrained: tuple[str, Path] | None = None  # as the user named the weights, and their file
    parent: Model | None = None  # what a variant extends
    recipe_changes: dict[str, Any] = field(default_factory=dict)  # the variant's and the row's
    augment_code: UserCode | None = None  # of a custom augmentation in its recipe
    grid_point: GridPoint | None = None
    task: Task = PLAIN

    @cached_property
    def spec(self) -> ModelSpec:
        weights = self.pretrained[1] if self.pretrained else None
        side, user_code = self.entry.fixed_input_size, gather(self.modules)
        return ModelSpec(self.config, side, weights, user_code, self.task)

    @cached_property
    def identity(self) -> dict[str, Any]:
        """All that decides the network, but for our own code and its settings for testing."""
        neutral = {**self.entry.added_keys, "test_cfg": self.config.get("test_cfg")}
        identity = {k: v for k, v in self.config.items() if k not in neutral or neutral[k] != v}
        if self.entry.fixed_input_size:
            identity["only_side"] = self.entry.fixed_input_size
        if self.modules:
            identity["user_code"] = user_code_digest(self.spec.user_code)
        if self.pretrained:
            identity["pretrained"] = file_digest(self.pretrained[1])
        return identity

    @property
    def code(self) -> tuple[str, ...]:
        """The modules of ours that decide what the config builds."""
        if self.entry.origin == "user" and not self.entry.module:  # it may name any of them
            return ("detectors.mmdet.bridge", *catalog.registering_modules())
        borrowed = imports_of_ours(self.spec.user_code)
        return ("detectors.mmdet.bridge", *filter(None, [self.entry.module]), *borrowed)

    def is_in(self, rows: Collection[str]) -> bool:
        """Whether `rows` names this row, or the row whose grid it is a point of."""
        return self.name in rows or (self.grid_point is not None and self.grid_point.row in rows)

    @property
    def changes(self) -> list[str]:
        return differences(self.stock, self.config)

    @property
    def shown_recipe_changes(self) -> dict[str, Any]:
        """These name an augmentation's file without the folders of this machine."""
        return _with_function(self.recipe_changes, lambda file: file.name)

    @property
    def label(self) -> str:
        is_yaml = self.stock.get("type") in ultralytics_yaml.HEADS.values()
        origin = YAML_ORIGIN if is_yaml else ORIGINS[self.entry.origin]
        words = [origin] if self.source.has_network else []
        if self.parent:
            words = [f"the user's variant of {self.entry.title} ({words[0]})"]
        if self.source.has_network and self.task.rotated:
            words.append("with our extension to rotated boxes")
        if self.task.labelled and self.entry.origin == "reconstruction":
            words.append("with our extension to several classes")
        if self.changes:
            words.append(f"with {', '.join(self.changes)}")
        if self.pretrained:
            words.append(f"backbone pretrained ({Path(self.pretrained[0]).name})")
        if self.source.description:
            words.append(self.source.description)
        if own := differences({}, self.shown_recipe_changes):
            words.append(f"under its own recipe ({', '.join(own)})")
        if side := self.entry.fixed_input_size:
            words.append(f"every input resized to {side} x {side}")
        return ", ".join(words)


def is_file(model: str) -> bool:
    return model.endswith((".yaml", ".yml", ".py"))


def row_name(model: str) -> str:
    return Path(model).stem if is_file(model) else model


def resolve_model(name: str, row: Row, folder: Path = Path(), others: Iterable[str] = ()) -> Model:
    """Files are looked for in `folder`. `others` are names to suggest beside the catalogue's."""
    if not (catalog.has(row.model) or is_file(row.model) or row.model in mmdet_configs.shipped()):
        raise unknown("model", row.model, {*catalog.names(), *others})
    model = _amended(_base(row.model, folder, depth=0), row.set, row.pretrained, folder, name)
    title = row.title or (model.title if name == model.name else name)
    notes = (
        by_value.get(str(model.config.get(key)), "")
        for key, by_value in model.entry.title_notes.items()
    )
    title += "".join(f" ({note})" for note in notes if note.lower() not in title.lower())
    return replace(
        model, name=name, title=title, recipe_changes=_merged(model.recipe_changes, row.recipe)
    )


def _base(name: str, folder: Path, depth: int) -> Model:
    if catalog.has(name):
        entry, config = catalog.entry(name), catalog.model_config(name)
        source = Untrained() if entry.origin == "classical" else TrainedHere()
        family = name if name in catalog.families() else name[:-1]
        return Model(name, entry.title, entry, config, config, source, family)
    if name in mmdet_configs.shipped():
        return _from_mmdet_config(mmdet_configs.shipped()[name], shipped=True)
    if not is_file(name):
        raise unknown("model", name, catalog.names())
    path = (folder / Path(name).expanduser()).resolve()
    file = path if path.is_file() or path.suffix == ".py" else ultralytics_yaml.without_scale(path)
    missing = InputError(f"there is no model file {path}.", "Check the path.")
    if not file.is_file():
        raise missing
    if path.suffix == ".py":
        return _from_mmdet_config(path, shipped=False)
    tree = parse_yaml(read_text(file), str(file))
    if ultralytics_yaml.is_ultralytics(tree):
        entry, family, imports = ultralytics_yaml.read_model(tree, path)
        config, modules = entry.model, _imported(imports, file)
        return Model(path.stem, entry.title, entry, config, config, family=family, modules=modules)
    if file != path:
        raise missing
    return _variant(typed(tree, Variant, str(path)), path, depth)


def _from_mmdet_config(path: Path, shipped: bool) -> Model:
    try:
        config, imports = mmdet_configs.read(path, {})
    except Exception as error:  # the config is a program
        raise InputError(
            f"{path} is not an MMDetection config with a model: {type(error).__name__}: {error}",
            "Correct it. A file of your own layers goes under `imports` in a variant's YAML.",
        ) from error
    entry = catalog.Entry(
        path.stem, "upstream" if shipped else "user", "An MMDetection config.", config
    )
    modules = tuple((path.parent, each) for each in imports if each != "detectors.register")
    return Model(path.stem, path.stem, entry, config, config, modules=modules)


def _variant(variant: Variant, path: Path, depth: int) -> Model:
    if depth > MAX_ANCESTORS:
        raise InputError(f"{path} extends itself.", 'Correct its "extends".')
    parent = _base(variant.extends, path.parent, depth + 1)
    sections = {name: getattr(variant, name) for name in SECTIONS if getattr(variant, name)}
    model = _amended(
        parent, {**variant.set, **flatten(sections)}, variant.pretrained, path.parent, str(path)
    )
    recipe = _with_function(variant.recipe, lambda file: path.parent / file.expanduser())
    return replace(
        model,
        name=path.stem,
        title=variant.title or path.stem,
        modules=(*parent.modules, *_imported(variant.imports, path)),
        parent=parent,
        recipe_changes=_merged(parent.recipe_changes, recipe),
    )


def _imported(imports: Iterable[str], path: Path) -> tuple[tuple[Path, str], ...]:
    files = [(path.parent / each).resolve() for each in imports]
    for file in files:
        if not (file.is_file() and file.suffix == ".py" and file.stem.isidentifier()):
            raise InputError(
                f"{path} imports {file}, which is not a Python file that can be imported.",
                "Check the path. The name may hold only letters, digits and underscores.",
            )
    return tuple((file.parent, file.stem) for file in files)


def _merged(recipe: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    return merge(recipe, nest(flatten(changes))) if recipe else changes


def _with_function(recipe: dict[str, Any], move: Callable[[Path], object]) -> dict[str, Any]:
    """Returns the recipe's changes, with another path to the file of a custom augmentation."""
    settings = flatten(recipe)
    file, _, name = str(settings.get("augment.function", "")).rpartition(":")
    return nest(settings | ({"augment.function": f"{move(Path(file))}:{name}"} if file else {}))


def _check_section(key: str, entry: catalog.Entry, where: str) -> None:
    section = "assigner" if f"{key}.".startswith("loss.assigner.") else key.partition(".")[0]
    if section in LAYER_SECTIONS:
        if not entry.named_layers:
            raise InputError(
                f"{where} edits a layer, and {entry.title} has no named layers.",
                "Use `set` on its keys, which `harness show` lists.",
            )
    elif section not in entry.sections:
        able = [name for name in catalog.families() if section in catalog.entry(name).sections]
        raise InputError(
            f"{where} changes the {section}, which a variant of {entry.title} cannot do.",
            f"Extend one of {', '.join(able)}, or use `set` on the keys that `harness show` lists.",
        )


def _amended(
    model: Model, changes: Mapping[str, Any], pretrained: str | None, folder: Path, where: str
) -> Model:
    """A key must be in the config already, unless a "+" before it says that it is new."""
    known, settings = flatten(model.config), flatten(changes)
    for key in settings:
        section = key.partition(".")[0]
        if new := section in SECTIONS and section not in model.stock:
            _check_section(key, model.entry, where)
        new = new or key.startswith("+")
        if not (new or any(f"{each}.".startswith(f"{key}.") for each in known)):
            raise unknown("key", key, known, f"the model {where}")
    config = merge(model.config, nest({k.removeprefix("+"): v for k, v in settings.items()}))
    if flatten(config).get("backbone.type") == "timm":
        require(f"the backbone of {where}", "timm")
    weights = (pretrained, locate_weights(pretrained, folder)) if pretrained else model.pretrained
    entry = model.entry
    if entry.has_target_map and any(key.startswith("loss.assigner") for key in settings):
        # The stock label is not trained on, so no figure draws it and no title names it.
        entry = structs.replace(entry, has_target_map=False, title_notes={})
    return replace(model, entry=entry, config=config, pretrained=weights)
