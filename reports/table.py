"""What a report holds. Every string is plain text, and each format escapes it."""

from msgspec import Struct


class Table(Struct, frozen=True):
    title: str
    flags: list[str]  # warnings such as SIMULATED DATA
    headings: list[str]
    sections: dict[str, list[list[str]]]  # rows of cells, under their test's caption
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
