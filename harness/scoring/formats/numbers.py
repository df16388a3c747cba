"""Numbers as spreadsheets write them, with a decimal point or a decimal comma."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from harness.scoring.formats.predictions import quoted

OTHER_MARK = {".": ",", ",": "."}
# Thousands set apart by each mark. Any decimals follow the other mark.
GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+(\{other}\d*)?")
    for mark, other in OTHER_MARK.items()
}
SPACED_THOUSANDS = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3}(?!\d))")


class NumberError(ValueError):
    """Says which cell cannot be read as a number, and why."""

    def __init__(self, column: int, row: int, problem: str, advice: str) -> None:
        super().__init__(problem)
        self.column, self.row, self.advice = column, row, advice


def parse_numbers(columns: Sequence[Sequence[Any]]) -> np.ndarray:
    """Returns the cells as (rows, columns).

    The cell "1,200" may be 1.2 or 1200. The table's other numbers show its decimal mark, and if
    they do not, the cell is refused.
    """
    try:
        return np.column_stack([np.fromiter(map(float, column), float) for column in columns])
    except ValueError, TypeError:
        texts = [[_tidy(cell) for cell in column] for column in columns]
    marks = {mark for column in texts for text in column if (mark := _certain_mark(text))}
    usual_mark = marks.pop() if len(marks) == 1 else None
    numbers = np.empty((len(texts[0]), len(texts)))
    for column, row in np.ndindex(numbers.shape[::-1]):
        text = texts[column][row]
        mark = _certain_mark(text) or usual_mark
        if mark is None and "," in text:
            problem = f"is {quoted(text)}, where the comma may mark decimals or thousands"
            raise NumberError(column, row, problem, "Write numbers as in 1200.5, with no comma.")
        mark = mark or "."
        if GROUPED[OTHER_MARK[mark]].fullmatch(text):
            text = text.replace(OTHER_MARK[mark], "")
        try:
            numbers[row, column] = float(text.replace(mark, "."))
        except ValueError:
            problem = f"is {quoted(columns[column][row])}, which is not a number"
            raise NumberError(column, row, problem if text else "is empty", "Correct it.") from None
    return numbers


def _tidy(cell: Any) -> str:
    return SPACED_THOUSANDS.sub("", str(cell).strip().replace("\N{MINUS SIGN}", "-"))


def _certain_mark(text: str) -> str | None:
    """Returns the decimal mark that a number must have been written with, if it shows one."""
    last = max(text.rfind(","), text.rfind("."))
    if last < 0:
        return None
    if not GROUPED[mark := text[last]].fullmatch(text):
        return mark
    return OTHER_MARK[mark] if text.count(mark) > 1 else None
