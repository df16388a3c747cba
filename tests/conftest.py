import json
import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

import harness
from harness.cli.main import main
from tests import fakes

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

LONGEST_FILES = "test_slurm.py", "test_every_model.py", "test_gpu_path.py", "test_docs.py"
REAL_DATA = Path(os.environ.get("HARNESS_REAL_DATA", Path(__file__).parents[2] / "shared" / "data"))


def pytest_collection_modifyitems(items):
    """Starts the longest files first, so that no worker is left alone with one at the end."""
    items.sort(key=lambda item: item.path.name not in LONGEST_FILES)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HARNESS_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.chdir(tmp_path)
    return tmp_path / "home"


@pytest.fixture
def real_data():
    if not (REAL_DATA / "ssdd").is_dir():
        pytest.skip("needs real data: set HARNESS_REAL_DATA to a folder with ssdd/ and hrsid/")
    return REAL_DATA


@pytest.fixture
def cli(capsys):
    def call(*words):
        capsys.readouterr()
        status = main([str(word) for word in words])
        out, err = capsys.readouterr()
        parsed = json.loads(out) if "--json" in words else None
        return SimpleNamespace(status=status, out=out, err=err, json=parsed)

    return call


@pytest.fixture
def papers_data(tmp_path, monkeypatch):
    for name in ("sar_ship", "ssdd", "hrsid"):
        harness.add_data(name, fakes.voc(tmp_path / name, fakes.pictures(10)))


@pytest.fixture
def tiny(tmp_path, monkeypatch):
    """A protocol that trains in a second, on a registered data set called `toy`."""
    monkeypatch.setattr("harness.engine.inspection.timing.SECONDS_A_MODEL", 0)
    harness.add_data("toy", fakes.voc(tmp_path / "toy", fakes.pictures(20)))
    path = tmp_path / "tiny.yaml"
    path.write_text(fakes.TINY_PROTOCOL)
    return path
