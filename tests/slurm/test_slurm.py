import shutil
import socket
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import harness
from tests.outcomes import accuracies, counts, results, weights

SCRIPT = Path(__file__).with_name("cluster.sh")
STUDY = {
    "seeds": [0, 1],
    "device": "cpu",
    "recipe.schedule.length": 100,
    "rows.plain": {"model": "tpnet", "set": {"expansion": 1, "rbh": False}},
}
SLURM = {"launcher": "slurm", "slurm.cpus_per_task": 1}

pytestmark = pytest.mark.skipif(
    not shutil.which("sbatch") or not Path("/usr/sbin/slurmctld").exists(),
    reason="needs Slurm: apt-get install slurm-wlm munge",
)


@pytest.fixture(scope="module")
def cluster():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)  # a socket's path is short
    with scratch as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("SLURM_CONF", f"{folder}/slurm.conf")
        patch.setenv("OMP_NUM_THREADS", "1")
        try:
            subprocess.run([SCRIPT, "start", folder, str(port)], check=True)
            yield
        finally:
            subprocess.run([SCRIPT, "stop", folder], check=False)


def running_jobs():
    listing = ["squeue", "--noheader", "--states=RUNNING", "--format=%i"]
    return subprocess.check_output(listing, text=True).split()


def test_a_study_survives_a_requeue_and_gives_the_local_runs_table(cluster, tiny, home):
    with ThreadPoolExecutor(1) as pool:
        launched = pool.submit(harness.run, tiny, **STUDY, **SLURM)
        while not (launched.done() or len(list(home.glob("runs/training/*/checkpoint.pt"))) == 2):
            time.sleep(0.05)
        subprocess.run(["scontrol", "requeue", running_jobs()[0]], check=True)
        through_slurm = launched.result()
    assert counts(through_slurm)[:3] == (4, 0, 0)
    logs = [each.read_text() for each in home.glob("runs/launches/*/*/*log.out")]
    assert sum("Resuming after step" in log for log in logs) == 1
    assert {row["status"] for row in results(through_slurm) if row["metric"] == "fps"} == {"done"}
    from_slurm = accuracies(through_slurm), weights(home)
    (home / "runs").rename(home / "slurm")
    local = harness.run(tiny, **STUDY, launcher="local", workers=2)
    assert (accuracies(local), weights(home)) == from_slurm


def test_a_request_that_slurm_refuses_is_named(cluster, tiny):
    with pytest.raises(harness.InputError, match=r"(?s)Slurm refused.*slurm.partition=absent"):
        harness.run(tiny, device="cpu", **SLURM, **{"slurm.partition": "absent"})
