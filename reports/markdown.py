"""Tables as Markdown."""

import re
from collections.abc import Iterable

from reports.table import Report, Table


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&$~#]", r"\\\g<0>", " ".join(text.split()))


def markdown_row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(map(markdown_text, cells))} |"


def _table(table: Table) -> str:
    lines = [
        f"## {markdown_text(table.flagged_title)}",
        "",
        markdown_row(["Test", *table.headings]),
    ]
    lines.append("|:--|:--|" + "--:|" * (len(table.headings) - 1))
    for caption, rows in table.sections:
        lines += [markdown_row(["" if at else caption, *row]) for at, row in enumerate(rows)]
    return "\n".join([*lines, "", *(f"- {markdown_text(note)}" for note in table.footnotes), ""])


def markdown(report: Report) -> str:
    return "\n".join([f"# {markdown_text(report.title)}\n", *map(_table, report.tables)])
