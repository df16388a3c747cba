"""Figures of rows of prediction files, whose right content is known by construction."""

import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest

import harness
from harness.analysis.effects import _zero_like
from harness.analysis.results import Results
from harness.pipeline.jobs import Jobs
from harness.reporting.figures import asked_figures, study_figures
from harness.reporting.galleries import Galleries
from harness.scoring.verdict import MetricSample, judge
from harness.store.places import CURVES
from harness.store.records import Store
from harness.study.study import open_without_data
from protocols import load
from tests import fakes

IMAGES = fakes.pictures(20)
NAMES = list(IMAGES)
WITH_SHIPS = [name for name in NAMES if len(IMAGES[name][1])]
BLIND_ON, FOOLED_ON = WITH_SHIPS[:2]
CFAR = {"target": 3, "guard": 61, "background": 121}


def exact(names):
    return [
        {"image_id": name, "bbox": list(box), "score": 0.9}
        for name in names
        for box in IMAGES[name][1]
    ]


@pytest.fixture
def files():
    lists = {"test": NAMES, "test_inshore": NAMES[:6], "test_offshore": NAMES[6:]}
    harness.add_data("toy", fakes.voc(Path("toy"), IMAGES, lists=lists))
    false = [{"image_id": FOOLED_ON, "bbox": [x, 0, 1, 1], "score": 0.95} for x in range(9)]
    fakes.write_json(Path("good.json"), exact(NAMES))
    fakes.write_json(Path("poor.json"), exact(set(NAMES) - {BLIND_ON}) + false)
    return {
        "rows": {name: {"predictions": {"t": f"{name}.json"}} for name in ("good", "poor")},
        "tests": {"t": {"dataset": "toy", "part": "all"}},
        "scoring": {"threshold": 0.5},
    }


def charts(protocol, **settings):
    """The figures, which are not drawn."""
    results = Results(Jobs(open_without_data(protocol, **settings), Store()))
    return {chart.name: chart for chart in study_figures(Galleries(results), findings=[])}


def distinct(chart, key):
    return list(dict.fromkeys(point[key] for point in chart.drawing.points))


def test_the_command_picks_images_rows_and_order_and_raises_no_flag(files, cli):
    Path("p.yaml").write_text(json.dumps({"format": 1, "title": "P", **files}))
    picked = [f"figures.mine.images=[{FOOLED_ON},{BLIND_ON}.png]", "figures.mine.rows=[poor,good]"]
    report = cli("report", "p.yaml", *picked, "figures.mine.scores=true", "--json").json
    assert report["tables"][0]["flags"] == []
    folder = Path(report["report"])
    boxes = list(csv.DictReader((folder / "paper/figures/mine.csv").read_text().splitlines()))
    assert list(dict.fromkeys(box["row"] for box in boxes)) == ["Ground truth", "poor", "good"]
    fooled, blind = (len(IMAGES[name][1]) for name in (FOOLED_ON, BLIND_ON))
    assert [(b["image"], b["kind"], b["score"]) for b in boxes if b["row"] == "poor"] == [
        *[(FOOLED_ON, "false alarm", "0.95")] * 9,
        *[(FOOLED_ON, "correct", "0.9")] * fooled,
        *[(BLIND_ON, "missed", "")] * blind,
    ]
    page = (folder / "index.html").read_text(encoding="utf-8")
    viewer = json.loads(re.search(r"images } = (.*);", page)[1])
    ((_, _, order),) = viewer["pairs"]
    assert [viewer["images"][at]["name"] for at in order] == [FOOLED_ON, BLIND_ON]
    assert not re.search(r"https?://", page)


def test_a_figure_of_a_shipped_protocol_is_no_change_to_it():
    assert load.load("tpnet_generalization", {"figures.figure_11.scores": True}).changes == ()


def test_images_are_picked_by_shore_or_by_how_much_the_rows_differ(files):
    figures = {
        "shores": {"images": {"offshore": 1, "inshore": 3}},
        "slice": {"test": "t:inshore", "images": 8},
        "differ": {"pick": "differences", "images": 2},
        "curves": {"kind": "precision_recall", "test": "t:offshore", "rows": ["good"]},
        "worst_errors": None,
    }
    drawn = charts(files, figures=figures)
    assert [n in NAMES[:6] for n in distinct(drawn["shores"], "image")] == [False, True, True, True]
    assert set(distinct(drawn["slice"], "image")) == set(NAMES[:6]) & set(WITH_SHIPS)
    assert distinct(drawn["differ"], "image") == [FOOLED_ON, BLIND_ON]
    assert distinct(drawn["curves"], "ap50_percent") == [100]
    assert "worst_errors" not in drawn


def test_land_is_told_by_its_brightness_where_a_data_set_has_no_lists(files):
    coast = IMAGES[BLIND_ON][0].copy()
    coast[:, :30] = 250
    flat = {name: (np.full_like(pixels, 40), boxes) for name, (pixels, boxes) in IMAGES.items()}
    ten = dict(list(flat.items())[:10]) | {BLIND_ON: (coast, IMAGES[BLIND_ON][1])}
    harness.add_data("toy", fakes.voc(Path("unlisted"), ten))
    fakes.write_json(Path("good.json"), exact(ten))
    chart = charts(files, models=["good"], figures={"f": {"images": {"inshore": 1}}})["f"]
    assert (distinct(chart, "image"), "brightness" in chart.note) == ([BLIND_ON], True)


