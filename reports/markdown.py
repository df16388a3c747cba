"""Tables as Markdown."""

import re
from collections.abc import Iterable

from reports.table import Report, Table


def _text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&$~#]", r"\\\g<0>", " ".join(text.split()))


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(map(_text, cells))} |"


def _table(table: Table) -> str:
    lines = [f"## {_text(table.flagged_title)}", "", _row(["Test", *table.headings])]
    lines.append("|:--|:--|" + "--:|" * (len(table.headings) - 1))
    for caption, rows in table.sections:
        lines += [_row(["" if at else caption, *row]) for at, row in enumerate(rows)]
    return "\n".join([*lines, "", *(f"- {_text(note)}" for note in table.footnotes), ""])


def markdown(report: Report) -> str:
    return "\n".join([f"# {_text(report.title)}\n", *map(_table, report.tables)])
