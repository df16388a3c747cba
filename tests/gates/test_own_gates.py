"""The harness gates itself. After a change that is meant:  harness gate FILE record=true"""

import json
from pathlib import Path

import pytest

import harness
from detectors import catalog
from tests.detectors.trials import cases

HERE = Path(__file__).parent


@pytest.mark.parametrize("name", cases(["accuracy", "sizes"], slow=["accuracy"]))
def test_the_gate_passes(name):
    result = harness.gate(HERE / f"{name}.yaml")
    assert result["passed"], result["checks"]
    assert result["notes"] == []


def test_every_family_has_its_size_gated():
    assert set(catalog.families()) <= json.loads((HERE / "sizes.json").read_text())["models"].keys()
