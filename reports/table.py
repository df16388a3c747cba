"""What a report holds. Every string is plain text, and each format escapes it."""

from collections.abc import Callable, Iterator
from typing import Any, Literal

from msgspec import Struct

View = Literal["main", "published", "conventions", "classes", "errors", "data"]
ClaimVerdict = Literal["holds", "does not hold", "inconclusive", "not tested"]
TICK = "✓"


def flagged(title: str, flags: list[str]) -> str:
    return f"{title} [{', '.join(flags)}]" if flags else title


class Table(Struct, frozen=True):
    title: str
    view: View
    flags: list[str]  # warnings such as SIMULATED DATA
    headings: list[str]
    sections: list[tuple[str, list[list[str]]]]  # a test's caption, and its rows of cells
    labels: dict[str, str]
    notes: list[str]
    best: list[tuple[int, int, int]] = []  # a section, a row and a column for each cell in bold
    # These name the table and its columns in a way that no rewording changes.
    id: str = ""
    columns: list[str] = []  # each heading's metric; empty for a column of text

    @property
    def flagged_title(self) -> str:
        return flagged(self.title, self.flags)

    @property
    def footnotes(self) -> list[str]:
        return [*(f"{name}: {label}." for name, label in self.labels.items()), *self.notes]

    def marked(
        self, escape: Callable[[str], Any], bold: Callable[[Any], Any]
    ) -> Iterator[tuple[Any, list[list[Any]]]]:
        """The sections in a format's own markup."""
        for section, (caption, rows) in enumerate(self.sections):
            cells = [[escape(text) for text in row] for row in rows]
            for _, row, column in (each for each in self.best if each[0] == section):
                cells[row][column] = bold(cells[row][column])
            yield escape(caption), cells


class Effect(Struct, frozen=True):
    """A row's lead in accuracy with its 95% interval, in points."""

    test: str
    gain: float
    low: float
    high: float
    published: float | None
    of_methods: bool  # whether the interval covers trainings, and not only test images


class Finding(Struct, frozen=True, omit_defaults=True):
    claim: str
    verdict: ClaimVerdict
    reason: str
    basis: str
    effect: Effect | None = None


class Report(Struct, frozen=True):
    title: str
    paper: str | None
    flags: list[str]
    labels: dict[str, str]
    findings: list[Finding]
    tables: list[Table]
    assumptions: dict[str, dict[str, str]]
    environment: dict[str, str]