@pytest.mark.parametrize(
    ("figure", "message"),
    [
        ({"rows": ["god"]}, 'Did you mean "good"'),
        ({"test": "t:shore"}, "unknown slice"),
        ({"images": ["harbour"]}, 'no image "harbour"'),
        ({"images": 9}, "images"),
        ({"colours": {"correct": "teal"}}, "magenta"),
    ],
)
def test_a_wrong_figure_is_refused(files, figure, message):
    with pytest.raises(harness.InputError, match=message):
        charts(files, figures={"f": figure})


def test_a_papers_figures_stay_with_the_protocols_that_they_fit():
    def names(protocol):
        return list(asked_figures(open_without_data(protocol)))

    assert names("tpnet_generalization") == ["figure_11", "figure_a1"]
    assert (
        names({"extends": "tpnet_generalization", "tables": [], "rows": {"a": {"model": "cfar"}}})
        == []
    )
    assert names("lpffnet_ssdd") + names("lpffnet_hrsid") == ["figure_6", "figure_7"]
    assert names("lpffnet_ablations") == ["figure_8"]
    assert names("tpnet_ablations") == names("ssdd_official") == []


def test_a_sweep_over_folds_charts_validation_ap_and_every_fold_gives_images(tiny):
    settings = {
        "train": {"split": "by_scene", "folds": 2, "validation": 0.3},
        "rows.c": {"model": "cfar", "set": CFAR, "grid": {"set.factor": [60.0, 4.0]}},
        "models": ["c"],
        "figures.f.images": WITH_SHIPS[:8],
    }
    harness.run(tiny, **settings)
    drawn = charts(tiny, **settings)
    aps = harness.results(tiny, **settings).query("dataset == 'toy_validation' and metric == 'ap'")
    sound = 100 * aps.query("model == 'c-factor_4.0'")["value"]
    first, second = drawn["sweep_1"].drawing.points
    assert (first["setting"], second["setting"]) == ("4.0", "60.0")
    assert [first[key] for key in ("low", "value", "high")] == pytest.approx(
        [sound.min(), sound.mean(), sound.max()]
    )
    assert distinct(drawn["f"], "image") == WITH_SHIPS[:8]


def test_degraded_tests_are_charted_from_clean_to_severe_with_intervals(files):
    clean = files["tests"]["t"]
    for name, looks in ("severe", 1), ("mild", 8):
        files["tests"][name] = {**clean, "degrade": {"kind": "speckle", "looks": looks}}
    files["rows"]["good"]["predictions"] |= {"mild": "good.json", "severe": "poor.json"}
    points = charts(files)["robustness"].drawing.points
    assert [(point["series"], point["setting"]) for point in points] == [
        *(("good", setting) for setting in ("none", "8", "1")),
        ("poor", "none"),
    ]
    assert [points[1][key] for key in ("low", "value", "high")] == pytest.approx([100] * 3)
    ap = harness.results(files).query("model == 'good' and dataset == 'severe' and metric == 'ap'")
    assert points[2]["low"] < points[2]["value"] == pytest.approx(100 * ap["value"].item())


def test_gflops_are_twice_the_macs_and_a_note_says_so(tiny):
    table = {"title": "T", "tests": ["toy"], "columns": ["gflops"]}
    harness.cost(protocol=tiny, timing=False)
    macs = harness.results(tiny).query("metric == 'macs'")["value"].item()
    report = harness.report(tiny, tables=[table])
    assert report["tables"][0]["sections"][0][1][0][1] == f"{2 * macs / 1e9:.2f}" != "0.00"
    assert "GFLOPs are 2 x" in Path(report["report"], "paper/tables/main_1.tex").read_text()


def test_the_interval_of_one_score_is_students_over_its_seeds():
    sample = MetricSample([0.4, 0.5, 0.6], [0.5, 0.5])
    interval = judge(_zero_like(sample), sample, clusters=50)
    assert interval.high == pytest.approx(0.5 + 4.3027 * 0.1 / 3**0.5, abs=1e-4)


def test_robustness_has_the_trainings_and_clean_tests_of_ssdd_fast(papers_data):
    fast, robust = (load.load(name) for name in ("ssdd_fast", "robustness"))
    assert robust.changes == ()
    assert fast.protocol.tests.items() <= robust.protocol.tests.items()
    settings = {"train.split": "6:2:2", "train.validation": 0}
    ids = [
        [job.id for job in Jobs(open_without_data(name, **settings), Store()).trainings()]
        for name in ("ssdd_fast", "robustness")
    ]
    assert ids[0] == ids[1] != []


@pytest.mark.parametrize(("last", "verdict"), [(1.4, "holds"), (1.6, "does not hold")])
def test_a_claim_on_the_loss_sums_its_terms_at_every_step(tiny, last, verdict):
    settings = {
        "rows.other": {"model": "tpnet"},
        "claims": [{"says": "Lower", "row": "small", "metric": "loss"}],
        "figures.f.kind": "losses",
    }
    assert harness.report(tiny, **settings)["claims"][0]["verdict"] == "not tested"
    jobs = Jobs(open_without_data(tiny, **settings), Store())
    for job, losses in zip(jobs.trainings(), ([1, last], [2, 1.5]), strict=True):
        log = [{"step": 10 * n, "box": x, "score": 1} for n, x in enumerate(losses, start=1)]
        fakes.write_json(job.folder / CURVES, {"losses": log})
    assert harness.report(tiny, **settings)["claims"][0]["verdict"] == verdict
    assert distinct(charts(tiny, **settings)["f"], "loss") == [2, last + 1, 3, 2.5]
