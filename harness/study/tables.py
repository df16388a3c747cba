"""Fills a protocol's tables from its results, with their labels and notes."""

import statistics
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from harness.study import labels
from harness.study.models import Model
from harness.study.results import SPEED, Outcome, Results
from protocols import schema
from protocols.schema import ACCURACY
from reports.table import Table


class Column(NamedTuple):
    heading: str
    scale: float = 100
    digits: int = 1


COLUMNS = {
    "ap50": Column("AP50"),
    "ap75": Column("AP75"),
    "ap": Column("AP"),
    "ap_small": Column("APs"),
    "ap_medium": Column("APm"),
    "ap_large": Column("APl"),
    "precision": Column("P"),
    "recall": Column("R"),
    "f1": Column("F1"),
    "params": Column("Params (M)", 1e-6, 2),
    "params_fused": Column("Params, fused whole (M)", 1e-6, 2),
    "params_train": Column("Params in training (M)", 1e-6, 2),
    "macs": Column("MACs (G)", 1e-9, 3),
    "macs_paddle": Column("FLOPs (G)", 1e-9, 3),
    "latency_ms": Column("Latency (ms)", 1),
    "fps": Column("FPS", 1),
}
USUAL = [*(each for each in ACCURACY if each != "f1"), "params", "macs", "fps"]


def build_tables(results: Results) -> list[Table]:
    study = results.jobs.study
    declared = study.protocol.tables or [
        schema.Table(labels.caption_of_test(study, test), [test]) for test in study.protocol.tests
    ]
    tables = [_build(results, each) for each in declared]
    return [table for table in tables if any(table.sections.values())]


def _build(results: Results, spec: schema.Table) -> Table:
    jobs, study = results.jobs, results.jobs.study
    metrics: list[str] = list(spec.columns or USUAL)
    models = {model.name: model for model in study.models}
    captions = spec.rows or {model.name: model.title for model in study.models}
    shown = [(models[name], caption) for name, caption in captions.items() if name in models]
    blocks = [block.split("+") for block in spec.tests]
    tests = list(dict.fromkeys(test for block in blocks for test in block))
    sections = {
        _block_caption(results, block): [
            [caption, *(_cell(results, model, block, metric) for metric in metrics)]
            for model, caption in shown
        ]
        for block in blocks
    }
    origins = defaultdict(list)
    for model, caption in shown:
        origins[labels.model_label(jobs, model)].append(caption)
    return Table(
        title=spec.title,
        flags=labels.flags(jobs, tests),
        headings=["Model", *(COLUMNS[metric].heading for metric in metrics)],
        sections=sections,
        labels={
            "Data": labels.data_label(study, tests),
            "Recipe": labels.recipe_label(study),
            "Models": "; ".join(f"{', '.join(names)}: {how}" for how, names in origins.items()),
            "Scoring": labels.scoring_label(study),
        },
        notes=[
            *dict.fromkeys(_notes(results, [model for model, _ in shown], blocks, metrics)),
            *spec.notes,
        ],
    )


def _block_caption(results: Results, block: list[str]) -> str:
    study = results.jobs.study
    captions = [labels.caption_of_test(study, test) for test in block]
    if len(block) > 1:
        return f"Sum: {' + '.join(captions)}"
    return f"{captions[0]} ({len(study.test_images[block[0]]):,} images)"


def _cell(results: Results, model: Model, block: list[str], metric: str) -> str:
    runs: list[tuple[Outcome, ...]]  # for each seed, the outcomes that add up
    if metric in ACCURACY:
        runs = list(zip(*(results.seeds(model, test) for test in block), strict=True))
    else:
        runs = [(results.cost(model, metric),)]
    finished = [run for run in runs if all(each.status == "done" for each in run)]
    if not finished:
        return (
            "failed" if any(each.status == "failed" for run in runs for each in run) else "not run"
        )
    terms = [[each.values[metric] for each in run] for run in finished]
    _, scale, digits = COLUMNS[metric]
    values = [sum(each) * scale for each in terms if None not in each]
    if not values:
        return "n/a"
    text = f"{statistics.fmean(values):.{digits}f}"
    if len(values) > 1:
        text += f" ± {statistics.stdev(values):.{digits}f}"
    return text if len(values) == len(runs) else f"{text} ({len(values)} of {len(runs)})"


def _notes(
    results: Results, models: list[Model], blocks: list[list[str]], metrics: list[str]
) -> Iterator[str]:
    protocol = results.jobs.protocol
    seeds, side = len(protocol.seeds), protocol.cost_size
    spread = f"the mean ± standard deviation of {seeds} seeds" if seeds > 1 else "from one seed"
    yield f"Accuracy is in percent, {spread}."
    if any(len(block) > 1 for block in blocks):
        yield "A sum adds two tests' scores, as the paper does. It is not an evaluation."
    if "macs_paddle" in metrics:
        yield f"FLOPs are multiply-accumulates at {side} x {side}, by the paper's counter's rules."
    if "macs" in metrics:
        yield f"MACs are those of the deployed model at {side} x {side}."
    for model in models:
        speed = results.speed[model.name]
        if speed.status == "done" and set(metrics) & set(SPEED):
            yield f"Speed is end to end at {side} x {side} ({speed.values['timed_on']})."
        if uncounted := results.size[model.name].values.get("uncounted"):
            yield f"{model.title} has operators that were not counted: {', '.join(uncounted)}."
        tested = [each for block in blocks for test in block for each in results.seeds(model, test)]
        for each in (*tested, results.size[model.name], speed):
            if each.status == "failed":
                yield f"Failed: {each.values['cause']}"
    for test in dict.fromkeys(test for block in blocks for test in block):
        limit = protocol.scoring.max_detections
        if crowded := sum(len(each.ships) > limit for each in results.jobs.study.test_images[test]):
            yield f"{crowded} images of {test} hold more ships than the limit of {limit} boxes."
