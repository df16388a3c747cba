import numpy as np
import pytest
from PIL import Image

import harness
from harness.data.dataset import content_digest
from harness.data.pixels import read_pixels
from harness.data.registry import open_registered
from tests import fakes

IMAGES = fakes.pictures(5)
NAMES = list(IMAGES)


def added(path, name="toy"):
    harness.add_data(name, path)
    return open_registered(name)


def assert_holds(dataset, images):
    assert [image.name for image in dataset.images] == list(images)
    for image, (_, boxes) in zip(dataset.images, images.values(), strict=True):
        np.testing.assert_allclose([ship.box_xywh for ship in image.ships], boxes, atol=1e-9)


def test_ssdds_tree_gives_each_image_once_and_never_one_with_labels_drawn_on(tmp_path):
    top = tmp_path / "Official-SSDD-OPEN" / "Official-SSDD-OPEN"
    lists = {"train": NAMES[1:], "test": NAMES[:1]}
    for kind in ("BBox_SSDD", "BBox_RBox_PSeg_SSDD", "RBox_SSDD"):
        root = fakes.voc(top / kind / "voc_style", IMAGES, lists=lists)
        for copy in ("JPEGImages_train", "JPEGImages_BBox_GT"):
            fakes.write_images(root / copy, IMAGES)
        fakes.write_images(top / kind / "coco_style" / "images" / "train", IMAGES)
    dataset = added(tmp_path)
    assert_holds(dataset, IMAGES)
    assert (dataset.parts, dataset.problems) == (lists, [])
    assert all("BBox_SSDD/voc_style/JPEGImages/" in image.file for image in dataset.images)


@pytest.mark.parametrize("folder", ["JPEGImages", "images"])
def test_hrsids_tree(tmp_path, folder):
    parts = {
        "annotations/train2017.json": NAMES[:3],
        "annotations/test2017.json": NAMES[3:],
        "annotations/train_test2017.json": NAMES,
        "inshore_offshore/inshore.json": NAMES[:1],
    }
    dataset = added(fakes.coco(tmp_path / "HRSID", IMAGES, parts, folder))
    assert_holds(dataset, IMAGES)
    assert [dataset.parts[part] for part in ("train", "test", "inshore")] == [
        NAMES[:3],
        NAMES[3:],
        NAMES[:1],
    ]


def test_both_editions_of_sar_ship_give_the_same_boxes(tmp_path):
    assert_holds(added(fakes.voc(tmp_path / "first", IMAGES, labels="Annotations_new")), IMAGES)
    assert_holds(added(fakes.yolo(tmp_path / "ship_dataset_v0", IMAGES)), IMAGES)


def test_strays_are_ignored_and_unpaired_or_torn_files_are_listed(tmp_path):
    root = fakes.voc(tmp_path / "set", IMAGES)
    for stray in ("Annotations/000001.xml~", "JPEGImages/Thumbs.db", "JPEGImages/._000001.png"):
        (root / stray).write_text("junk")
    (root / "Annotations/000002.xml").unlink()
    (root / "JPEGImages/000003.png").unlink()
    torn = root / "JPEGImages/000004.png"
    torn.write_bytes(torn.read_bytes()[:2000])
    dataset = added(root)
    assert [image.name for image in dataset.images] == ["000001", "000005"]
    assert sorted(each.file[-10:] for each in dataset.problems) == [
        "000002.png",
        "000003.xml",
        "000004.png",
    ]


def test_odd_boxes_are_mended_and_listed(tmp_path):
    root = fakes.voc(tmp_path / "set", IMAGES)
    boxes = [(30, 30, -10, -10), (70, 10, 20, 5), (5, 5, 0, 9), (1, 1, 4, 4)]
    (root / "Annotations/000001.xml").write_text(
        fakes.voc_xml(0, 0, boxes, ["Ship", "ship", "ship", "L"])
    )
    dataset = added(root)
    kept = [ship.box_xywh for ship in dataset.images[0].ships]
    assert kept == [(20, 20, 10, 10), (70, 10, 10, 5), (1, 1, 4, 4)]
    actions = [
        "its own size is used",
        "turned round",
        "cut at the edge",
        "left out",
        "kept as a ship",
    ]
    assert [each.action for each in dataset.problems] == actions


def test_several_classes_are_refused(tmp_path):
    root = fakes.voc(tmp_path / "set", IMAGES)
    (root / "Annotations/000001.xml").write_text(
        fakes.voc_xml(80, 64, [(1, 1, 4, 4)] * 2, ["dock"] * 2)
    )
    with pytest.raises(harness.InputError, match=r'several classes.*"dock"'):
        added(root)


def test_identity_follows_content_and_not_place(tmp_path):
    here, there = (added(fakes.voc(tmp_path / name, IMAGES), name) for name in ("here", "there"))
    assert content_digest(here.images) == content_digest(there.images)
    (tmp_path / "here/Annotations/000001.xml").write_text(fakes.voc_xml(80, 64, [(1, 1, 4, 4)]))
    Image.new("L", (80, 64)).save(tmp_path / "there/JPEGImages/000001.png")
    digests = {content_digest(open_registered(name).images) for name in ("here", "there")}
    assert len(digests | {content_digest(here.images)}) == 3


@pytest.mark.parametrize(("kind", "suffix"), [(np.uint16, ".png"), (np.float32, ".tif")])
def test_deep_images_are_stretched_and_not_cut(tmp_path, kind, suffix):
    Image.fromarray(np.array([[256, 512, 1280, 1280]], kind)).save(tmp_path / f"a{suffix}")
    assert read_pixels(str(tmp_path / f"a{suffix}")).tolist() == [[0, 64, 255, 255]]


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"), (b"Rar!", "unpack it")],
)
def test_a_file_in_place_of_a_folder_says_what_to_do(tmp_path, content, message):
    (tmp_path / "ssdd.rar").write_bytes(content)
    with pytest.raises(harness.InputError, match=message):
        added(tmp_path / "ssdd.rar")


@pytest.mark.parametrize(
    ("name", "images", "ships", "whole"),
    [("ssdd", 1160, 2587, True), ("hrsid", 507, 1616, False), ("sar_ship", 12, 68, False)],
)
def test_the_real_files(real_data, name, images, ships, whole):
    result = harness.add_data(name, real_data / name)
    assert (result["images"], result["ships"], result["problems"]) == (images, ships, [])
    assert result["edition"].startswith("the full") == whole
