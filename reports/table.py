"""What a report holds. Every string is plain text, and each format escapes it."""

from typing import Literal

from msgspec import Struct

View = Literal["main", "published", "conventions"]


class Table(Struct, frozen=True):
    title: str
    view: View
    flags: list[str]  # warnings such as SIMULATED DATA
    headings: list[str]
    sections: list[tuple[str, list[list[str]]]]  # a test's caption, and its rows of cells
    labels: dict[str, str]
    notes: list[str]

    @property
    def flagged_title(self) -> str:
        return f"{self.title} [{', '.join(self.flags)}]" if self.flags else self.title

    @property
    def footnotes(self) -> list[str]:
        return [*(f"{name}: {label}." for name, label in self.labels.items()), *self.notes]


class Report(Struct, frozen=True):
    title: str
    paper: str | None
    tables: list[Table]
    assumptions: dict[str, dict[str, str]]
    environment: dict[str, str]
