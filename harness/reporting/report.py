"""A study's report, from its stored records alone."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import json, to_builtins
from msgspec.structs import replace

from harness.analysis.claims import findings, loss_findings
from harness.analysis.results import Results
from harness.pipeline.jobs import Jobs
from harness.pipeline.target_maps import target_map
from harness.progress import say
from harness.reporting.notes import UNIT_NOTES
from harness.reporting.tables import build_tables
from harness.store.environment import environment
from harness.store.files import atomic_write
from harness.store.identity import code_digest, digest
from harness.store.places import REPORTS
from harness.study.study import Study
from protocols.metrics import METRICS
from reports.fonts import Fonts, fonts_for
from reports.latex import latex
from reports.markdown import markdown
from reports.spreadsheet import spreadsheet, table_rows
from reports.table import Finding, Report

if TYPE_CHECKING:
    from harness.reporting.galleries import Galleries
    from reports.page import PagePicture
    from reports.paper import Paper

CHART_CODE = ("harness.reporting.figures", "harness.reporting.differences", "reports.paper")


def wording() -> str:
    """Returns a hash that changes whenever a release may word or lay out a report otherwise."""
    return digest([code_digest(__name__), environment().get("sar-harness"), METRICS])


def write_report(jobs: Jobs) -> dict[str, Any]:
    """The folder is named by what it holds, so an unchanged report is not written again."""
    study, results = jobs.study, Results(jobs)
    content = report_content(results)
    files = report_texts(results, content)
    shown = replace(content, findings=[*content.findings, *loss_findings(results)])
    fonts = fonts_for("".join(files.values())) if study.protocol.charts else Fonts()
    if fonts.missing:
        say(fonts.advice)
    pictured = (picture := target_map(jobs)) and picture.job.state()
    name = digest([files, shown.findings, pictured, fonts, code_digest(*CHART_CODE)])[:8]
    folder = jobs.store.root / REPORTS / f"{study.source.name}-{name}"
    if not folder.exists():
        with atomic_write(folder) as tmp:
            files["index.html"] = _paper_and_page(results, shown, fonts, tmp)
            for name, text in files.items():
                (tmp / name).parent.mkdir(parents=True, exist_ok=True)
                (tmp / name).write_text(text, encoding="utf-8", newline="")
    tables, claims = to_builtins(shown.tables), to_builtins(shown.findings)
    return {"report": str(folder), "tables": tables, "claims": claims}


def report_content(results: Results) -> Report:
    study = results.study
    return Report(
        title=study.protocol.title,
        paper=study.source.paper,
        flags=results.provenance.flags(study.tests),
        labels=results.provenance.labels(study.models, study.tests),
        findings=findings(results),
        tables=build_tables(results),
        assumptions=_assumptions(study),
        environment=environment(),
    )


def renderings(content: Report) -> dict[str, str]:
    files = {"tables.md": markdown(content)}
    for number, table in enumerate(content.tables, start=1):
        words = re.sub(r"\W+", "_", table.title.lower(), flags=re.ASCII).strip("_")[:70]
        files[f"tables/{number:02}_{words}.tex"] = latex(table)
        files[f"tables/{number:02}_{words}.csv"] = spreadsheet(table_rows(table))
    return files


def report_texts(results: Results, content: Report) -> dict[str, str]:
    study = results.study
    files = {
        "results.csv": spreadsheet(results.rows()),
        "report.json": json.format(json.encode(content).decode()),
        "protocol.json": json.format(json.encode(study.protocol).decode()),
        **renderings(content),
    }
    for split in study.splits:
        tests = {f"test_{test}": images for test, images in split.test_images.items()}
        fold = f"fold{split.fold}/" if split.fold else ""
        thinned = {
            f"train_{run.training_recipe.overlaps}": run.shown.train_images
            for run in study.runs
            if run.split is split and run.shown is not split
        }
        for name, images in ({"train": split.train_images} | thinned | tests).items():
            files[f"splits/{fold}{name}.txt"] = "".join(f"{image.name}\n" for image in images)
    return files


def _paper_and_page(results: Results, content: Report, fonts: Fonts, folder: Path) -> str:
    """Writes paper/ and charts/, and returns the page."""
    from harness.reporting.differences import differences
    from harness.reporting.galleries import Galleries
    from reports.page import page
    from reports.paper import Paper

    paper = Paper(folder, results.protocol.column_widths_mm, fonts)
    for table in content.tables:
        paper.add_table(table, [note for note in table.notes if note.startswith(UNIT_NOTES)])
    galleries, has_charts = Galleries(results), results.protocol.charts
    pictures = _draw(galleries, content.findings, paper) if has_charts else []
    paper.add_index()
    return page(content, pictures, differences(galleries) if has_charts else None)


def _draw(galleries: Galleries, findings: list[Finding], paper: Paper) -> list[PagePicture]:
    from harness.reporting.figures import study_figures

    study, provenance = galleries.study, galleries.results.provenance
    return [
        paper.add_figure(chart, provenance.flags(tests), provenance.labels(study.models, tests))
        for chart in study_figures(galleries, findings)
        for tests in [chart.tests or study.tests]
    ]


def _assumptions(study: Study) -> dict[str, dict[str, str]]:
    groups = {
        "The protocol": {key: text for key, text in study.protocol.assumptions.items() if text}
    }
    groups |= {model.entry.title: model.entry.assumptions for model in study.models}
    return {name: each for name, each in groups.items() if each}
