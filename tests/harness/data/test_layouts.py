"""Trees of files as people and tools lay them out."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import harness
from harness.data.caveats import loss_words
from harness.data.ground_truth import open_ground_truth
from harness.data.registry import open_registered, open_source
from tests import fakes
from tests.fakes import write_files as write

A, B = (10, 10, 20, 20), (50, 50, 20, 20)
YOLO = {A: "0 0.2 0.2 0.2 0.2\n", B: "0 0.6 0.6 0.2 0.2\n"}
PICTURE = None  # `write` makes a new picture of 100 x 100 pixels


def yolo(*images, box=A):
    labels = {"labels/".join(name.rsplit("images/", 1)) + ".txt": YOLO[box] for name in images}
    return dict.fromkeys(f"{name}.png" for name in images) | labels


def voc(*boxes):
    return fakes.voc_xml(100, 100, boxes)


def coco(boxes_by_path):
    labels = fakes.coco_json({k: (np.zeros((100, 100)), [v]) for k, v in boxes_by_path.items()})
    return json.dumps(labels)


def boxes(dataset):
    return {image.name: [ship.box_xywh for ship in image.ships] for image in dataset.images}


ODD_FOLDERS = yolo("day/images/a", "night/images/b", "held/images/c")
STATED = {"train": ["a", "b"], "validation": ["c"]}


@pytest.mark.parametrize(
    "files",
    [
        {"data.yaml": "train: [day/images, night/images]\nval: held/images\nnames: [ship]"},
        {"data.yaml": "train: [../day/images, ../night/images]\nval: ../held/images\nnc: 1"},
        {"x.yml": "path: /content/set\ntrain: [day, night]\nvalidation: held\nnames: {0: ship}"},
        {"data.yaml": "train: [/c/day/images, 'D:\\night\\images']\nval: /c/held/images\nnc: 1"},
        {"cfg/x.yaml": "path: ..\ntrain: [day, night]\nval: held\nnames: [ship]"},
        {
            "data.yaml": "train: one.txt\nval: two.txt\nnames: [ship]",
            "one.txt": "./day/images/a.png\r\n./night/images/b.png\r\n",
            "two.txt": "\ufeffC:\\my data\\held\\images\\c.png",
        },
        {
            "obj.data": "classes = 1\ntrain = data/one.txt\nvalid = data/two.txt\nnames = data/n",
            "one.txt": "data/day/images/a.png\ndata/night/images/b.png",
            "two.txt": "data/held/images/c.png",
        },
    ],
)
def test_the_parts_that_a_file_states_and_the_file_as_the_path(tmp_path, files):
    root = write(tmp_path / "set", ODD_FOLDERS | files)
    for path in (root, root / next(iter(files))):
        harness.add_data("toy", path)
        dataset = open_registered("toy")
        assert (dataset.parts, dataset.problems) == (STATED, [])
        assert boxes(dataset) == {"a": [A], "b": [A], "c": [A]}


def test_a_data_yaml_overrules_the_folders_names_and_what_it_omits_is_counted(tmp_path):
    files = yolo("images/train/a", "images/val/b", "images/test/c", "images/old/d")
    files["data.yaml"] = "train: [images/train, images/val]\nval: images/test\nnames: [ship]"
    result = harness.check_data(write(tmp_path / "set", files))
    assert result["parts"] == {"train": 2, "validation": 1}
    assert result["losses"] == "1 of 4 images was left out"
    assert "in no part that data.yaml states" in result["problems"][0]["what"]


def test_a_data_yaml_elsewhere_is_followed_and_a_copy_reads_its_own_files(tmp_path):
    root = write(tmp_path / "set", yolo("images/train/a", "images/val/b"))
    text = f"path: {root}\ntrain: images/train\nval: images/val\nnames: [ship]"
    configs = write(tmp_path / "configs", {"ships.yaml": text})
    for path in (configs, configs / "ships.yaml"):
        assert open_source(path).parts == {"train": ["a"], "validation": ["b"]}
    copy = write(tmp_path / "copy", yolo("images/train/a", "images/val/b", box=B))
    assert boxes(open_source(write(copy, {"data.yaml": text}))) == {"a": [B], "b": [B]}


def test_a_stated_path_that_is_missing_is_named(tmp_path):
    files = yolo("images/train/a") | {"data.yaml": "train: images/train\nval: images/gone\nnc: 1"}
    root = write(tmp_path / "set", files)
    assert "its val is images/gone" in harness.check_data(root)["problems"][0]["what"]
    with pytest.raises(harness.InputError, match="its val is images/gone, which does not exist"):
        harness.check_data(root / "data.yaml")


def test_a_broken_yaml_of_any_name_is_listed(tmp_path):
    root = write(tmp_path / "set", yolo("a") | {"ships.yaml": "train: x\nnames:\n\t0: ship"})
    assert "is not valid YAML" in harness.check_data(root)["problems"][0]["what"]


def test_a_validation_part_that_repeats_the_test_part_is_scored_and_not_split_on(tmp_path):
    files = yolo("images/train/a", "images/test/b")
    files["data.yaml"] = "train: images/train\nval: images/test\ntest: images/test\nnc: 1"
    root = write(tmp_path / "set", files)
    assert open_source(root).parts == {"train": ["a"], "test": ["b"]}
    assert harness.check_data(root)["parts"] == {"train": 1, "validation": 1, "test": 1}
    assert [image.name for image in open_ground_truth(root, "val").images] == ["b"]


@pytest.mark.parametrize("top", ["images/train/", "train/images/", ""])
def test_images_in_folders_beside_loose_ones(tmp_path, top):
    names = ["a", "b", "batch1/c", "batch1/d", "batch2/more/e"]
    dataset = open_source(write(tmp_path / "set", yolo(*(top + name for name in names))))
    assert (list(boxes(dataset)), dataset.problems) == (list("abcde"), [])


@pytest.mark.parametrize("part", ["val", "valid", "validation", "Val"])
def test_val_names_the_validation_part(tmp_path, part):
    root = write(tmp_path / "set", yolo("images/train/a", "images/val/b"))
    truth = open_ground_truth(root, part)
    assert ([image.name for image in truth.images], len(truth.all_images)) == (["b"], 2)


PICTURES = dict.fromkeys(["train/0.png", "val/0.png", "val/1.png"])


@pytest.mark.parametrize(
    "labels",
    [
        {"train/0.txt": YOLO[A], "val/0.txt": YOLO[B], "val/1.txt": YOLO[B]},
        {"xml/train/0.xml": voc(A), "xml/valid/0.xml": voc(B), "xml/valid/1.xml": voc(B)},
        {"annotations/train.json": coco({"0": A}), "annotations/val.json": coco({"0": B, "1": B})},
        {"all.json": coco({"train/0": A, "C:\\x\\val\\0": B, "1": B})},
    ],
)
def test_images_of_one_stem_are_told_apart_by_path(tmp_path, labels):
    root = write(tmp_path / "set", PICTURES | labels)
    dataset = open_source(root)
    assert boxes(dataset) == {"1": [B], "train/0": [A], "val/0": [B]}
    assert (dataset.parts["train"], dataset.parts["validation"]) == (["train/0"], ["1", "val/0"])
    assert {image.overlap_rules for image in dataset.images} == {2}
    for form in ("coco", "yolo"):
        copy = open_source(harness.export_data(str(root), tmp_path / form, form=form)["out"])
        assert boxes(copy) == {"1": [B], "train_0": [A], "val_0": [B]}


def test_labels_with_no_image_never_go_to_a_namesake_in_another_part(tmp_path):
    files = yolo("images/train/0", "images/val/0")
    files |= {"labels/train/1.txt": YOLO[A], "images/val/1.png": PICTURE}
    dataset = open_source(write(tmp_path / "set", files))
    assert boxes(dataset)["1"] == []
    assert loss_words(dataset.images, dataset.losses) == (
        "1 of 4 images was left out; 1 of 4 images was taken as background, with no label file"
    )


def test_a_name_that_could_mean_two_images_is_refused(tmp_path):
    files = {"x/0.png": PICTURE, "y/0.png": PICTURE, "labels.json": coco({"0": A})}
    with pytest.raises(harness.InputError, match=r"could mean .*x/0.png or .*y/0.png"):
        harness.check_data(write(tmp_path / "set", files))


@pytest.mark.parametrize(
    ("labels", "folders"),
    [
        ("annotations/instances_default.json", ["images/default"] * 2),  # CVAT
        ("labels.json", ["data"] * 2),  # FiftyOne
        ("Annotations/train.json", ["JPEGImages/train"] * 2),  # SARDet-100K
        ("meta/boxes.json", ["2021/port", "2022/open sea/vv"]),
    ],
)
def test_cocos_images_are_found_wherever_they_lie(tmp_path, labels, folders):
    files = {f"{folder}/{name}.png": PICTURE for folder, name in zip(folders, "ab", strict=True)}
    files |= {labels: coco({"a": A, "elsewhere/b": B}), "results.json": "[]"}
    dataset = open_source(write(tmp_path / "set", files))
    assert (boxes(dataset), dataset.problems) == ({"a": [A], "b": [B]}, [])


def test_cvats_yolo_export(tmp_path):
    files = yolo("obj_Train_data/a", "obj_Validation_data/b") | {
        "obj.data": "classes = 1\nTrain = data/Train.txt\nnames = data/obj.names\nbackup = backup/",
        "obj.names": "ship\n",
        "Train.txt": "data/obj_Train_data/a.png\n",
        "Validation.txt": "data/obj_Validation_data/b.png\n",
    }
    dataset = open_source(write(tmp_path / "set", files))
    assert (dataset.parts, dataset.problems) == ({"train": ["a"], "validation": ["b"]}, [])
    assert dataset.class_ids == {"0": "ship"}


@pytest.mark.parametrize(
    "lists",
    [
        {"ImageSets/train.txt": "a 1\n", "ImageSets/test.txt": "b"},
        {"ImageSets/Main/trainval.txt": "a 1", "ImageSets/Main/test.txt": "b"},
        {"ImageSets/Main/ship_train.txt": "a 1  1", "ImageSets/Main/ship_test.txt": "b -1"},
        {"2007_train.txt": "/home/me/images/a 1.png", "2007_test.txt": "/home/me/images/b.png"},
        {"train.txt": "./images/a 1.png ./annotations/a 1.xml", "test.txt": "images/b.png b.xml"},
    ],
)
def test_lists_as_voc_darknet_and_paddledetection_write_them(tmp_path, lists):
    files = dict.fromkeys(["images/a 1.png", "images/b.png"]) | lists
    files |= {"annotations/a 1.xml": voc(A), "annotations/b.xml": voc(B)}
    dataset = open_source(write(tmp_path / "set", files))
    assert (dataset.parts["train"], dataset.parts["test"]) == (["a 1"], ["b"])
    assert dataset.problems == []


def test_a_list_that_names_a_missing_image_is_a_loss(tmp_path):
    root = write(tmp_path / "set", yolo("images/a") | {"train.txt": "a\nb\nc"})
    assert harness.check_data(root)["losses"] == "2 of 3 images were left out"


@pytest.mark.parametrize("nested", [False, True])
def test_ls_ssdd_gives_its_tiles_and_is_known(tmp_path, nested):
    def folder(name):
        return f"{name}/{name}" if nested else name

    tiles = {"01_1_1": "train", "01_1_2": "train", "11_20_30": "test"}
    files = {f"{folder(f'JPEGImages_sub_{p}')}/{name}.jpg": PICTURE for name, p in tiles.items()}
    files |= {f"{folder('Annotations_sub')}/{name}.xml": voc(A) for name in tiles}
    files |= {"JPEGImages/01.jpg": PICTURE, "Annotations/01.xml": voc(A), "val.txt": "01_1_2"}
    files |= {"train.txt": "01_1_1\n01_1_2"} if nested else {"val.txt": ""}
    result = harness.check_data(write(tmp_path / "set", files))
    assert (result["title"], result["images"], result["problems"]) == ("LS-SSDD", 3, [])
    assert (result["parts"]["train"], result["parts"]["test"]) == (2, 1)
    assert "whole scenes" in str(result["set_aside"])
    assert harness.export_data(result["root"], "out")["parts"] == {"train": 2, "test": 1}


def test_folders_of_copies_give_parts_and_no_more_images(tmp_path):
    root = write(tmp_path / "set", yolo("train/images/a", "test/all/images/b", "test/all/images/c"))
    shutil.copytree(root / "test/all", root / "test/inshore", ignore=lambda *_: ["c.png", "c.txt"])
    dataset = open_source(root)
    assert dataset.parts == {"train": ["a"], "test": ["b", "c"], "test_inshore": ["b"]}
    assert dataset.problems == []


def test_ssdds_copies_of_images_and_labels_are_set_aside(tmp_path):
    root = fakes.voc(tmp_path / "voc_style", fakes.pictures(2), lists={"train": ["000002"]})
    for name in ("JPEGImages", "Annotations"):
        shutil.copytree(root / name, root / f"{name}_train", ignore=lambda *_: ["000001.png"])
    write(root, {"JPEGImages_BBox_GT/000001.png": PICTURE, "ImageSets/Main/sizes.png": PICTURE})
    dataset = open_source(root)
    assert (list(boxes(dataset)), dataset.problems) == (["000001", "000002"], [])
    assert all("/JPEGImages/" in image.file for image in dataset.images)
    assert len(dataset.set_aside) == 4


def test_every_file_is_used_or_counted(tmp_path, cli):
    files = yolo("images/train/a") | {"images/train/b.png": PICTURE, "labels/train/c.txt": YOLO[A]}
    files |= dict.fromkeys(["plots/curve.png", "plots/more.png"]) | {"notes/a.xml": "<a/>"}
    files |= yolo("runs/predict/a", box=B)
    root = write(tmp_path / "set", files)
    assert boxes(open_source(root)) == {"a": [A], "b": []}
    text = cli("data", "check", root).out
    for words in ("b.png", "c.txt", "curve.png and 1 more", "a.xml", "runs/predict"):
        assert words in text


@pytest.mark.parametrize("yaml", [{}, {"data.yaml": "train: images/train\nval: images/val\nnc: 1"}])
def test_a_trainers_output_and_masks_make_no_part_and_no_loss(tmp_path, yaml):
    files = yolo("images/train/a", "images/val/b") | yaml | {"train_log.txt": "船".encode("gbk")}
    files |= dict.fromkeys(["runs/detect/test/plot.png", "masks/train/a.png"])
    result = harness.check_data(write(tmp_path / "set", files))
    assert (result["parts"], result["problems"]) == ({"train": 1, "validation": 1}, [])


def test_the_labels_folders_give_parts_where_the_images_lie_together(tmp_path):
    files = dict.fromkeys(["JPEGImages/a.png", "JPEGImages/b.png"])
    files |= {"Annotations_train/a.xml": voc(A), "Annotations_test/b.xml": voc(B)}
    assert open_source(write(tmp_path / "set", files)).parts == {"train": ["a"], "test": ["b"]}


def test_class_names_one_folder_above_the_images_are_used(tmp_path):
    files = yolo("data/a") | {"obj.names": "ship", "images.txt": "data/a.png"}  # FiftyOne's YOLOv4
    assert open_source(write(tmp_path / "set", files)).class_ids == {"0": "ship"}


def test_a_part_of_empty_files_is_of_the_same_form_as_the_others(tmp_path):
    files = dict.fromkeys(["train/images/a.png", "test/images/b.png"])
    files |= {"train/labelTxt/a.txt": "10 10 30 10 30 30 10 30 ship 0", "test/labelTxt/b.txt": ""}
    assert boxes(open_source(write(tmp_path / "set", files))) == {"a": [A], "b": []}


def test_a_yolo_conversion_beside_its_voc_original_gives_each_image_once(tmp_path):
    files = yolo("images/train/a", "images/val/b") | dict.fromkeys(["JPEGImages/a.png"])
    files |= {"Annotations/a.xml": voc(A), "data.yaml": "train: images/train\nval: images/val"}
    dataset = open_source(write(tmp_path / "set", files))
    assert (boxes(dataset), dataset.problems) == ({"a": [A], "b": [A]}, [])


def test_a_fifth_of_the_images_with_no_labels_is_flagged(tmp_path):
    root = fakes.voc(tmp_path / "set", fakes.pictures(10))
    assert harness.check_data(root)["losses"] is None
    for name in ("000001", "000002"):
        (root / f"Annotations/{name}.xml").unlink()
    assert harness.check_data(root)["losses"] == "2 of 10 images were left out"


def test_two_data_sets_are_not_mixed(tmp_path):
    root = write(tmp_path / "top", yolo("one/images/a", "two/images/b"))
    with pytest.raises(harness.InputError, match="holds 2 data sets"):
        harness.check_data(root)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.png": PICTURE, "b.png": PICTURE, "boxes.csv": ""}, r"2 images, 1 \.csv file"),
        ({"images/a.png": PICTURE, "labels/b.txt": YOLO[A]}, r'label is for "b".*a\.png'),
        ({"labels/b.txt": YOLO[A]}, "need their images"),
    ],
)
def test_no_data_set_says_what_is_there_and_what_is_read(tmp_path, files, message):
    with pytest.raises(harness.InputError, match=f"(?s){message}.*LabelMe.*DOTA"):
        harness.check_data(write(tmp_path / "set", files))


def test_file_names_in_gbk_are_refused_with_the_cause(tmp_path):
    try:
        root = write(tmp_path / "set", yolo("a", os.fsdecode("船".encode("gbk"))))
    except OSError, UnicodeError:
        pytest.skip("this file system takes no such name")
    with pytest.raises(harness.InputError, match=r"not in the UTF-8 encoding.*\\xb4\\xac"):
        harness.check_data(root)


def test_links_to_folders_are_followed_and_a_loop_is_not(tmp_path):
    root = write(tmp_path / "set", {"labels/a.txt": YOLO[A]})
    (root / "images").symlink_to(write(tmp_path / "store", {"a.png": PICTURE}))
    (root / "labels/loop").symlink_to(root)
    assert boxes(open_source(root)) == {"a": [A]}


def test_one_label_file_serves_an_image_in_two_formats(tmp_path):
    root = write(tmp_path / "set", yolo("a"))
    Image.open(root / "a.png").save(root / "a.jpg")
    assert boxes(open_source(root)) == {"a.jpg": [A], "a.png": [A]}


def zipped(tmp_path, box):
    root = write(tmp_path / "set", yolo("a", box=box))
    return Path(shutil.make_archive(tmp_path / "set", "zip", root))


def test_a_replaced_archive_serves_its_newer_content_after_it_is_deleted(tmp_path):
    harness.add_data("toy", zipped(tmp_path, A))
    archive = zipped(tmp_path, B)
    assert boxes(open_registered("toy")) == {"a": [B]}
    archive.unlink()
    assert boxes(open_registered("toy")) == {"a": [B]}


def test_an_archive_replaced_with_the_same_size_and_time_is_unpacked_again(tmp_path):
    archive = zipped(tmp_path, A)
    archive.write_bytes(archive.read_bytes().ljust(30_000, b"\0"))
    harness.add_data("toy", archive)
    before = archive.stat()
    archive.write_bytes(zipped(tmp_path, B).read_bytes().ljust(30_000, b"\0"))
    os.utime(archive, ns=(before.st_atime_ns, before.st_mtime_ns))
    harness.add_data("toy", archive)
    assert archive.stat().st_size == before.st_size
    assert boxes(open_registered("toy")) == {"a": [B]}


def test_a_data_sets_name_is_found_in_any_case(tmp_path):
    harness.add_data("Harbours", write(tmp_path / "set", yolo("a")))
    assert boxes(open_registered("Harbours")) == boxes(open_source("HARBOURS")) == {"a": [A]}
