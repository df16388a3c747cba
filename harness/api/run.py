"""Does what a study is missing, here or through a launcher, then reports."""

from typing import Any, Literal

from harness.extras import require
from harness.pipeline.jobs import Jobs
from harness.pipeline.runner import Runner
from harness.reporting.figures import asked_figures
from harness.reporting.report import write_report
from harness.store.records import Store
from harness.study.options import RunOptions
from harness.study.study import open_study
from protocols.errors import InputError
from protocols.load import ProtocolArgument
from protocols.recipe import Count
from protocols.trees import nest
from protocols.typed import typed

Launcher = Literal["inline", "local", "slurm"]


def run(
    protocol: ProtocolArgument,
    *,
    launcher: Launcher = "inline",
    workers: Count | None = None,
    tensorboard: bool = False,
    compile: bool = False,
    deterministic: bool = False,
    tf32: bool = True,
    cuda_graph: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """Train, test and measure what is not stored yet, then write the report.

    launcher: inline works in this process; local starts a process on each GPU; slurm submits jobs
    workers: how many processes launcher=local runs at once; without it, one for each GPU
    slurm.partition, slurm.time, slurm.mem...: what launcher=slurm asks of sbatch
    tensorboard: true also writes the curves under runs/tensorboard
    compile: true sends the network and its loss through torch.compile, which is meant for a GPU
    deterministic: true uses only repeatable kernels on a GPU, so that resuming is exact there too
    tf32: false makes float32 training on a GPU use true float32
    cuda_graph: true replays each step on a GPU as a CUDA graph, with no Python in between
    """
    asked = {key: settings.pop(key) for key in list(settings) if key.partition(".")[0] == "slurm"}
    slurm = typed(nest(asked).get("slurm", {}), dict[str, Any], "slurm")
    launcher = typed(launcher, Launcher, "launcher")
    for key, given, needs in ("workers", workers, "local"), ("slurm", slurm, "slurm"):
        if given and launcher != needs:
            raise InputError(f"{key} is a setting of another launcher.", f"Add:  launcher={needs}")
    if tensorboard:
        require("tensorboard=true", "tensorboard")
    if launcher == "slurm" and settings.get("device", "auto") == "auto":
        settings["device"] = "cuda"  # whatever the machine that submits has
    jobs = Jobs(open_study(protocol, **settings), Store())
    asked_figures(jobs.study)  # a wrong name in `figures` is refused before any training
    runner = Runner(jobs, RunOptions(tensorboard, compile, deterministic, tf32, cuda_graph))
    if launcher == "inline":
        runner.prepare()
        runner.do_runs(jobs.study.runs)
        runner.time()
    else:
        from harness.pipeline.launch.local import Local
        from harness.pipeline.launch.slurm import Slurm
        from harness.pipeline.launch.spread import spread

        device = jobs.study.device
        spread(runner, Local(device, workers) if launcher == "local" else Slurm(device, slurm))
    stored = {job.id for job in jobs.trainings() if job.state() == "done"}
    return {
        **write_report(jobs),
        "trained": len(runner.trained),
        "reused": len(stored - runner.trained),
        "failed": len(runner.failed),
        "steps": runner.steps,
    }
