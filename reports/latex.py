"""A table as LaTeX, for a paper that loads booktabs, amssymb and graphicx."""

import re

from reports.table import TICK, Table

PAGE_LINES = 36
ESCAPES = str.maketrans(
    {
        **{char: rf"\{char}" for char in "&%$#_{}"},
        **{char: f"${char}$" for char in "<>|"},
        **{char: f"{{{char}}}" for char in "[]*"},  # after \\ they would be its arguments
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "±": r"$\pm$",
        TICK: r"\checkmark{}",
    }
)


def _text(text: str) -> str:
    return r"\quad " * text.startswith(" ") + " ".join(text.split()).translate(ESCAPES)


def latex(table: Table) -> str:
    """A table too long for a page goes on in further floats, each with its labels."""
    columns, pages = len(table.headings), [list[str]()]
    for caption, rows in table.marked(_text, lambda text: rf"\textbf{{{text}}}"):
        heading = [rf"\multicolumn{{{columns}}}{{l}}{{\emph{{{caption}}}}} \\"] * bool(caption)
        for start in range(0, len(rows), PAGE_LINES):
            lines = [" & ".join(row) + r" \\" for row in rows[start : start + PAGE_LINES]]
            if pages[-1] and len(pages[-1]) + len(lines) > PAGE_LINES:
                pages.append([])
            pages[-1] += [r"\midrule", *heading, *lines]
    title = _text(re.sub(r"^Table \d+\. ", "", table.flagged_title))  # LaTeX numbers it
    floats = (
        _float(table, title + " (continued)" * bool(at), page) for at, page in enumerate(pages)
    )
    return "\n".join([r"% Needs \usepackage{booktabs,amssymb,graphicx}", *floats])


def _float(table: Table, caption: str, lines: list[str]) -> str:
    body = "\n".join(lines)
    return rf"""\begin{{table}}[tbp]
\centering\small
\caption{{{caption}}}
\resizebox{{\ifdim\width>\linewidth\linewidth\else\width\fi}}{{!}}{{%
\begin{{tabular}}{{l{"r" * (len(table.headings) - 1)}}}
\toprule
{" & ".join(map(_text, table.headings))} \\
{body}
\bottomrule
\end{{tabular}}}}
\par\smallskip
\parbox{{\linewidth}}{{\scriptsize {" ".join(map(_text, table.footnotes))}}}
\end{{table}}
"""
