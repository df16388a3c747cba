"""`recipe.overlaps`: training without the images that overlap a test, and its control."""

from pathlib import Path

import pytest

import harness
from harness.study.study import open_study
from protocols.errors import InputError
from tests import fakes

PICTURES = list(fakes.pictures(8, 160, 160).values())
TEST, COPIES, APART = ["t0", "t1"], ["c0", "c1"], ["a0", "a1", "a2", "a3", "a4"]
ROWS = {
    kind: {"model": "tpnet", "set": {"expansion": 1}, "recipe": {"overlaps": kind}}
    for kind in ("keep", "drop", "control")
}


@pytest.fixture
def protocol(tiny, tmp_path):
    """Each of the two test images is also in training, in a slightly darker copy."""
    images = dict(zip(TEST + APART, PICTURES, strict=False))
    for name, (pixels, boxes) in zip(COPIES, PICTURES, strict=False):
        images[name] = pixels - pixels // 16, boxes
    lists = {"train": COPIES + APART, "test": TEST}
    harness.add_data("toy", fakes.voc(tmp_path / "leaky", images, lists=lists))
    return {
        "extends": str(tiny),
        "train": {"split": "official"},
        "rows": ROWS,
        "tests": {"toy": {"dataset": "toy", "size": 64}},
        "scoring": {"threshold": "best_f1"},
    }


def test_drop_and_control_train_on_as_many_images_and_differ_in_the_overlaps(protocol):
    keep, drop, control = (
        {image.name for image in run.shown.train_images} for run in open_study(protocol).runs
    )
    assert keep == {*COPIES, *APART}
    assert drop == set(APART)
    assert len(control) == 5
    assert control > set(COPIES)


def test_the_label_gives_a_schedule_only_if_the_rows_share_it(protocol):
    def label(**settings):
        return harness.report(protocol, **settings)["tables"][0]["labels"]["Recipe"]

    assert "3 steps of 2" in label()
    assert "each row's own schedule" in label(**{"rows.drop.recipe.schedule.length": 9})


def test_an_epoch_counts_the_images_that_are_left(protocol):
    settings = {"recipe.schedule.unit": "epochs", "recipe.schedule.length": 2}
    assert [run.recipe.schedule.length for run in open_study(protocol, **settings).runs] == [
        7,
        5,
        5,
    ]


def test_the_report_and_the_bundle_say_what_each_row_was_trained_on(protocol, home):
    report = Path(harness.run(protocol, models=["drop", "control"])["report"])
    lists = [report / "splits" / f"train_{kind}.txt" for kind in ("drop", "control")]
    trained_on = {path.read_text() for path in home.glob("runs/training/*/train*.txt")}
    assert trained_on == {path.read_text() for path in lists}
    assert lists[0].read_text().split() == APART
    text = (report / "tables.md").read_text()
    assert "on 5 of the training images" in text
    assert "for drop (narrow label): training has seen 0 of 2 images" in text
    assert "for control (narrow label): training has seen 2 of 2 images" in text
    harness.bundle(protocol, "study.zip", models=["drop", "control"])
    assert harness.verify("study.zip")["passed"]


def test_a_split_in_which_every_training_image_overlaps_is_refused(protocol, tmp_path):
    images = dict(zip(TEST + COPIES, PICTURES[:2] * 2, strict=True))
    lists = {"train": COPIES, "test": TEST}
    harness.add_data("toy", fakes.voc(tmp_path / "twins", images, lists=lists))
    with pytest.raises(InputError, match="leaves no training image"):
        open_study(protocol)
