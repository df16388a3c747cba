import errno
import json
import multiprocessing
import os
import pkgutil
import random
import signal
import threading
import time
from collections import Counter
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import harness
from harness import timing_lock
from harness.engine.network import Network
from tests.outcomes import accuracies, counts, weights

# What is called in each phase, how many calls may pass first, and the longest wait after that.
PHASES = {
    "training": ("harness.engine.training.trainer:Trainer._backward", range(2, 9), 0.03),
    "saving": ("torch:save", range(2), 0.015),
    "predicting": ("harness.engine.predict:detect", range(1), 0.005),
    "reporting": ("reports.page:page", range(1), 0.003),
}


def child(protocol, settings, environment, kill=None):
    os.environ.update(environment)
    torch.set_num_threads(1)
    pkgutil.resolve_name("harness.engine.inspection.timing").SECONDS_A_MODEL = 0
    if kill:
        target, calls, delay = kill
        owner, name = target.replace(":", ".").rsplit(".", 1)
        real, passed = getattr(pkgutil.resolve_name(owner), name), iter(range(10**6))

        def doomed(*args, **kwargs):
            if last := next(passed) == calls:
                threading.Timer(delay, os.kill, [os.getpid(), signal.SIGKILL]).start()
            result = real(*args, **kwargs)
            time.sleep(last * 5)
            return result

        setattr(pkgutil.resolve_name(owner), name, doomed)
    outcome = harness.run(protocol, **settings)
    Path(protocol).with_name(f"{os.getpid()}.json").write_text(json.dumps(outcome))


