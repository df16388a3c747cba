"""Writes the docs' tables of results from the files in results/.

python -m benchmarks.doc_tables

A page asks for a table with a comment, such as <!-- scores: ssdd_fast ssdd:ap50,ap -->, and the
table follows it. tests/test_docs.py fails if one is out of date.
"""

import re
import statistics
from pathlib import Path

import pandas as pd

from harness.data.editions import title
from harness.store.files import read_json
from harness.study.study import open_without_data
from protocols.metrics import METRICS
from reports.markdown import markdown_row
from reports.table import Report

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
REQUEST = re.compile(r"(<!-- (scores|claims): (.*) -->\n)(?:\|.*\n)*")


def scores(name: str, *blocks: str) -> list[list[str]]:
    """Gives each row's mean over its trainings. The block ssdd:ap50,ap is two columns of a test."""
    study, results = open_without_data(name), pd.read_csv(ROOT / "results" / name / "results.csv")
    columns = [["Model", *(model.title for model in study.models)]]
    for test, _, metrics in (block.partition(":") for block in blocks):
        of_test = results[results["dataset"] == test]
        flags = "".join(f" ({flag})" for flag in of_test["flags"].dropna().unique())
        caption = f"{title(study.protocol.tests[test].dataset)}{flags}: "
        for key in metrics.split(","):
            metric, of_metric = METRICS[key], of_test[of_test["metric"] == key]
            means = of_metric.groupby("model")["value"].mean(skipna=False) * metric.scale
            cells = [f"{means[model.name]:.{metric.digits}f}" for model in study.models]
            columns.append([caption + metric.heading, *cells])
            caption = ""
    return [list(row) for row in zip(*columns, strict=True)]


def claims(name: str, *tests: str) -> list[list[str]]:
    """Gives the verdicts on those tests, and the median half width of their intervals."""
    report = read_json(ROOT / "results" / name / "report.json", Report)
    found = [(f, f.effect) for f in report.findings if f.effect and f.effect.test in tests]
    rows = [["Claim", "Gain here", "95% interval", "Verdict", "Published gain"]]
    for finding, effect in found:
        interval = f"{effect.low:+} to {effect.high:+}"
        published = "" if effect.published is None else f"{effect.published:+}"
        rows.append([finding.claim, f"{effect.gain:+}", interval, finding.verdict, published])
    half_width = statistics.median((effect.high - effect.low) / 2 for _, effect in found)
    rows.append(["Median half width", "", f"±{half_width:.1f}", "", ""])
    has_published = any(effect.published is not None for _, effect in found)
    return rows if has_published else [row[:-1] for row in rows]


def with_fresh_tables(page: str) -> str:
    def render(request: re.Match[str]) -> str:
        headings, *rows = {"scores": scores, "claims": claims}[request[2]](*request[3].split())
        lines = [markdown_row(headings), "|---|" + "--:|" * (len(headings) - 1)]
        return request[1] + "".join(f"{line}\n" for line in [*lines, *map(markdown_row, rows)])

    return REQUEST.sub(render, page)


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(with_fresh_tables(path.read_text("utf-8")), "utf-8")
