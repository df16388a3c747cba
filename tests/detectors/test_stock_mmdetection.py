import pytest
import torch

import detectors.register  # noqa: F401  (before anything of MMDetection)

# isort: split
from mmcv.ops import nms, roi_pool
from mmdet.models.losses import focal_loss
from mmengine import Config
from mmengine.runner import Runner

from detectors.catalog import model_config
from tests import fakes


def runner_config(root, epochs):
    def loader():
        dataset = {
            "type": "CocoDataset",
            "data_root": str(root),
            "ann_file": "all.json",
            "data_prefix": {"img": "JPEGImages"},
            "metainfo": {"classes": ("ship",)},
            "pipeline": [
                {"type": "LoadImageFromFile"},
                {"type": "LoadAnnotations"},
                {"type": "Resize", "scale": (96, 96), "keep_ratio": True},
                {"type": "PackDetInputs"},
            ],
        }
        return {"dataset": dataset, "batch_size": 4, "sampler": {"type": "DefaultSampler"}}

    return Config(
        {
            "default_scope": "mmdet",
            "work_dir": str(root / "work"),
            "model": model_config("tpnet") | {"expansion": 1},
            "train_dataloader": loader(),
            "train_cfg": {"by_epoch": True, "max_epochs": epochs, "val_begin": epochs},
            "optim_wrapper": {"optimizer": {"type": "AdamW", "lr": 0.005}},
            "val_dataloader": loader(),
            "val_cfg": {},
            "val_evaluator": {"type": "CocoMetric", "ann_file": str(root / "all.json")},
            "default_hooks": {"checkpoint": {"type": "CheckpointHook", "interval": 30}},
            "randomness": {"seed": 0},
            "resume": True,
        }
    )


def test_tpnet_learns_and_resumes_in_a_stock_runner(tmp_path):
    images = fakes.pictures(4)
    root = fakes.coco(tmp_path, images, {"all.json": images})
    Runner.from_cfg(runner_config(root, epochs=30)).train()
    resumed = Runner.from_cfg(runner_config(root, epochs=90))
    resumed.load_or_resume()
    assert resumed.epoch == 30
    resumed.train()
    assert resumed.val()["coco/bbox_mAP_50"] > 0.9


def test_mmcvs_nms_works():
    boxes = torch.tensor([[0.0, 0, 10, 10], [1, 0, 11, 10], [20, 20, 30, 30]])
    assert nms(boxes, torch.tensor([0.5, 0.9, 0.7]), 0.5)[1].tolist() == [1, 2]


def test_the_focal_loss_that_cuda_would_take_equals_mmdetections_own():
    logits, labels = torch.randn(6, 2), torch.tensor([0, 1, 2, 2, 0, 2])
    expected = focal_loss.py_sigmoid_focal_loss(logits, torch.eye(3)[labels, :2])
    torch.testing.assert_close(focal_loss.sigmoid_focal_loss(logits, labels), expected)


def test_a_missing_operator_is_named():
    with pytest.raises(NotImplementedError, match="roi_pool_forward"):
        roi_pool(torch.zeros(1, 1, 4, 4), torch.zeros(1, 5), 2)
