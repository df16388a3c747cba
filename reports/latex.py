"""A table as LaTeX, for a paper that loads booktabs, amssymb and graphicx."""

from reports.table import TICK, Table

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
    columns = len(table.headings)
    lines = [rf"\begin{{tabular}}{{l{'r' * (columns - 1)}}}", r"\toprule"]
    lines.append(" & ".join(map(_text, table.headings)) + r" \\")
    for caption, rows in table.marked(_text, lambda text: rf"\textbf{{{text}}}"):
        lines.append(r"\midrule")
        lines += [rf"\multicolumn{{{columns}}}{{l}}{{\emph{{{caption}}}}} \\"] * bool(caption)
        lines += [" & ".join(row) + r" \\" for row in rows]
    body = "\n".join([*lines, r"\bottomrule", r"\end{tabular}"])
    notes = " ".join(map(_text, table.footnotes))
    return rf"""% Needs \usepackage{{booktabs,amssymb,graphicx}}
\begin{{table}}[tbp]
\centering\small
\caption{{{_text(table.flagged_title)}}}
\resizebox{{\ifdim\width>\linewidth\linewidth\else\width\fi}}{{!}}{{%
{body}}}
\par\smallskip
\parbox{{\linewidth}}{{\scriptsize {notes}}}
\end{{table}}
"""
