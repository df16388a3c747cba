import sys
from pathlib import Path
from types import ModuleType

import pytest
import torch

import harness
from harness.engine.network import build
from harness.study.models import resolve_model
from protocols.schema import Row
from tests.detectors.trials import built

BLOCKS = """
from torch import nn
from helper import FACTOR

class Widen(nn.Conv2d):
    def __init__(self, channels, kernel=1):
        super().__init__(channels, FACTOR * channels, kernel, padding=kernel // 2)
"""


def variant(
    folder="mine",
    text="insert: {C4: {type: Widen, kernel: 3}}",
    blocks=BLOCKS,
    factor=2,
    of="yolov8n",
):
    Path(folder).mkdir(exist_ok=True)
    Path(folder, "blocks.py").write_text(blocks)
    Path(folder, "helper.py").write_text(f"FACTOR = {factor}")
    Path(folder, f"{folder}.yaml").write_text(f"extends: {of}\nimports: [blocks.py]\n{text}")
    return f"./{folder}/{folder}.yaml"


def test_an_inserted_module_gets_its_channels_and_later_layers_follow_it():
    result = harness.check(variant())
    assert result["passed"]
    assert result["changes"] == ["insert.C4.type=Widen", "insert.C4.kernel=3"]
    # The module; then 128 more inputs to down5 (3 x 3, to 256) and to N4's first 1 x 1, to 128.
    more = 128 * 256 * 9 + 256 + 128 * 9 * 256 + 128 * 128
    assert result["size"]["params_train"] - result["parent_size"]["params_train"] == more


def test_variants_may_share_names_and_run_their_files_as_they_were_at_launch():
    models = [
        resolve_model(f"v{n}", Row(variant(f"v{n}", "replace: {N5: {type: Widen}}", factor=n)))
        for n in (1, 3)
    ]
    specs = [model.spec for model in models]
    Path("v1/helper.py").write_text("raise SystemExit")
    assert [build(each).detector.graph.channels["N5"] for each in specs * 2] == [256, 768] * 2


def test_a_file_that_the_user_has_imported_already_is_read_again(monkeypatch):
    variant(factor=1)
    in_a_notebook = ModuleType("helper")
    in_a_notebook.__file__, in_a_notebook.FACTOR = str(Path("mine/helper.py").resolve()), 1
    monkeypatch.setitem(sys.modules, "helper", in_a_notebook)
    model = resolve_model("mine", Row(variant(text="replace: {N5: {type: Widen}}", factor=3)))
    assert build(model.spec).detector.graph.channels["N5"] == 768


def test_a_file_with_an_installed_modules_name_is_refused():
    path = variant(blocks=f"import msgspec\n{BLOCKS}")
    Path("mine/msgspec.py").touch()
    with pytest.raises(harness.InputError, match=r"msgspec\.py has an installed module's name"):
        harness.check(path)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (
            {"blocks": BLOCKS + "        self.spare = nn.Linear(1, 1)\n"},
            "no gradient: graph.layers.C4.1.spare.weight",
        ),
        (
            {
                "blocks": BLOCKS
                + "    def merged(self):\n        self.weight *= 2\n        return self\n"
            },
            "merged() wrong",
        ),
        ({"text": ""}, "Is `insert` missing"),
        ({"of": "lpffnet", "text": "insert: {A5: {type: Widen}}"}, "training-only branch"),
    ],
)
def test_check_finds_faults(cli, settings, words):
    call = cli("check", variant(**settings))
    assert (call.status, words in call.out) == (1, True)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"text": "insert: {C9: {type: Widen}}"}, "no layer C9, only stem"),
        ({"text": "insert: {C4: {type: Wide}}"}, "no module is registered as Wide"),
        ({"blocks": BLOCKS + "        1 / 0\n"}, "blocks.py, line 8"),
        ({"blocks": "def f(:"}, "blocks.py, line 1"),
        ({"of": "tpnet"}, "no named layers"),
        ({"of": "mine.yaml"}, "extends itself"),
    ],
)
def test_a_variant_that_cannot_be_built_is_refused(cli, settings, words):
    call = cli("check", variant(**settings))
    assert (call.status, words in call.err) == (2, True), call.err


