"""Tables as CSV."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from typing import Any

from reports.table import Table

FORMULA = re.compile(r"(?![+-][\d.]+$)\s*[=+\-@]")


def _cell(value: Any) -> Any:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe stands first."""
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value


def spreadsheet(rows: Sequence[Mapping[str, Any]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([map(_cell, rows[0]), *(map(_cell, row.values()) for row in rows)])
    return text.getvalue()


def table_rows(table: Table) -> list[dict[str, str]]:
    """The labels stand on every row, so that no copied row goes without them."""
    labels = {"Flags": ", ".join(table.flags), **table.labels}
    return [
        {"Test": caption, **dict(zip(table.headings, row, strict=True)), **labels}
        for caption, rows in table.sections
        for row in rows
    ]
