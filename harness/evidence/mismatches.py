"""Names what differs between a bundle's files and those that its evidence gives.

Numbers, flags and verdicts are matched by ids that no release rewords. A later release may add a
metric, a column, a table or a flag, and an earlier bundle still passes.
"""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import zip_longest
from pathlib import Path

from msgspec.structs import replace

from harness.evidence.manifest import Manifest
from reports.table import Report, Table

TOLERANCE = 1e-9  # sums are rounded differently from one machine to another
KEY = ("model", "dataset", "seed", "fold", "metric")
FIGURE = re.compile(r"\d[\d,]*(?:\.\d+)?")
DECIMAL = re.compile(r"[+-]?\d+\.\d+")

# Release 0.2.0 gave its tables no ids, and did not list the flags that it knew.
FLAGS_OF_0_2 = [
    "SIMULATED DATA",
    "NO DATA",
    "PARTIAL DATA",
    "SMOKE TEST",
    "SHORTENED SCHEDULE",
    "CHANGED PROTOCOL",
    "OTHER CODE",
    "MICRO-BATCHES",
]
COLUMNS_OF_0_2 = {
    "AP50": "ap50", "AP75": "ap75", "AP": "ap", "APs": "ap_small", "APm": "ap_medium",
    "APl": "ap_large", "AP leaked": "ap_leaked", "AP unseen": "ap_unseen",
    "AP inshore": "ap_inshore", "AP offshore": "ap_offshore", "P": "precision", "R": "recall",
    "F1": "f1", "Missed": "missed", "Background": "background", "Poor box": "poor_box",
    "Duplicate": "duplicate", "Missed costs": "missed_cost", "Background costs": "background_cost",
    "Poor box costs": "poor_box_cost", "Duplicate costs": "duplicate_cost", "Params (M)": "params",
    "Params* (M)": "params_fused", "Params in training (M)": "params_train", "MACs (G)": "macs",
    "FLOPs (G)": "macs_paddle", "Latency (ms)": "latency_ms", "FPS": "fps", "Images": "images",
    "Ships": "ships",
}  # fmt: skip


class Comparison:
    def __init__(self, described: Manifest) -> None:
        self.known_flags = set(described.known_flags or ()) | set(FLAGS_OF_0_2)

    def in_results(self, stated: str, derived: str) -> Iterator[str]:
        """A metric that the bundle's release did not know is passed over."""
        theirs, ours = (list(csv.DictReader(io.StringIO(text))) for text in (stated, derived))
        metrics = {row["metric"] for row in theirs}
        expected = {_key(row): row for row in ours if row["metric"] in metrics}
        for row in theirs:
            where = f"results.csv, {_where(row)}"
            if (own := expected.pop(_key(row), None)) is None:
                yield f"{where}: the evidence gives no such row"
                continue
            for column in "value", "status":
                if not _same(row[column], own[column]):
                    yield f"{where}: {column} {_says(row[column], own[column])}"
            yield from self._in_flags(where, row["flags"].split(", "), own["flags"].split(", "))
        yield from (f"results.csv, {_where(row)}: the row is missing" for row in expected.values())

    def in_report(self, stated: Report, derived: Report) -> Iterator[str]:
        yield from self._in_flags("report.json", stated.flags, derived.flags)
        theirs, ours = (
            [(f.claim, f.verdict, DECIMAL.findall(f.reason)) for f in report.findings]
            for report in (stated, derived)
        )
        yield from (f"report.json, findings: {_says(*pair)}" for pair in _pairs(theirs, ours))
        for finding, own_finding in zip(stated.findings, derived.findings, strict=False):
            if finding.effect not in (None, own_finding.effect):  # 0.4.0 and earlier gave none
                yield f'report.json, "{finding.claim}": {_says(finding.effect, own_finding.effect)}'
        tables = {table.id: table for table in derived.tables}
        for table in _with_ids(stated.tables):
            if (own := tables.pop(table.id, None)) is None:
                yield f'report.json, "{table.title}": the evidence gives no such table'
            else:
                yield from self._in_table(table, own)
        declared = (table for table in tables.values() if table.view in ("main", "classes"))
        yield from (f'report.json, "{table.title}": the table is missing' for table in declared)

    def _in_flags(self, where: str, stated: Iterable[str], derived: Iterable[str]) -> Iterator[str]:
        theirs, ours = (sorted(self.known_flags.intersection(f)) for f in (stated, derived))
        if theirs != ours:
            yield f"{where}, flags: {_says(theirs, ours)}"

    def _in_table(self, stated: Table, derived: Table) -> Iterator[str]:
        where = f'report.json, "{stated.title}"'
        yield from self._in_flags(where, stated.flags, derived.flags)
        theirs, ours = (
            [(caption, row) for caption, rows in table.sections for row in rows]
            for table in (stated, derived)
        )
        if len(theirs) != len(ours):
            yield f"{where}, the number of rows: {_says(len(theirs), len(ours))}"
            return
        meanings = dict(zip(derived.headings, derived.columns, strict=True))
        columns = list(zip(stated.headings, stated.columns, strict=True))
        for at, (heading, column) in enumerate(columns):
            if meanings.get(heading, column) not in (column, "") and stated.view != "data":
                yield f"{where}: the column of {column or 'text'} is headed {heading}"
            elif column and column not in derived.columns:
                yield f"{where}, {heading}: the evidence gives no such column"
            elif column:
                for (caption, row), (_, own_row) in zip(theirs, ours, strict=True):
                    cell, own = row[at], own_row[derived.columns.index(column)]
                    if _figures(cell) != _figures(own):
                        place = f"{caption}, row {row[0].strip()}, {heading}"
                        yield f"{where}, {place}: {_says(cell, own)}"
        names = {row[0] for _, row in ours}
        for (caption, row), (_, own_row) in zip(theirs, ours, strict=True):
            if row[0] != own_row[0] and (row[0] in names or stated.view == "main"):
                yield f"{where}, {caption}, a row's name: {_says(row[0], own_row[0])}"