def test_editing_a_users_module_retrains_its_variant_and_nothing_else(tiny):
    models = ["small", variant()]
    assert harness.run(tiny, models=models[:1])["trained"] == 1
    assert harness.run(tiny, models=models)["trained"] == 1
    variant(blocks=f"# A comment.\n{BLOCKS}")
    assert harness.plan(tiny, models=models, timing=False)["stored"] == 2
    variant(factor=1)
    outcome = harness.run(tiny, models=models)
    assert (outcome["trained"], outcome["reused"]) == (1, 1)
    assert "the user's variant of YOLOv8n" in outcome["tables"][0]["labels"]["Models"]


def test_a_users_mmdetection_config():
    Path("mine.py").write_text(
        '_base_ = "mmdet::retinanet/retinanet_r18_fpn_1x_coco.py"\n'
        "model = dict(bbox_head=dict(stacked_convs=1))"
    )
    own, stock = (
        harness.cost(name, size=64, timing=False)
        for name in ("mine.py", "retinanet_r18_fpn_1x_coco")
    )
    assert stock["params"] - own["params"] == 2 * 3 * (256 * 256 * 9 + 256)


def test_a_pretrained_backbone_is_loaded_whole_or_refused_and_is_part_of_the_identity():
    import torchvision
    from safetensors.torch import save_file

    def model(name):
        return resolve_model(name, Row(name, pretrained="weights.safetensors"))

    identities = []
    for _ in range(2):
        stored = torchvision.models.resnet18().state_dict()
        save_file(stored, "weights.safetensors")
        identities.append(model("retinanet_r18_fpn_1x_coco").identity)
    assert identities[0] != identities[1]
    backbone = build(model("retinanet_r18_fpn_1x_coco").spec).detector.backbone
    assert backbone.layer4[1].conv2.weight.equal(stored["layer4.1.conv2.weight"])
    with pytest.raises(ValueError, match="no weights of the backbone's"):
        build(model("yolov8n").spec)


def test_ssd_takes_any_input_by_resizing_it_to_300():
    network = built("ssd")
    assert network.normalise(torch.zeros(1, 64, 96, 3)).shape == (1, 3, 300, 300)


def test_cfar_finds_simulated_ships_with_no_training(tiny):
    outcome = harness.run(
        tiny,
        **{
            "rows.cfar": {
                "model": "cfar",
                "set": {"factor": 4.0, "target": 3, "guard": 61, "background": 121},
            }
        },
        models=["cfar"],
    )
    assert outcome["steps"] == 0
    assert float(outcome["tables"][0]["sections"][0][1][0][1]) > 50


def test_a_variant_cannot_take_the_name_of_a_papers_row():
    with pytest.raises(harness.InputError, match='two models are named "tpnet"'):
        harness.report("tpnet_generalization", models=[variant("tpnet")])


def test_a_subclass_of_a_detector_passes_the_check():
    Path("sub.py").write_text(
        "from mmdet.registry import MODELS\nclass Mine(MODELS.get('TPNet')):\n"
        "    def dense(self, images):\n        return super().dense(images)\n"
    )
    Path("sub.yaml").write_text(
        "extends: tpnet\nimports: [sub.py]\nset: {type: Mine, expansion: 1}"
    )
    result = harness.check("sub.yaml")
    assert (result["passed"], result["checks"][-1]["detail"]) == (True, "1 x Mine")


def test_show_tells_a_variants_file_from_a_protocols():
    Path("model.yaml").write_text("extends: cfar\ntitle: Mine")
    Path("study.yaml").write_text("extends: quickstart\ntitle: Mine")
    assert ("model" in harness.show("model.yaml"), "rows" in harness.show("study.yaml")) == (
        True,
        True,
    )
