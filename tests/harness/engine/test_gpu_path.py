"""The CUDA branches, on a pretend GPU, so that they are tried on any machine."""

import json
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import pytest

from tests.detectors.trials import SMALLEST, STOCK, cases
from tests.harness.engine import gpu_trials, graph_trials


@pytest.fixture(scope="module")
def on_gpu():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        yield lambda trial, *arguments: process.submit(trial, *arguments).result()


@pytest.mark.parametrize("model", cases(SMALLEST, slow={*STOCK, "ssd"} - {"faster_rcnn"}))
def test_every_family_trains_and_detects_under_auto_precision(on_gpu, model):
    result = on_gpu(gpu_trials.step_and_detect, model)
    # An untrained deep network magnifies rounding, most of all where BatchNorm sees 2 x 2 maps.
    assert result["loss"] == pytest.approx(result["cpu_loss"], rel=0.3)
    assert result["ran_in_float16"] == (result["precision"] == "float16")
    assert result["detected"] == "cuda"


@pytest.mark.parametrize("precision", ["float32", "bfloat16", "float16"])
@pytest.mark.parametrize("optimizer", ["sgd", "adamw", "muon"])
def test_the_trainer_never_waits_for_the_gpu(on_gpu, optimizer, precision):
    assert on_gpu(gpu_trials.waits_in_steps, optimizer, precision) == 0


@pytest.mark.parametrize(
    ("optimizer", "precision"), [("sgd", "float32"), ("adamw", "bfloat16"), ("muon", "float16")]
)
def test_a_graph_follows_the_batches_and_the_schedule(on_gpu, optimizer, precision):
    trial = graph_trials.assert_follows_batches_and_schedule
    on_gpu(gpu_trials.pretending, trial, optimizer, precision)


def test_a_layer_that_counts_in_python_sees_every_step(on_gpu):
    assert on_gpu(gpu_trials.pretending, graph_trials.calls_of_a_counting_layer, 5) == 5


@pytest.mark.parametrize("model", cases(["tpnet", "yolov11n", "lpffnet"], slow=["lpffnet"]))
def test_a_models_whole_step_is_replayed_with_no_wait(on_gpu, model):
    assert on_gpu(gpu_trials.pretending, graph_trials.replays_with_unchanged_losses, model) == 2


def test_a_study_runs_and_records_its_arithmetic(on_gpu, tiny, home):
    settings = {"recipe.precision": "auto", "recipe.optimizer.kind": "muon"}
    assert on_gpu(gpu_trials.run_study, home, tiny, settings) == 0
    (record,) = (json.loads(path.read_text()) for path in home.glob("runs/training/*/record.json"))
    assert record["inputs"]["recipe"]["precision"] == "auto"
    arithmetic = [record["result"][key] for key in ("precision", "tf32", "deterministic", "device")]
    assert arithmetic == ["bfloat16", True, False, "Pretend GPU"]


@pytest.mark.parametrize("faulty", [False, True])
def test_doctor_holds_a_gpus_steps_to_the_cpus(on_gpu, home, faulty):
    check = on_gpu(gpu_trials.doctors_verdict, home, faulty)
    assert (check["passed"], "differ from the CPU's" in check["detail"]) == (not faulty, True)
