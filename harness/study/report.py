"""A study's report, from its stored records alone."""

from pathlib import Path
from typing import Any

from msgspec import json, to_builtins

from harness.store.environment import environment
from harness.store.files import whole
from harness.store.identity import digest
from harness.store.places import runs_folder
from harness.study.jobs import Jobs
from harness.study.results import Results
from harness.study.study import Study, open_study
from harness.study.tables import build_tables
from reports.markdown import markdown
from reports.page import page
from reports.spreadsheet import spreadsheet
from reports.table import Report


def report(protocol: str | Path, **settings: Any) -> dict[str, Any]:
    """Write the report of what is stored. It trains nothing, and needs no torch."""
    return write_report(Jobs(open_study(protocol, **settings)))


def write_report(jobs: Jobs) -> dict[str, Any]:
    """The folder is named by what it holds, so an unchanged report is not written again."""
    study, results = jobs.study, Results(jobs)
    content = Report(
        title=study.protocol.title,
        paper=study.source.paper,
        tables=build_tables(results),
        assumptions=_assumptions(study),
        environment=environment(),
    )
    lists = {"train": study.train_images} | {f"test_{k}": v for k, v in study.test_images.items()}
    files = {
        "results.csv": spreadsheet(results.rows()),
        "tables.md": markdown(content),
        "index.html": page(content),
        "protocol.json": json.format(json.encode(study.protocol).decode()),
        **{
            f"splits/{name}.txt": "".join(f"{image.name}\n" for image in images)
            for name, images in lists.items()
        },
    }
    folder = runs_folder() / "reports" / f"{study.source.name}-{digest(files)[:8]}"
    if not folder.exists():
        with whole(folder) as beside:
            (beside / "splits").mkdir(parents=True)
            for name, text in files.items():
                (beside / name).write_text(text, encoding="utf-8", newline="")
    return {"report": str(folder), "tables": to_builtins(content.tables)}


def _assumptions(study: Study) -> dict[str, dict[str, str]]:
    groups = {
        "The protocol": {key: text for key, text in study.protocol.assumptions.items() if text}
    }
    groups |= {model.entry.title: model.entry.assumptions for model in study.models}
    return {name: each for name, each in groups.items() if each}