def start(protocol, settings, home, kill=None):
    """A process of its own, forked from one that has imported torch."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["harness.pipeline.worker", "torch._dynamo"])
    environment = {"HARNESS_HOME": str(home), "CUDA_VISIBLE_DEVICES": ""}
    process = context.Process(target=child, args=(protocol, settings, environment, kill))
    process.start()
    return process


def outcome_of(process):
    process.join()
    return json.loads(Path(f"{process.pid}.json").read_text())


@pytest.mark.parametrize(
    ("seeds", "steps", "kills"),
    [([0], 20, [2, 2, 1, 1]), pytest.param([0, 1], 40, [8, 6, 3, 3], marks=pytest.mark.slow)],
)
def test_kills_change_no_bit_of_the_weights_or_the_tables(tiny, home, seeds, steps, kills):
    """`kills` has a count for each of the phases."""
    settings = {"seeds": seeds, "recipe.schedule.length": steps}
    training, saving, predicting, reporting = ([p] * n for p, n in zip(PHASES, kills, strict=True))
    unbroken, expected = accuracies(outcome_of(start(tiny, settings, home))), weights(home)
    (home / "runs").rename(home / "unbroken")
    rng, early = random.Random(0), training + saving
    rng.shuffle(early)
    for phase in early + predicting + reporting:
        target, calls, delay = PHASES[phase]
        process = start(tiny, settings, home, (target, rng.choice(calls), rng.uniform(0, delay)))
        process.join()
        assert process.exitcode == -signal.SIGKILL, phase
    assert accuracies(outcome_of(start(tiny, settings, home))) == unbroken
    assert weights(home) == expected


def test_two_runs_on_one_store_do_each_training_once(tiny, home):
    settings = {"seeds": [0, 1, 2, 3], "recipe.schedule.length": 10}
    first, second = map(outcome_of, [start(tiny, settings, home) for _ in range(2)])
    assert first["steps"] + second["steps"] == 4 * 10
    assert min(first["trained"], second["trained"]) >= 1
    assert accuracies(first) == accuracies(second)


def test_a_full_disk_stops_the_study_and_loses_nothing(tiny, cli, monkeypatch):
    saves, real = Counter(), os.fsync

    def fsync(descriptor):
        saves["large"] += os.fstat(descriptor).st_size > 10**6
        if saves["large"] == 4:
            raise OSError(errno.ENOSPC, "No space left on device")
        real(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        call = cli("run", tiny, "recipe.schedule.length=20")
    assert (call.status, "the disk is full" in call.err) == (2, True)
    assert cli("run", tiny, "recipe.schedule.length=20", "--json").json["steps"] == 20 - 3 * 2


def test_a_batch_that_does_not_fit_is_cut_and_labelled(tiny, monkeypatch):
    sizes, real = [], Network.losses

    def losses(self, images, boxes):
        if len(images) > 4:
            raise torch.OutOfMemoryError
        sizes.append(len(images))
        return real(self, images, boxes)

    monkeypatch.setattr(Network, "losses", losses)
    table = harness.run(tiny, **{"recipe.batch": 12})["tables"][0]
    assert sizes[-12:] == [3] * 12
    assert table["flags"] == ["MICRO-BATCHES"]
    assert "each batch cut into 4" in table["labels"]["Models"]


def test_a_model_that_can_never_fit_fails_alone(tiny, cli, monkeypatch):
    monkeypatch.setattr("harness.engine.training.memory.memory_bytes", lambda: 10**6)
    call = cli("run", tiny, "models=small,cfar", "--json")
    assert (call.status, counts(call.json)[:3]) == (1, (1, 0, 1))
    (failed,) = (run for run in harness.status()["runs"] if run["state"] == "failed")
    assert "do not fit in the memory" in failed["cause"]
    assert "MemoryError" in Path(failed["log"]).read_text()


def test_a_launched_process_that_dies_is_recorded_and_the_others_go_on(tiny, cli):
    Path("fatal.py").write_text(
        "import os, torch\nfrom mmdet.registry import MODELS\n"
        "@MODELS.register_module()\nclass Fatal(torch.nn.Identity):\n"
        "    def forward(self, x):\n"
        "        return os.kill(os.getpid(), 9) if self.training else x\n"
    )
    Path("fatal.yaml").write_text(
        "extends: yolov8n\nimports: [fatal.py]\ninsert: {C5: {type: Fatal}}"
    )
    call = cli("run", tiny, "models=fatal.yaml,small", "launcher=local", "workers=2", "--json")
    assert (call.status, counts(call.json)) == (1, (1, 0, 1, 3))
    assert any("killed by signal 9" in note for note in call.json["tables"][0]["notes"])


def test_status_shows_what_is_left_and_clean_deletes_only_what_is_named(
    tiny, home, cli, monkeypatch
):
    harness.run(tiny)
    (torn := next(home.glob("runs/training/*")) / ".0123abcd-weights.pt").write_bytes(bytes(1000))
    monkeypatch.setattr("harness.engine.training.loop.save", Mock(side_effect=KeyboardInterrupt))
    assert cli("run", tiny, "seeds=0,1,2").status == 130
    assert "1 done, 0 running, 1 interrupted, 0 failed, 1 left" in cli("status").out
    found = {each["kind"]: each for each in harness.clean()["kinds"]}
    assert (found["leftovers"]["bytes"], len(found["unfinished"]["paths"])) == (1000, 2)
    assert torn.exists()
    assert cli("clean", "delete=leftovers", "--json").json["freed_bytes"] == 1000
    assert (torn.exists(), len(harness.status()["runs"])) == (False, 3)
    harness.clean(delete=["unfinished", "other_code", "old_reports", "logs"])
    assert counts(harness.run(tiny)) == (0, 1, 0, 0)


def test_tensorboard_gets_the_stored_curves(tiny, home):
    harness.run(tiny, tensorboard=True, **{"recipe.schedule.length": 20})
    (folder,), (curves,) = home.glob("runs/tensorboard/*"), home.glob("runs/*/*/curves.json")
    shown = [(e.step, e.value) for e in EventAccumulator(str(folder)).Reload().Scalars("loss_box")]
    assert shown == [(e["step"], e["loss_box"]) for e in json.loads(curves.read_text())["losses"]]


def count_steps(home, steps, stop):
    os.environ["HARNESS_HOME"] = str(home)
    with timing_lock.pausable():
        while not stop.is_set():
            steps.value += 1
            timing_lock.pause_if_requested()


def test_another_process_stands_still_during_a_timing(home):
    context = multiprocessing.get_context("forkserver")
    steps, stop = context.Value("q", 0), context.Event()
    process = context.Process(target=count_steps, args=(home, steps, stop))
    process.start()
    while not steps.value:
        time.sleep(0.01)
    with timing_lock.exclusive():
        before = steps.value
        time.sleep(0.3)
        during = steps.value - before
    stop.set()
    process.join()
    assert (during, process.exitcode) == (0, 0)


@pytest.mark.parametrize("setting", ["workers=2", "slurm.time=5", "launcher=cloud"])
def test_a_launchers_setting_is_never_passed_over(tiny, cli, setting):
    assert cli("run", tiny, setting).status == 2