def _with_ids(tables: list[Table]) -> Iterator[Table]:
    number = 0
    for table in tables:
        number += table.view == "main"
        if not table.id:
            name = table.view if table.view in ("errors", "data") else f"{table.view}_{number}"
            columns = [COLUMNS_OF_0_2.get(heading, "") for heading in table.headings]
            table = replace(table, id=name, columns=columns)
        yield table


def in_wording(stated: Report, derived: Report) -> Iterator[str]:
    """A bundle of this very release must also match in every title, heading and label."""
    for part in "title", "paper", "labels", "findings":
        for pair in _pairs(getattr(stated, part), getattr(derived, part)):
            yield f"report.json, {part}: {_says(*pair)}"
    for titles in _pairs(*([table.title for table in each.tables] for each in (stated, derived))):
        yield f"report.json, a table's title: {_says(*titles)}"
    for theirs, ours in zip(stated.tables, derived.tables, strict=False):
        for part in "headings", "labels", "best":
            for pair in _pairs(getattr(theirs, part), getattr(ours, part)):
                yield f'report.json, "{ours.title}", {part}: {_says(*pair)}'
        for (stated_caption, _), (caption, _) in zip(theirs.sections, ours.sections, strict=False):
            if stated_caption != caption:
                yield f'report.json, "{ours.title}", a test: {_says(stated_caption, caption)}'


def in_renderings(stated: Report, folder: Path) -> Iterator[str]:
    """Another release's Markdown, LaTeX and CSV must show each table's flags and figures."""
    for number, table in enumerate(stated.tables, start=1):
        for path in (folder / "tables.md", *sorted(folder.glob(f"tables/{number:02}_*"))):
            name, text = path.relative_to(folder).as_posix(), path.read_text(encoding="utf-8")
            yield from (
                f"{name}: the flag {flag} is missing" for flag in table.flags if flag not in text
            )
            lines = (" ".join(["", *DECIMAL.findall(line), ""]) for line in text.splitlines())
            for row in (row for _, rows in table.sections for row in rows):
                figures = " ".join(["", *DECIMAL.findall(" ".join(row[1:])), ""])
                if not any(figures in line for line in lines):
                    yield f'{name}: row {row[0].strip()} of "{table.title}" has other figures'
                    break


def in_text(name: str, stated: str, derived: str) -> Iterator[str]:
    """Yields the first line that differs."""
    lines = zip_longest(stated.splitlines(), derived.splitlines())
    for number, (theirs, ours) in enumerate(lines, start=1):
        if theirs != ours:
            yield f"{name}, line {number}: {_says(theirs and theirs[:200], ours and ours[:200])}"
            return


def _key(row: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(row.get(key) or "" for key in KEY)


def _where(row: Mapping[str, str]) -> str:
    return ", ".join(f"{key} {row[key]}" for key in KEY if row.get(key))


def _figures(cell: str) -> tuple[bool, list[str]]:
    return cell.startswith("-"), FIGURE.findall(cell)


def _same(stated: str | None, derived: str) -> bool:
    try:
        return math.isclose(float(str(stated)), float(derived), rel_tol=0, abs_tol=TOLERANCE)
    except ValueError:
        return stated == derived


def _says(stated: object, derived: object) -> str:
    return f"says {stated!r}, and the evidence gives {derived!r}"


def _pairs(stated: object, derived: object) -> list[tuple[object, object]]:
    """Returns the entries that differ."""
    if isinstance(stated, dict) and isinstance(derived, dict):
        stated, derived = list(stated.items()), list(derived.items())
    if not (isinstance(stated, list) and isinstance(derived, list)):
        stated, derived = [stated], [derived]
    return [(theirs, ours) for theirs, ours in zip_longest(stated, derived) if theirs != ours]
