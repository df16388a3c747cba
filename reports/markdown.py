"""A report's verdicts and tables as Markdown."""

import re
from collections.abc import Iterable

from reports.table import Report, Table, flagged


def markdown_text(text: str) -> str:
    indent = "&emsp;" * text.startswith(" ")
    return indent + re.sub(r"[\\`*_\[\]<>|&$~#]", r"\\\g<0>", " ".join(text.split()))


def markdown_row(cells: Iterable[str]) -> str:
    return _joined(map(markdown_text, cells))


def _joined(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _table(table: Table) -> str:
    lines = [f"## {markdown_text(table.flagged_title)}", "", markdown_row(["", *table.headings])]
    lines.append("|:--|:--|" + "--:|" * (len(table.headings) - 1))
    for caption, rows in table.marked(markdown_text, "**{}**".format):
        lines += [_joined(["" if at else caption, *row]) for at, row in enumerate(rows)]
    return "\n".join([*lines, "", *(f"- {markdown_text(note)}" for note in table.footnotes), ""])


def markdown(report: Report) -> str:
    lines = [f"# {markdown_text(flagged(report.title, report.flags))}", ""]
    if report.findings:
        lines += ["| Claim | Verdict | Reason | Basis |", "|:--|:--|:--|:--|"]
        lines += [markdown_row([f.claim, f.verdict, f.reason, f.basis]) for f in report.findings]
    return "\n".join([*lines, "", *map(_table, report.tables)])
