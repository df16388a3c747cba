"""A benchmarking and reproducibility harness for ship detection in SAR images.

Each command is one of these functions, and its `--json` output is what the function returns.
"""

import importlib
from typing import Any

_MODULES = {
    "run": "harness.study.run",
    "plan": "harness.study.plan",
    "report": "harness.study.report",
    "status": "harness.study.status",
    "listing": "harness.study.inventory",
    "show": "harness.study.inventory",
    "cost": "harness.study.cost",
    "check": "harness.study.check",
    "compare": "harness.study.compare",
    "gate": "harness.study.gate",
    "predict": "harness.study.deploy.predict",
    "export": "harness.study.deploy.export",
    "bundle": "harness.study.evidence.bundle",
    "verify": "harness.study.evidence.verify",
    "clean": "harness.study.clean",
    "doctor": "harness.study.doctor",
    "score": "harness.scoring.files",
    "add_data": "harness.data.add",
    "check_data": "harness.data.add",
    "data_leakage": "harness.data.audit",
    "export_data": "harness.data.export",
    "InputError": "protocols.errors",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    """Loads a function when it is first used, so that each command pays only for its own."""
    if name not in _MODULES:
        raise AttributeError(f"module 'harness' has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name]), name)
