"""Libraries that only some commands need."""

import importlib.util

from protocols.errors import InputError


def require(purpose: str, *libraries: str) -> None:
    """Each is installed under the name that imports it."""
    if missing := [each for each in libraries if importlib.util.find_spec(each) is None]:
        raise InputError(
            f"{purpose} needs {' and '.join(missing)}, which this environment lacks.",
            f"pip install {' '.join(missing)}",
        )
