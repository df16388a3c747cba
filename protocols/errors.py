"""The one error that bad input raises, anywhere in the project."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Says what is wrong and where, then what to do next, a line each."""

    def __init__(self, problem: str, *next_steps: str) -> None:
        super().__init__("\n  ".join([problem, *next_steps]))


def unknown(kind: str, name: str, known: Iterable[str], where: str = "") -> InputError:
    choices = sorted(known)
    nearest = difflib.get_close_matches(name.lower(), choices, n=1)
    guess = f'Did you mean "{nearest[0]}"? ' if nearest else ""
    place = f" in {where}" if where else ""
    return InputError(
        f'unknown {kind} "{name}"{place}.', f"{guess}Choose from: {', '.join(choices) or 'none'}"
    )
