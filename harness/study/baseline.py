"""What a gate measures of a model. Stored, it is a baseline: small enough to commit."""

from pathlib import Path
from typing import Any

from msgspec import Struct

from harness.scoring.metrics import measure
from harness.scoring.resampling import draw
from harness.scoring.verdict import Sample, sample_of
from harness.store.files import Versioned
from harness.store.identity import digest
from harness.study.cost import stored_size
from harness.study.jobs import Jobs
from harness.study.models import Model, is_file, resolve_model
from harness.study.results import outcome
from harness.study.run import Runner
from harness.study.sides import judged_test, model_side
from harness.study.study import open_study
from protocols import load
from protocols.errors import InputError
from protocols.gate import Gate
from protocols.schema import Row
from protocols.trees import flatten

DIGITS = 5


class Measured(Struct, frozen=True):
    size: dict[str, int]
    scores: dict[str, Sample] = {}
    conditions: dict[str, Any] = {}
    config: dict[str, Any] | None = None  # to time it again, if that needs none of a user's code
    failure: str | None = None


class Baseline(Versioned, frozen=True):
    models: dict[str, Measured]
    tested_on: dict[str, Any]  # what a candidate must share for its numbers to be comparable
    units: int = 0
    flags: list[str] = []


def measure_models(gate: Gate, folder: Path) -> tuple[Baseline, list[Model]]:
    """Trains and tests whatever is not stored yet. Files are looked for in `folder`."""
    names = [str(folder / name) if is_file(name) else name for name in gate.models]
    if not gate.max_drop:
        models = [resolve_model(Path(n).stem if is_file(n) else n, Row(n)) for n in names]
        sizes = {model.name: _costs(model, gate) for model in models}
        return Baseline(
            {name: Measured(**each) for name, each in sizes.items()}, {"size": gate.size}
        ), models
    if gate.protocol is None:
        raise InputError("the gate limits accuracy, and names no protocol.", "Add:  protocol: NAME")
    protocol = gate.protocol if gate.protocol in load.names() else folder / gate.protocol
    jobs = Jobs(open_study(protocol, **{**flatten(gate.settings), "models": names}))
    Runner(jobs).run(timing=False)
    test, scoring = judged_test(jobs, gate.test), jobs.protocol.scoring
    images = jobs.study.test_images[test]
    weights, units = draw(images)
    measured, flags = {}, []
    for model in jobs.study.models:
        chains = [
            outcome(jobs.training(model, s), jobs.prediction(model, s, test))
            for s in jobs.protocol.seeds
        ]
        if failed := [each.values["cause"] for each in chains if each.status == "failed"]:
            measured[model.name] = Measured(**_costs(model, gate), failure=failed[0])
            continue
        side, scores = model_side(jobs, model, test), {}
        for metric, limit in gate.max_drop.items():
            seeds, resamples = [getattr(measure(*run), metric) or 0.0 for run in side.runs], []
            if limit == "verdict":
                resamples = sample_of(side.runs, weights, metric).resamples
            scores[str(metric)] = Sample(
                seeds, [each and round(each, DIGITS) for each in resamples]
            )
        measured[model.name] = Measured(
            **_costs(model, gate), scores=scores, conditions=side.conditions
        )
        flags = side.flags
    tested_on = {
        "size": gate.size,
        "labels": digest([(image.name, [s.box_xywh for s in image.ships]) for image in images]),
        "convention": scoring.convention,
        "area": scoring.area,
        "seeds": jobs.protocol.seeds,
    }
    return Baseline(measured, tested_on, units, flags), jobs.study.models


def _costs(model: Model, gate: Gate) -> dict[str, Any]:
    size = stored_size(model, gate.size)
    timed_again = "latency_ms" in gate.max_rise and not model.modules
    config = {"config": model.config, "only_side": model.entry.only_side}
    return {
        "size": {key: size[key] for key in ("params", "macs")},
        "config": config if timed_again else None,
    }
