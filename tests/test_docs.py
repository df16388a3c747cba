"""The docs' commands are run, and their links followed."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace
from PIL import Image

import harness
from benchmarks import doc_tables
from harness.data.formats.shapes import turned_corners
from harness.data.synthetic.datasets import Shape
from harness.study import rows, study
from protocols import load
from tests import fakes

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), ROOT / "benchmarks/README.md", *sorted(ROOT.glob("docs/*.md"))]
IMAGES = fakes.pictures(24)
NAMES = list(IMAGES)
COMMAND = r"(?m)(?:^|&& )(?:\.venv/bin/)?harness ([^&\n]*)"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture
def readers_files(tmp_path, monkeypatch):
    """What the docs suppose that their reader has."""
    monkeypatch.setenv("HOME", str(tmp_path))
    lists = {"train": NAMES[4:], "test": NAMES[:4]}
    folder = fakes.voc(Path("Downloads/Official-SSDD-OPEN"), IMAGES, lists=lists)
    for name in "ssdd", "hrsid", "sar_ship", "harbours":
        harness.add_data(name, folder)
    Path("PATH").symlink_to(folder)
    fakes.ssdd(Path("Official-SSDD-OPEN"), IMAGES, lists, lambda box: turned_corners(box, 30))
    labels = fakes.coco_json(IMAGES)
    fakes.write_json(Path("test.json"), labels)
    for at, name in enumerate(["results", "a0", "a1", "a2", "b0", "b1", "b2"]):
        found = [{**each, "score": 0.5 + at / 100} for each in labels["annotations"][at:]]
        fakes.write_json(
            Path(f"{name}.json"), [f | {"image_id": NAMES[f["image_id"]]} for f in found]
        )
    (found := Path("runs/detect/predict/labels")).mkdir(parents=True)
    (found / f"{NAMES[0]}.txt").write_text("0 0.5 0.5 0.2 0.2 0.9\n")
    for name, (pixels, boxes) in IMAGES.items():
        fakes.write_images(Path("export"), {name: (pixels, boxes)})
        xml = fakes.voc_xml(80, 64, boxes, ["tanker", "cargo"])
        Path(f"export/{name}.xml").write_text(xml.replace(">ship<", ">buoy<"))
    shutil.make_archive("export", "zip", "export")
    Image.fromarray(IMAGES[NAMES[0]][0].astype(np.uint16) * 9).save("scene.tif")
    Path("mine.yaml").write_text("extends: tpnet\nset: {expansion: 1}")


@pytest.fixture
def shrunk(monkeypatch):
    """Every study is a smoke test at 64 px, in this process. CFAR stands in for large models."""

    def small(protocol, settings):
        tests = load.load(protocol, settings).protocol.tests
        sizes = {f"tests.{name}.size": 64 for name in tests} | {"recipe.size": 64, "cost_size": 64}
        sizes["charts"] = False
        return load.load(
            protocol, settings | sizes | {"budget": "smoke", "scoring.score_floor": 0.001}
        )

    def resolve(name, row, *args, real=rows.resolve_model, **kwargs):
        kept = name in ("tpnet", "gated", "mine")
        return real(name, row if kept else replace(row, model="cfar", set={}), *args, **kwargs)

    def here(_, tasks):
        for task in tasks:
            task()

    monkeypatch.setattr(study, "load", small)
    monkeypatch.setattr(rows, "resolve_model", resolve)
    monkeypatch.setattr(study, "choose_device", lambda _: "cpu")
    monkeypatch.setattr("harness.pipeline.launch.local.Local.carry_out", here)
    monkeypatch.setattr("harness.pipeline.launch.slurm.Slurm.carry_out", here)
    monkeypatch.setattr("harness.pipeline.launch.slurm.PROGRAMS", ())
    monkeypatch.setattr("harness.data.synthetic.datasets.CHIPS", Shape(20, (64, 64), (64, 64)))
    monkeypatch.setattr("harness.pipeline.time_estimate.TRIAL_SECONDS", 0)
    monkeypatch.setattr("harness.engine.inspection.timing.SECONDS_A_MODEL", 0)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if re.search(COMMAND, "\n".join(blocks(page, "sh")))],
    ids=lambda page: page.name,
)
def test_a_pages_commands_work_in_order(page, cli, readers_files, shrunk):
    for block in blocks(page, r"(?:yaml|python)"):
        if named := re.match(r"# (\S+\.\w+)\n", block):
            Path(named[1]).write_text(block)
    for line in re.findall(COMMAND, "\n".join(blocks(page, "sh"))):
        call = cli(*shlex.split(line, comments=True))
        assert call.status in ((0, 3) if line.startswith("compare") else (0,)), (line, call)


@pytest.mark.parametrize("page", ["python.md", "models.md"])
def test_a_pages_python_runs(page, shrunk):
    (block,), names = blocks(ROOT / "docs" / page, "python"), {}
    exec(block, names)
    assert names.get("result") or names["model"]["type"] == "TPNet"


@pytest.mark.parametrize("page", doc_tables.PAGES, ids=lambda page: page.name)
def test_tables_of_results_are_fresh(page):
    text = page.read_text(encoding="utf-8")
    assert doc_tables.with_fresh_tables(text) == text, "run:  python -m benchmarks.doc_tables"


def test_the_python_page_lists_every_function():
    named = set(re.findall(r"`(?:harness\.)?(\w+)`", (ROOT / "docs/python.md").read_text()))
    assert set(harness.__all__) <= named


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
