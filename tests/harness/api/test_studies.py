"""Rows from prediction files, a row's own recipe, grids, folds, slices and several data sets."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch

import harness
from tests import fakes
from tests.harness.evidence.forging import edit, failure
from tests.outcomes import counts, results

CFAR = {"target": 3, "guard": 61, "background": 121}  # windows for small images
IMAGES = fakes.pictures(20)
NAMES = list(IMAGES)


def cells(table, section=0):
    return {
        row[0]: dict(zip(table["headings"], row, strict=True))
        for row in table["sections"][section][1]
    }


def exact(names, shift=0.0):
    return [
        {"image_id": name, "bbox": [x + shift * w, y, w, h], "score": 0.9}
        for name in names
        for x, y, w, h in IMAGES[name][1]
    ]


@pytest.fixture
def outside():
    """A protocol of two rows of prediction files, on labels that have no images."""
    fakes.write_json(Path("labels/test.json"), fakes.coco_json(IMAGES))
    harness.add_data("labels", "labels")
    for seed in range(2):
        fakes.write_json(Path(f"good{seed}.json"), exact(NAMES, seed / 1000))
        fakes.write_json(Path(f"poor{seed}.json"), exact(NAMES, 0.2 + seed / 1000))  # IoU 2/3
    return {
        "rows": {
            name: {"title": "Theirs", "predictions": {"t": [f"{name}0.json", f"{name}1.json"]}}
            for name in ("good", "poor")
        },
        "tests": {"t": {"dataset": "Labels"}},
        "claims": [{"says": "Good wins", "row": "good", "metric": "ap", "test": "t"}],
    }


def test_prediction_files_give_a_table_curves_a_verdict_and_a_bundle_with_no_images(outside):
    outcome = harness.run(outside)
    table = outcome["tables"][0]
    aps = {title: row["AP"] for title, row in cells(table).items()}
    assert aps == {"Theirs (good)": "100.0 ± 0.0", "Theirs (poor)": "40.0 ± 0.0"}
    assert "could not be checked" in table["labels"]["Models"]
    assert (counts(outcome), outcome["claims"][0]["verdict"]) == ((0, 0, 0, 0), "holds")
    assert Path(outcome["report"], "charts/precision_recall_t.png").exists()
    assert harness.compare("good", "poor", protocol=outside)["verdict"] == "worse"
    assert harness.verify(harness.bundle(outside, "b.zip")["bundle"])["mismatches"] == []


def test_a_claim_gives_its_effect_beside_the_published_gain(outside):
    outside["claims"][0]["published_gain"] = -1.5
    outcome = harness.run(outside)
    (claim,) = outcome["claims"]
    points = {"gain": 60, "low": 60, "high": 60, "published": -1.5}
    assert claim["effect"] == {"test": "t", **points, "of_methods": True}
    assert (claim["verdict"], claim["reason"][-26:]) == ("holds", "the published gain is -1.5")
    drawn = Path(outcome["report"], "paper/figures/claims_t.csv").read_text("utf-8-sig")
    assert drawn.splitlines()[1].startswith("Good wins,t,60.0,60.0,60.0,-1.5")


def test_verify_finds_an_edited_effect(outside):
    harness.run(outside, charts=False)
    with zipfile.ZipFile(harness.bundle(outside, "b.zip")["bundle"]) as bundle:
        files = {name: bundle.read(name) for name in bundle.namelist()}
    edit(files, "report.json", lambda report: report["findings"][0]["effect"].update(gain=70))
    assert "\"Good wins\": says Effect(test='t', gain=70.0" in failure(files)


@pytest.mark.parametrize(("metric", "key"), [("params", "published_gain"), ("loss", "equals")])
def test_a_key_that_a_claim_cannot_take_is_named(outside, metric, key):
    outside["claims"] = [{"says": "Less", "row": "good", "metric": metric, key: 1}]
    with pytest.raises(harness.InputError, match=f'(?s)claim "Less" is .*Remove its.* {key}'):
        harness.report(outside)


def test_an_edited_prediction_file_is_scored_again_and_a_list_of_images_narrows_a_test(outside):
    def ap(**settings):
        frame = harness.results(outside, **settings).query("model == 'good' and metric == 'ap50'")
        return frame["value"][frame["seed"] == 0].item()

    assert ap() == 1
    fakes.write_json(Path("good0.json"), exact(NAMES[:5]))
    Path("five.txt").write_text("".join(f"images/{name}.png\n" for name in NAMES[:5]))
    assert ap() < 0.5
    assert ap(**{"tests.t.images": "five.txt"}) == 1


def test_a_row_with_no_validation_predictions_gets_no_threshold_from_the_test_images(tiny):
    fakes.write_json(Path("theirs.json"), exact(NAMES))
    rows = {"rows.theirs.predictions.toy": "theirs.json", "models": ["theirs"]}
    row = cells(harness.run(tiny, **rows)["tables"][1])["theirs"]
    assert (row["AP"], row["P"]) == ("100.0", "n/a")
    rows["rows.theirs.predictions.toy_validation"] = "theirs.json"
    assert cells(harness.run(tiny, **rows)["tables"][1])["theirs"]["P"] == "100.0"


def test_a_row_has_its_own_recipe_and_the_table_names_it(tiny):
    rows = {
        "rows.slow": {
            "model": "tpnet",
            "set": {"expansion": 1},
            "recipe": {"schedule": {"length": 5}},
        }
    }
    outcome = harness.run(tiny, **rows)
    assert counts(outcome) == (2, 0, 0, 3 + 5)
    assert "under its own recipe (schedule.length=5)" in outcome["tables"][0]["labels"]["Models"]
    differences = harness.compare("small", "slow", protocol=tiny, **rows)["other_differences"]
    assert differences == ["recipe.schedule.length: 3 against 5"]


def test_a_grid_of_switches_gives_every_combination_with_its_ticks(tiny):
    grid = {"rows.small.grid": {f"set.{key}": [False, True] for key in ("rbh", "rsb", "dfrm")}}
    assert harness.plan(tiny, timing=False, **grid)["trainings"] == 8
    table = harness.report(tiny, **grid)["tables"][0]
    assert table["headings"][1:4] == ["rbh", "rsb", "dfrm"]
    ticks = [[bool(tick) for tick in row[1:4]] for row in table["sections"][0][1]]
    assert ticks == [[bool(n & 4), bool(n & 2), bool(n & 1)] for n in range(8)]


def test_a_sweep_chooses_on_validation_images(tiny):
    sweep = {"rows.sweep": {"model": "cfar", "set": CFAR, "grid": {"set.factor": [60.0, 4.0]}}}
    outcome = harness.run(tiny, models=["sweep"], **sweep)
    assert list(cells(outcome["tables"][1])) == [
        "sweep (factor=60.0)",
        "sweep (factor=4.0), chosen on validation",
    ]
    compared = harness.compare("sweep-factor_60.0", "sweep", protocol=tiny, **sweep)
    assert compared["b"] == "sweep-factor_4.0"


def test_folds_test_every_image_once_and_give_a_verdict_from_one_seed(tiny):
    settings = {
        "train": {"split": "by_scene", "folds": 4, "validation": 0.2},
        "rows.sound": {"model": "cfar", "set": {**CFAR, "factor": 4.0}},
        "rows.blind": {"model": "cfar", "set": {**CFAR, "factor": 60.0}},
    }
    outcome = harness.run(tiny, models=["sound", "blind"], **settings)
    folds = sorted(Path(outcome["report"], "splits").iterdir())
    tested = [(fold / "test_toy.txt").read_text().split() for fold in folds]
    assert sorted(name for names in tested for name in names) == NAMES
    for fold, names in zip(folds, tested, strict=True):
        assert set(names).isdisjoint((fold / "train.txt").read_text().split())
    rows = [
        r
        for r in results(outcome)
        if (r["model"], r["dataset"], r["metric"]) == ("sound", "toy", "ap50")
    ]
    assert [row["fold"] for row in rows] == ["1", "2", "3", "4"]
    compared = harness.compare(
        "sound", "blind", protocol=tiny, test="toy", metric="ap50", **settings
    )
    assert compared["a_seeds"] == pytest.approx([np.mean([float(row["value"]) for row in rows])])
    assert compared["verdict"] == "worse"
    harness.bundle(tiny, "b.zip", models=["sound", "blind"], **settings)
    assert harness.verify("b.zip")["mismatches"] == []


def test_training_takes_several_data_sets(tiny):
    more = {name: IMAGES[name] for name in NAMES[:10]}
    harness.add_data("more", fakes.voc(Path("more"), more))
    report = harness.report(tiny, **{"train.dataset": ["toy", "more"]})
    assert "on 18 images of toy and more" in report["tables"][0]["labels"]["Recipe"]


@pytest.fixture
def shores(tiny):
    lists = {"train": NAMES[:8], "test": NAMES[8:], "test_inshore": NAMES[8:13], "odd": NAMES[7:9]}
    harness.add_data("toy", fakes.voc(Path("shores"), IMAGES, lists=lists))
    train = {"split": "official", "validation": 0.25}
    return {"train": train, "rows.c": {"model": "cfar", "set": CFAR}, "models": ["c"]}


def test_a_list_of_the_test_part_is_a_test_and_equals_its_slice(tiny, shores):
    shores["tests.inshore"] = {"dataset": "toy", "part": "test_inshore"}
    shores["tables"] = [{"title": "T", "tests": ["inshore", "toy:inshore", "toy"]}]
    table = harness.run(tiny, **shores)["tables"][0]
    assert cells(table, 0) == cells(table, 1) != cells(table, 2)
    del shores["models"]
    compared = harness.compare("c", "c", protocol=tiny, test="toy:inshore", metric="ar", **shores)
    assert compared["judged_on"].endswith("inshore images, own size, 5 images")
    with pytest.raises(harness.InputError, match='1 images of the list "odd"'):
        harness.plan(tiny, **shores | {"tests.inshore": {"dataset": "toy", "part": "odd"}})


def own_detections(tiny, settings):
    harness.run(tiny, **settings)
    with zipfile.ZipFile(harness.bundle(tiny, "b.zip", **settings)["bundle"]) as archive:
        return json.loads(archive.read("detections/c-seed0-toy.json"))


def test_a_model_and_a_file_of_its_detections_do_not_differ(tiny, shores):
    detections = own_detections(tiny, shores)
    del shores["models"]
    compared = harness.compare("c", detections, protocol=tiny, test="toy", metric="f1", **shores)
    assert (compared["difference"], compared["notes"]) == (0, [])
    rescaled = [{**each, "score": each["score"] ** 0.5} for each in detections]
    compared = harness.compare("c", rescaled, protocol=tiny, test="toy", metric="f1", **shores)
    assert compared["difference"] == 0
    assert "both sides are read at their own best F1" in compared["notes"][0]


def test_python_users_get_a_module_and_clear_errors(tiny):
    outcome = harness.run(tiny)
    frame = harness.results(tiny)
    assert list(frame.columns) == list(results(outcome)[0])
    module = harness.load(tiny, "small")
    ((boxes, scores),) = module(torch.zeros(1, 64, 96, 3, dtype=torch.uint8))
    assert (isinstance(module, torch.nn.Module), boxes.shape) == (True, (len(scores), 4))
    assert {"run", "results", "load", "InputError"} <= set(dir(harness))
    for call in (
        lambda: harness.run(3),
        lambda: harness.run(),
        lambda: harness.run(tiny, seeds="many"),
        lambda: harness.cost(["tpnet"]),
        lambda: harness.verify(None),
        lambda: harness.status(all=True),
    ):
        with pytest.raises(harness.InputError):
            call()


def test_a_users_protocol_that_extends_a_shipped_one_is_its_own(papers_data):
    Path("mine.yaml").write_text("extends: tpnet_generalization\nrecipe: {batch: 8}\ncharts: false")
    report = harness.report("mine.yaml", models=["tpnet", "fcos"])
    table = report["tables"][0]
    assert (table["flags"], table["title"].endswith("(under mine)")) == (["PARTIAL DATA"], True)
    assert "that of tpnet_generalization, changed (recipe.batch=8)" in table["labels"]["Recipe"]
    content = json.loads(Path(report["report"], "report.json").read_text())
    assert (content["title"], content["paper"]) == (
        "mine, a changed form of tpnet_generalization",
        None,
    )


def test_a_verdict_on_a_part_of_a_data_set_names_the_part(outside):
    harness.add_data("ssdd", "labels")
    (claim,) = harness.report(outside, charts=False, **{"tests.t.dataset": "ssdd"})["claims"]
    assert claim["reason"].startswith("on a part of SSDD only")


def test_images_that_reading_left_out_are_flagged_in_every_table(tiny):
    for name in NAMES[:4]:
        Path(f"toy/Annotations/{name}.xml").write_text("<annotation>")
    tables = harness.report(tiny)["tables"]
    assert {tuple(table["flags"]) for table in tables} == {("INCOMPLETE DATA",)}
    assert "4 of 20 images were left out" in tables[0]["labels"]["Data"]


def test_other_lists_of_a_published_data_set_are_not_called_official(tiny):
    harness.add_data(
        "ssdd", fakes.voc(Path("s"), IMAGES, lists={"train": NAMES[4:], "test": NAMES[:4]})
    )
    tests = {"t": {"dataset": "ssdd"}}
    protocol = {"extends": "ssdd_fast", "tests": tests, "scoring": {"threshold": 0.5}}
    label = harness.report(protocol, charts=False)["tables"][0]["labels"]["Recipe"]
    assert ("official" in label, "not its makers'" in label) == (False, True)


def test_score_with_a_protocol_gives_the_numbers_of_its_table(tiny, shores):
    detections = own_detections(tiny, shores)
    table = harness.results(tiny, **shores).query("dataset == 'toy'").set_index("metric")["value"]
    scored = harness.score(protocol=tiny, predictions=detections, **shores)
    assert (scored["threshold_rule"], scored["area"]) == ("validation", "box")
    for metric in "ap", "ap_small", "precision", "recall", "f1":
        assert scored[metric] == table[metric]
    with pytest.raises(harness.InputError, match="the protocol decides convention"):
        harness.score(protocol=tiny, predictions=detections, convention="yolo")


def test_compare_states_the_leak_of_a_random_split(tiny):
    twins = {f"{name}{copy}": IMAGES[name] for name in NAMES[:4] for copy in "abcde"}
    harness.add_data("toy", fakes.voc(Path("twins"), twins))
    harness.run(tiny, models=["cfar"])
    compared = harness.compare("cfar", "cfar", protocol=tiny, test="toy")
    assert compared["notes"][0].startswith("Leakage: training has seen 4 of 4 images")
