"""These run for each family of the catalogue, so a new one is held to them unasked."""

import pytest
import torch

import harness
from detectors import catalog
from detectors.mmdet.configs import TRIED
from harness.engine.inspection.sanity_check import TOLERANCE, deployment_gap, perturb_weights
from harness.engine.network import Postprocess
from protocols import published
from protocols.load import load
from tests.detectors.trials import (
    SMALLEST,
    STOCK,
    assert_every_parameter_learns,
    batch,
    built,
    cases,
)

RTMDET = "rtmdet_tiny_8xb32-300e_coco"
REFERENCES = {name: ref for name in catalog.families() if (ref := catalog.entry(name).reference)}


@pytest.mark.parametrize(
    "name", cases([*SMALLEST, RTMDET], slow={*STOCK, "ssd"} - {"faster_rcnn", "yolox"})
)
def test_from_scratch_everything_learns_and_deploying_keeps_the_outputs(name):
    network = built(name)
    assert_every_parameter_learns(network)
    norms = [each for each in network.modules() if isinstance(each, torch.nn.BatchNorm2d)]
    assert all(each.num_batches_tracked == 1 and each.running_var.ne(1).any() for each in norms)

    deployed, image = perturb_weights(network, 64).deployed(), batch()[0][:1]
    sorts_proposals = "rcnn" in name or name == "dino"
    assert sorts_proposals or deployment_gap(network, deployed, 64) < TOLERANCE
    with torch.no_grad():
        ((boxes, scores),) = deployed.detect(image, Postprocess(0.0, 3))
        assert len(deployed.detect(image, Postprocess(1.0, 3))[0][1]) == 0
    assert scores.tolist() == sorted(scores.tolist(), reverse=True)
    # Untrained, RTMDet's boxes may all be inverted, and GFL's all cover the image.
    assert boxes.shape == (3, 4) or name in (RTMDET, "gfl")


@pytest.mark.parametrize("name", cases([name for name in SMALLEST if name != "ssd"], slow=STOCK))
def test_a_batch_with_no_ship_has_a_finite_loss(name):
    network = built(name)
    if network.repeats_its_step:  # a CUDA graph would hold on to the first value
        del network.detector.progress
    losses = network.losses(batch()[0], torch.zeros(2, 1, 4))
    assert sum(losses.values()).isfinite()


@pytest.mark.slow
@pytest.mark.parametrize("name", TRIED)
def test_each_listed_mmdetection_config_learns_and_detects(name):
    network = built(name)
    assert_every_parameter_learns(network)
    ((_, scores),) = network.deployed().detect(batch()[0][:1], Postprocess(0, 3))
    assert 1 <= len(scores) <= 3 or name == RTMDET


def test_dino_runs_on_an_image_with_fewer_cells_than_queries():
    network = built("dino", num_queries=90)  # 64 x 64 px gives 85
    assert sum(network.losses(*batch()).values()).isfinite()
    assert len(network.deployed().detect(batch()[0], Postprocess(0, 5))[0][1]) == 5


@pytest.mark.parametrize("name", catalog.families())
def test_no_config_asks_for_pretrained_weights(name):
    assert "Pretrained" not in str(catalog.model_config(name))


def test_every_baseline_has_a_reference():
    assert set(catalog.families()) - set(REFERENCES) == {
        "tpnet",
        "lpffnet",
        "cfar",
        "centernet_r50",
    }


@pytest.mark.parametrize("name", cases(REFERENCES, slow=STOCK))
def test_sizes_match_the_references(name):
    reference = REFERENCES[name]
    cost = harness.cost(name, size=reference.side, timing=False)
    assert cost["params_train"] == pytest.approx(reference.params, rel=0.005)
    assert reference.macs is None or cost["macs"] == pytest.approx(reference.macs, rel=0.02)
    assert cost["uncounted"] == []


@pytest.mark.parametrize("name", ["yolov3", "yolov8", "retinanet", "fcos", "ttfnet"])
def test_baselines_cost_what_tpnets_table_4_prints(name):
    row = load("tpnet_generalization").protocol.rows[name]
    printed = published.row("tpnet 4", "sar_ship", catalog.entry(name).title)["macs_paddle"]
    cost = harness.cost(name, timing=False, **row.set)
    assert cost["macs_paddle"] == pytest.approx(float(printed) * 1e9, rel=0.001)


@pytest.mark.parametrize("name", ["tpnet", "lpffnet", "yolov5n", "ppyolo", "rtdetr", "dfinen"])
def test_bfloat16_gives_about_the_same_loss(name):
    network = built(name).eval()
    with torch.no_grad():
        exact = sum(network.losses(*batch()).values())
        with torch.autocast("cpu", torch.bfloat16):
            rough = sum(network.losses(*batch()).values())
    assert rough.item() == pytest.approx(exact.item(), rel=0.2)


def test_cfar_finds_a_ship_in_an_image_smaller_than_its_guard_window():
    image = torch.full((1, 64, 64, 3), 20, dtype=torch.uint8)
    image[0, 20:30, 10:16] = 255
    ((boxes, _),) = built("cfar", target=1).detect(image, Postprocess(0, 10))
    assert boxes.tolist() == [[10, 20, 16, 30]]
