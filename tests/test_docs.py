"""The docs' examples are run, and their links followed."""

import re
import shlex
from pathlib import Path

import pytest

import harness
from harness.cli.main import COMMANDS
from protocols.gate import Gate
from protocols.load import load
from protocols.trees import parse_yaml
from protocols.typed import typed
from tests import fakes

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "benchmarks" / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def write_files_of(page):
    """Those blocks whose first line names a file."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    for name, body in re.findall(r"```\w+\n# (\S+\.\w+)\n(.*?)```", text, re.DOTALL):
        Path(name).write_text(body)
    return [shlex.split(line)[1:] for line in re.findall(r"(?m)^harness .*", text)]


def test_the_way_from_a_new_module_to_a_verdict(cli, papers_data):
    names = list(images := fakes.pictures(24))
    harness.add_data(
        "ssdd", fakes.voc(Path("set"), images, lists={"train": names[2:], "test": names[:2]})
    )
    check, run, compare = write_files_of("variants.md")
    quick = ["budget=smoke", "recipe.size=64", "cost_size=64"]
    quick += ["tests.ssdd.size=64", "tests.ssdd_validation.size=64"]
    assert "1 x RowGate" in cli(*check).out
    assert "Trained 6, reused 0, failed 0" in cli(*run, *quick).out
    verdict = cli(*compare, *quick)
    assert verdict.status == 3
    assert "Verdict: inconclusive" in verdict.out
    assert "SMOKE TEST" in verdict.out


def test_the_examples_of_a_protocol_and_a_gate_are_valid():
    write_files_of("protocols.md")
    write_files_of("comparing.md")
    assert list(load("harbours.yaml").protocol.rows) == ["tpnet", "wide"]
    assert typed(parse_yaml(Path("gate.yaml").read_text(), ""), Gate, "").max_drop == {"ap": 0.03}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere_and_commands_exist(page):
    text = page.read_text(encoding="utf-8")
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
    assert set(re.findall(r"(?m)^harness ((?:data )?\w+)", text)) <= COMMANDS.keys()
