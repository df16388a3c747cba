"""What renames a job, and what does not."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

import harness
from harness.pipeline.jobs import Jobs
from harness.store.identity import PACKAGES, ROOT
from harness.store.records import Store
from harness.study.naming import settings_identity
from harness.study.study import open_study
from protocols import recipe
from protocols.load import load
from protocols.trees import flatten
from tests.outcomes import counts

ORDER = ("training", "prediction", "score")
# Another value for each key, by the first kind of job that it must rename.
CHANGES = {
    "training": {
        "recipe.size": 96,
        "recipe.batch": 4,
        "recipe.accumulate": 2,
        "recipe.fill": 9,
        "recipe.precision": "bfloat16",
        "recipe.checkpoint": "best_validation",
        "recipe.validations": 3,
        "recipe.optimizer.kind": "sgd",
        "recipe.optimizer.learning_rate": 0.1,
        "recipe.optimizer.momentum": 0.5,
        "recipe.optimizer.weight_decay": 0.1,
        "recipe.optimizer.decay_vectors": True,
        "recipe.optimizer.clip_norm": 1,
        "recipe.schedule.unit": "epochs",
        "recipe.schedule.length": 4,
        "recipe.schedule.warmup": 1,
        "recipe.schedule.curve": "linear",
        "recipe.schedule.final": 0.1,
        "recipe.average.decay": 0.9,
        "recipe.average.ramp_steps": 5,
        "recipe.augment.kind": "mosaic",
        "recipe.augment.flip": 0.1,
        "recipe.augment.expand": 0.1,
        "recipe.augment.max_expansion": 2,
        "recipe.augment.min_crop": 0.5,
        "recipe.augment.rotate": 10,
        "recipe.degrade": {"kind": "jpeg", "quality": 50},
        "recipe.degrade_share": 0.5,
        "recipe.double_size_after": 0.5,
        "recipe.overlaps": "drop",
        "train.split": "5:2:3",
        "train.split_seed": 1,
    },
    "prediction": {
        "tests.toy.size": 96,
        "tests.toy.fit": "stretch",
        "tests.toy.tile": 128,
        "tests.toy.degrade": {"kind": "speckle", "looks": 1},
        "scoring.score_floor": 0.1,
        "scoring.max_detections": 5,
    },
    "score": {
        "scoring.convention": "yolo",
        "scoring.threshold": 0.5,
        "scoring.area": "file",
        "scoring.difficult": "count",
    },
    None: {"title": "Other", "cost_size": 96, "charts": True, "rows.small.title": "Other"},
}


def names(protocol, **settings):
    jobs = Jobs(open_study(protocol, **settings), Store())
    return [job.id for job in jobs.chain(jobs.study.runs[0], "toy")]


def test_each_setting_renames_the_jobs_that_it_decides_and_no_other(tiny):
    before = names(tiny)
    for first, changes in CHANGES.items():
        expected = [first in ORDER[: at + 1] for at in range(len(ORDER))]
        for key, value in changes.items():
            renamed = [a != b for a, b in zip(before, names(tiny, **{key: value}), strict=True)]
            assert renamed == expected, key


def test_no_key_of_a_recipe_a_test_or_the_scoring_is_left_out_above(tiny):
    protocol = msgspec.to_builtins(load(tiny).protocol)
    sections = {"recipe": protocol["recipe"], "scoring": protocol["scoring"]}
    keys = {*flatten(sections), *flatten(protocol["tests"]["toy"], "tests.toy.")}
    which_images = {f"tests.toy.{key}" for key in ("dataset", "part", "images")}
    assert keys - {key for changes in CHANGES.values() for key in changes} == which_images


def test_a_key_that_is_added_later_counts_only_away_from_its_default(tiny):
    class LaterOptimizer(recipe.Optimizer, frozen=True):
        nesterov: bool = True

    old = load(tiny).protocol.recipe

    def later(**added):
        optimizer = LaterOptimizer(**msgspec.structs.asdict(old.optimizer), **added)
        return settings_identity(msgspec.structs.replace(old, optimizer=optimizer))

    assert later() == settings_identity(old) != later(nesterov=False)


@pytest.fixture
def edited_copy(tmp_path):
    """Runs Python on a copy of the source, which a test may edit."""
    source = tmp_path / "copy"
    for package in PACKAGES:
        shutil.copytree(ROOT / package, source / package)

    def run(code):
        command = [sys.executable, "-c", f"import harness, json; print(json.dumps({code}))"]
        environment = os.environ | {"PYTHONPATH": str(source)}
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    return source, run


def test_renaming_a_module_and_adding_a_key_rename_no_training(tiny, edited_copy):
    source, run = edited_copy
    (source / "detectors/tpnet/mblock.py").rename(source / "detectors/tpnet/block.py")
    (source / "harness/engine/training/loop.py").rename(source / "harness/engine/training/fit.py")
    for path in source.rglob("*.py"):
        text = path.read_text(encoding="utf-8").replace("tpnet.mblock", "tpnet.block")
        text = text.replace("training.loop", "training.fit").replace("unlogged", "pending")
        text = text.replace(
            "    accumulate: Count", "    later_key: int = 3\n    accumulate: Count"
        )
        path.write_text(text, encoding="utf-8")
    planned = json.loads(run(f"harness.plan({str(tiny)!r}, timing=False)").stdout)
    assert planned["jobs"] == harness.plan(tiny, timing=False)["jobs"]


def test_an_edit_to_a_models_own_source_is_never_passed_over(tiny, edited_copy):
    source, run = edited_copy
    harness.run(tiny)
    path = source / "detectors/tpnet/detector.py"
    doubled = "\n_losses = TPNet.losses\nTPNet.losses = lambda *a: {k: 2 * v for k, v in "
    path.write_text(path.read_text(encoding="utf-8") + doubled + "_losses(*a).items()}\n", "utf-8")
    assert (
        "raise `revision` in detectors/configs/tpnet.yaml"
        in run(f"harness.run({str(tiny)!r})").stderr
    )


GATE = """
import json
from pathlib import Path
from torch import nn
{imports}

