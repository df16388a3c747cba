import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from msgspec.structs import replace

import harness
from harness.analysis.provenance import Provenance
from harness.data.editions import KNOWN_LABELS, labels_hash
from harness.data.registry import open_source
from harness.reporting.tables import build_tables
from protocols.metrics import METRICS
from tests.harness.evidence.forging import edit, failure, packed

STUDY = {"seeds": [0, 1], "models": ["small", "cfar"], "recipe.schedule.length": 30}
DETECTIONS = "detections/cfar-seed1-toy.json"


@pytest.fixture(scope="module")
def made():
    return {}


@pytest.fixture
def files(tiny, made):
    """A bundle's files by name. The study is run once."""
    if not made:
        harness.run(tiny, **STUDY)
        with zipfile.ZipFile(harness.bundle(tiny, "made.zip", **STUDY)["bundle"]) as archive:
            made.update({name: archive.read(name) for name in archive.namelist()})
    return dict(made)


def test_it_passes_with_no_store_no_data_and_no_torch(files, home, tmp_path):
    assert {Path(name).suffix for name in files} == {".json", ".csv", ".md", ".tex", ".txt"}
    assert not any(str(tmp_path.parent).encode() in content for content in files.values())
    shutil.rmtree(home)
    code = (
        f"import harness, json, sys; print(json.dumps(harness.verify({packed(files)!r})));"
        "assert not {'torch', 'mmdet', 'mmengine'} & sys.modules.keys()"
    )
    result = json.loads(subprocess.check_output([sys.executable, "-c", code]))
    assert (result["passed"], result["mismatches"], home.exists()) == (True, [], False)
    assert all(word in str(result["trusted"]) for word in ("detections", "timings", "seeds", "toy"))


def test_one_changed_detection_is_named_even_if_no_number_moves(files, cli):
    image = Path(json.loads(files[DETECTIONS])[0]["file_name"]).stem
    edit(files, DETECTIONS, lambda found: found[0].update(score=found[0]["score"] + 1e-12))
    call = cli("verify", packed(files))
    assert call.status == 1
    assert f"{DETECTIONS}: the detections of image {image} have changed" in call.out


def test_a_dropped_hit_is_named_with_the_numbers_that_it_moves(files):
    edit(files, DETECTIONS, list.clear)
    assert "model cfar, dataset toy, seed 1, metric ap50: value says" in failure(files)


def test_one_changed_cell_is_named(files):
    edit(files, "report.json", lambda r: r["tables"][1]["sections"][0][1][0].__setitem__(3, "99.9"))
    assert "row small (narrow label), AP: says '99.9'" in failure(files)


@pytest.mark.parametrize("name", ["tables.md", "tables/02_toy_test_own_size.tex", "results.csv"])
def test_a_changed_figure_in_any_format_is_named(files, name):
    cell = json.loads(files["report.json"])["tables"][1]["sections"][0][1][1][1].split()[0]
    old = b",ap50,0." if name == "results.csv" else cell.encode()
    assert old in files[name]
    files[name] = files[name].replace(old, old + b"9", 1)
    assert failure(files).startswith(name)


def test_a_reworded_heading_a_new_table_and_a_new_flag_still_verify(files, monkeypatch):
    def with_a_new_table(results):
        tables = build_tables(results)
        return [replace(tables[-1], id="new", title="New"), *tables]

    monkeypatch.setitem(METRICS, "ap", METRICS["ap"]._replace(heading="mAP@[.5:.95]"))
    monkeypatch.setattr("harness.reporting.report.build_tables", with_a_new_table)
    monkeypatch.setattr("harness.analysis.provenance.scoring_label", lambda _: "Other words")
    monkeypatch.setattr(Provenance, "flags", lambda *_: ["NEW FLAG"])
    result = harness.verify(packed(files))
    assert result["mismatches"] == []
    assert "another release wrote them" in str(result["trusted"])


def test_another_releases_wording_hides_no_changed_cell_heading_or_rendering(files):
    def forge(report):
        report["tables"][1]["sections"][0][1][0][3] = "99.9"
        report["tables"][0]["headings"][1:4] = ["AP", "AP75", "AP50"]

    edit(files, "bundle.json", lambda manifest: manifest.update(wording="another"))
    edit(files, "report.json", forge)
    said = failure(files)
    assert "AP: says '99.9'" in said
    assert "the column of ap50 is headed AP" in said
    assert "tables.md: row small" in said


def test_a_test_image_in_the_training_list_is_found(files):
    files["splits/train.txt"] += files["splits/test_toy.txt"].splitlines(keepends=True)[0]
    assert "splits/train.txt, line 13" in failure(files)


def test_a_changed_label_is_named_by_the_users_own_copy(files):
    trained_on = files["splits/train.txt"].decode().split()

    def move(labels):
        image = next(e for e in labels["dataset"]["images"] if e["name"] == trained_on[0])
        image["ships"].append([[1, 1, 5, 5], "ship"])

    edit(files, "labels/toy.json", move)
    assert f"the ships of image {trained_on[0]} differ from those of your copy" in failure(files)


def test_a_missing_and_a_strange_file_are_named(files):
    files["run.py"] = files.pop(DETECTIONS)
    said = failure(files, rehash=False)
    assert f"{DETECTIONS} is missing" in said
    assert "run.py is not on the list" in said


def test_a_strangers_bundle_runs_nothing_and_writes_nowhere(files, tmp_path):
    Path("evil.py").write_text("open('ran', 'w')")
    edit(files, "protocol.json", lambda p: p["rows"]["small"].update(model="evil.py"))
    edit(files, "bundle.json", lambda m: m["rows"][0]["entry"].update(module="evil"))
    assert "protocol.json has changed" in failure(files, rehash=False)
    with pytest.raises(harness.InputError, match="outside its folder"):
        harness.verify(packed(files | {"../escaped": b""}))
    assert not (tmp_path / "ran").exists()


def test_a_newer_format_and_a_torn_archive_get_a_message(files, cli):
    edit(files, "bundle.json", lambda manifest: manifest.update(format=2))
    assert "has format 2, and this harness reads up to 1" in cli("verify", packed(files)).err
    Path("torn.zip").write_bytes(Path("edited.zip").read_bytes()[:999])
    assert "cannot be unpacked" in cli("verify", "torn.zip").err


def test_ssdds_labels_are_a_known_edition(real_data):
    assert "VOC" in KNOWN_LABELS["ssdd", labels_hash(open_source(real_data / "ssdd"))]
