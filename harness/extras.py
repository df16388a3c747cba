"""Libraries that only some commands need."""

import importlib.util
import sys

from protocols.errors import InputError


def require(purpose: str, *libraries: str) -> None:
    """Each is installed under the name that imports it."""
    if missing := [each for each in libraries if importlib.util.find_spec(each) is None]:
        may_lack_build = "onnxruntime" in missing and sys.version_info >= (3, 15)
        raise InputError(
            f"{purpose} needs {' and '.join(missing)}, which this environment lacks.",
            f"pip install {' '.join(missing)}",
            *["If pip finds no onnxruntime for this Python, use Python 3.14."] * may_lack_build,
        )
