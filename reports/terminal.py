"""Tables as plain text. They are never folded to the window, which would cut numbers."""

from collections.abc import Sequence

from reports.table import Table


def aligned(rows: Sequence[Sequence[str]], text_columns: int = 1) -> list[str]:
    """Lines of columns: the first `text_columns` to the left, and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell.ljust(width) if at < text_columns else cell.rjust(width)
            for at, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    ]


def terminal(tables: Sequence[Table]) -> str:
    """A footnote that every table has stands once, at the end. Flags stand on each."""
    shared = [
        note
        for first in tables[:1]
        for note in first.footnotes
        if all(note in t.footnotes for t in tables)
    ]
    lines = []
    for table in tables:
        every_row = [row for _, rows in table.sections for row in rows]
        heading, *body = aligned([table.headings, *every_row])
        lines += [table.flagged_title, "=" * len(heading), heading]
        for caption, rows in table.sections:
            lines += [f"-- {caption} ".ljust(len(heading), "-"), *body[: len(rows)]]
            body = body[len(rows) :]
        lines += ["=" * len(heading), *(n for n in table.footnotes if n not in shared), ""]
    return "\n".join([*lines, *shared])
