"""The papers' own numbers, as printed: accuracy in percent, FLOPs in G and parameters in M."""

import csv
from functools import cache
from pathlib import Path


@cache
def _rows() -> dict[tuple[str, str, str], dict[str, str]]:
    with (Path(__file__).parent / "published.csv").open(encoding="utf-8") as file:
        lines = list(csv.DictReader(file))
    keys = [(line.pop("table"), line.pop("dataset"), line.pop("row")) for line in lines]
    return {
        key: {m: v for m, v in line.items() if v} for key, line in zip(keys, lines, strict=True)
    }


def tables() -> set[str]:
    return {table for table, _, _ in _rows()}


def row(table: str, dataset: str, caption: str) -> dict[str, str]:
    return _rows().get((table, dataset, caption), {})
