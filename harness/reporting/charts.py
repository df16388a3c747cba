"""Which charts a study's records allow, and what each one shows."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from harness.analysis.effects import effects
from harness.analysis.losses import logged_losses, total_loss
from harness.analysis.provenance import caption_of_test
from harness.analysis.results import Results, run_outcome
from harness.data.editions import title
from harness.scoring.metrics import RECALLS
from harness.study.models import Model
from reports import plots
from reports.charts import Chart
from reports.plots import Estimate
from reports.table import Finding

MAX_POINTS = 5000


def study_charts(results: Results) -> Iterator[Chart]:
    study, tests = results.study, results.protocol.tests
    main, *further = study.final_tests
    clean = [test for test in further if not tests[test].degrade]  # the rest have their own chart
    charts = [
        _ship_sizes(results),
        _loss_terms(results),
        *(precision_recall(results, study.models, test) for test in (main, *clean)),
        _confusions(results, main),
        _fronts(results, main),
        _transfer(results, main, clean),
        *_effects(results),
    ]
    return filter(None, charts)


def scored(results: Results, *tests: str) -> list[Model]:
    """Returns the models that have an AP for every run."""
    return [
        model
        for model in results.study.models
        if all(results.mean(model, "ap", test) is not None for test in tests)
    ]


def noise_words(repeated: bool) -> str:
    """Says what an interval covers."""
    return "test images and trainings" if repeated else "test images alone, not trainings"


def _order(results: Results) -> list[str]:
    return [model.title for model in results.study.models]


def _ap_percent(results: Results, model: Model, test: str) -> float:
    return 100 * (results.mean(model, "ap", test) or 0)


def precision_recall(results: Results, models: Sequence[Model], test: str) -> Chart | None:
    study, curves = results.study, {}
    for model in models:
        runs = [run for run in study.runs_of(model) if study.test_images(test, run.split)]
        outcomes = (
            results.outcomes.get((r, test)) or run_outcome(results.jobs, r, test) for r in runs
        )
        scores = [outcome.result for outcome in outcomes if outcome.result]
        aps = [ap50 for score in scores if (ap50 := score.metrics["ap50"]) is not None]
        if runs and len(aps) == len(runs):
            precisions = np.mean([score.precisions for score in scores], axis=0)
            curves[model.title] = precisions, 100 * float(np.mean(aps))
    if not curves:
        return None
    return Chart(
        f"precision_recall_{test}",
        f"Precision and recall at IoU 0.5: {caption_of_test(study, test)}",
        [test],
        plots.precision_recall(_order(results), RECALLS, curves),
        "A curve and its AP50, in percent, are means over the row's runs.",
    )


def total_losses(results: Results, models: Sequence[Model]) -> Chart | None:
    curves = {m.title: curve for m in models if (curve := total_loss(results.jobs, m))}
    note = (
        "A curve is the sum of a model's loss terms, as a mean over its runs. Where the loss "
        "functions differ, a lower curve does not show a better model."
    )
    drawing = plots.total_losses(_order(results), curves)
    return Chart("total_losses", "Total training loss", [], drawing, note) if curves else None


def _loss_terms(results: Results) -> Chart | None:
    runs = [results.study.runs_of(model)[0] for model in results.study.models]
    logs = {run.model.title: log for run in runs if (log := logged_losses(results.jobs, run))}
    heading = f"Training loss, seed {results.protocol.seeds[0]}"
    heading += ", fold 1" * (len(results.study.splits) > 1)
    return Chart("losses", heading, [], plots.loss_terms(logs)) if logs else None


def _confusions(results: Results, test: str) -> Chart | None:
    tables = {}
    for model in scored(results, test):
        runs = [run.result.confusions for run in results.scores(model, test) if run.result]
        if all(runs):
            tables[model.title] = np.sum(runs, axis=0)
    if not tables:
        return None
    return Chart(
        "confusions",
        f"Confusions between classes: {caption_of_test(results.study, test)}",
        [test],
        plots.confusions(results.study.task.classes, tables),
        "Detections at the threshold of precision and recall are matched to ships at IoU 0.5, "
        "whatever their class. Counts are sums over a row's runs, and the shade is the share of "
        "the line. A second detection of one ship stands under no ship.",
    )


def _ship_sizes(results: Results) -> Chart | None:
    sizes = {}
    for name, dataset in results.study.datasets.items():
        if sides := [ship.box_xywh[2:] for image in dataset.images for ship in image.ships]:
            shown = sides[:: -(-len(sides) // MAX_POINTS)]
            sizes[f"{title(name)}: {len(shown):,} of {len(sides):,}"] = np.array(shown)
    return Chart("ship_sizes", "Ship sizes", [], plots.ship_sizes(sizes)) if sizes else None


def _fronts(results: Results, test: str) -> Chart | None:
    side = results.protocol.cost_size
    axes = {
        "macs": (1e-9, f"GMACs at {side} x {side}"),
        "latency_ms": (1, f"Latency at {side} x {side} (ms)"),
    }
    panels = {
        caption: {
            model.title: (cost * scale, _ap_percent(results, model, test))
            for model in scored(results, test)
            if (cost := results.mean(model, metric))  # 0 has no place on a log axis
        }
        for metric, (scale, caption) in axes.items()
    }
    if not (panels := {caption: points for caption, points in panels.items() if points}):
        return None
    heading = f"AP against cost: {caption_of_test(results.study, test)}"
    return Chart("cost", heading, [test], plots.fronts(_order(results), panels))


def _transfer(results: Results, main: str, further: list[str]) -> Chart | None:
    study, tests, home = results.study, results.protocol.tests, results.protocol.train_datasets
    away = [test for test in further if tests[test].dataset not in home]
    panels = {
        caption_of_test(study, test): {
            model.title: (_ap_percent(results, model, main), _ap_percent(results, model, test))
            for model in scored(results, main, test)
        }
        for test in away
    }
    if tests[main].dataset not in home or not any(panels.values()):
        return None
    drawing = plots.transfer(_order(results), caption_of_test(study, main), panels)
    return Chart("transfer", "In-domain against zero-shot AP", [main, *away], drawing)


def _effects(results: Results) -> Iterator[Chart]:
    jobs = results.jobs
    for number, table in enumerate(jobs.protocol.tables, start=1):
        test = table.tests[0].split("+")[0]
        models = {m.name: m for m in scored(results, test) if not table.rows or m.is_in(table.rows)}
        base = models.pop(str(table.baseline), None)
        if base and models:
            compared = effects(jobs, [(base, model) for model in models.values()], test, "ap")
            rows = {
                table.rows.get(m.name, m.title): Estimate(
                    100 * c.difference, 100 * c.low, 100 * c.high
                )
                for m, c in zip(models.values(), compared, strict=True)
            }
            noise = noise_words(all(comparison.of_methods for comparison in compared))
            axis = f"AP less that of {table.rows.get(base.name, base.title)}, in points"
            yield Chart(
                f"effects_{number}",
                f"{table.title}: {caption_of_test(jobs.study, test)}",
                [test],
                plots.intervals(axis, rows),
                f"The intervals hold together with 95% confidence, over {noise}.",
            )


def claim_charts(results: Results, findings: Sequence[Finding]) -> Iterator[Chart]:
    by_test = defaultdict(list)
    for finding in findings:
        if finding.effect:
            by_test[finding.effect.test].append((finding.claim, finding.effect))
    for test, claims in by_test.items():
        tests = test.split("+")
        captions = " + ".join(caption_of_test(results.study, each) for each in tests)
        noise = noise_words(all(effect.of_methods for _, effect in claims))
        yield Chart(
            f"claims_{re.sub('[+:]', '_', test)}",
            f"The claims, measured: {captions}",
            tests,
            plots.claims(claims),
            f"Each interval is that of one claim's verdict, over {noise}. A published gain is of "
            "its paper's own data and schedule.",
        )