class Gate(nn.Conv2d):
    def __init__(self, channels):
        super().__init__(channels, channels, {kernel}, padding="same")
"""


@pytest.mark.parametrize(
    ("imports", "kernel", "file", "text"),
    [
        ("from models.common import K", "K", "elsewhere/models/common.py", "K = {}"),
        (
            "import sys; sys.path.insert(0, 'hidden'); import sizes; sys.path.pop(0)",
            "sizes.K",
            "hidden/sizes.py",
            "K = {}",
        ),
        ("", "json.loads(Path('size.json').read_text())", "size.json", "{}"),
    ],
    ids=["import", "sys.path", "data file"],
)
def test_a_file_that_a_variant_reaches_when_it_runs_counts(
    tiny, monkeypatch, imports, kernel, file, text
):
    def state(size):
        Path(file).write_text(text.format(size))
        (training, *_) = harness.plan(tiny, models=["mine/v.yaml"], timing=False)["jobs"]
        return training["id"], harness.cost("mine/v.yaml", size=64, timing=False)["params"]

    for folder in "mine", "elsewhere", Path(file).parent:
        Path(folder).mkdir(parents=True, exist_ok=True)
    monkeypatch.syspath_prepend(Path("elsewhere").absolute())
    Path("mine/gate.py").write_text(GATE.format(imports=imports, kernel=kernel))
    Path("mine/v.yaml").write_text(
        "extends: yolov5n\nimports: [gate.py]\ninsert: {C5: {type: Gate}}"
    )
    first, edited, restored = state(1), state(3), state(1)
    assert (edited[0] != first[0], edited[1] - first[1], restored) == (True, 8 * 256**2, first)


def test_a_module_under_custom_imports_counts_wherever_it_lies(tiny, monkeypatch):
    def state(width):
        Path("lib/myproj/neck.py").write_text(
            "import torch\nfrom mmdet.registry import MODELS\n"
            "@MODELS.register_module()\nclass Mine(MODELS.get('TPNet')):\n"
            "    def __init__(self, **settings):\n        super().__init__(**settings)\n"
            f"        self.more = torch.nn.Parameter(torch.zeros({width}))\n"
        )
        (training, *_) = harness.plan(tiny, models=["mine.py"], timing=False)["jobs"]
        return training["id"], harness.cost("mine.py", size=64, timing=False)["params"]

    Path("lib/myproj").mkdir(parents=True)
    Path("lib/myproj/__init__.py").touch()
    monkeypatch.syspath_prepend(Path("lib").absolute())
    model = harness.show("tpnet")["model"] | {"type": "Mine", "expansion": 1}
    Path("mine.py").write_text(f"custom_imports = dict(imports=['myproj.neck'])\nmodel = {model}")
    first, edited = state(1), state(8)
    assert (edited[0] != first[0], edited[1] - first[1]) == (True, 7)


@pytest.mark.parametrize("damage", ["cut short", "deleted", "one changed byte"])
def test_damaged_detections_are_predicted_again(tiny, home, damage):
    before = harness.run(tiny, models=["cfar"])
    for path in home.glob("runs/prediction/*/detections.npz"):
        content = bytearray(path.read_bytes())
        content[200] ^= 0xFF
        path.write_bytes(content[:100] if damage == "cut short" else content)
        if damage == "deleted":
            path.unlink()
    assert harness.report(tiny, models=["cfar"])["tables"][0]["sections"][0][1][0][1] == "not run"
    after = harness.run(tiny, models=["cfar"])
    assert (counts(after), after["tables"]) == ((0, 1, 0, 0), before["tables"])


def test_a_custom_augmentation_counts_by_its_code_and_not_by_its_path(tiny):
    def settings(file, factor):
        Path(file).parent.mkdir(exist_ok=True)
        Path(file).write_text(f"def dim(rng, pixels, boxes):\n    return pixels // {factor}, boxes")
        return {"recipe.augment": {"kind": "custom", "function": f"{file}:dim"}}

    assert counts(harness.run(tiny, **settings("a/dim.py", 2))) == (1, 0, 0, 3)
    assert harness.plan(tiny, timing=False, **settings("b/dim.py", 2))["stored"] == 1
    assert harness.plan(tiny, timing=False, **settings("b/dim.py", 3))["stored"] == 0
