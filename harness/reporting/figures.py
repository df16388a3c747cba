"""The figures of a report: those that the protocol asks for, and those that every report has."""

from collections.abc import Iterator, Sequence

from harness.progress import say
from harness.reporting.charts import claim_charts, precision_recall, study_charts, total_losses
from harness.reporting.galleries import Galleries, training_targets
from harness.reporting.trends import robustness_charts, sweep_charts
from harness.study.models import Model
from harness.study.study import Study
from protocols.errors import InputError, unknown
from protocols.figures import Figure
from protocols.grids import expand_grids
from protocols.load import shipped_protocol
from protocols.rules import check_reference
from reports.charts import Chart
from reports.table import Finding

USUAL = {
    "detections": Figure(),
    "worst_errors": Figure(title="The images with the most errors", pick="errors"),
}


def study_figures(galleries: Galleries, findings: Sequence[Finding]) -> Iterator[Chart]:
    """A figure of the protocol takes the place of a usual figure that has its name."""
    results, study = galleries.results, galleries.study
    taken = set(study.protocol.figures)
    for name, figure in asked_figures(study).items():
        charts = list(_charts(galleries, name, figure))
        if not charts and any(outcome.result for outcome in results.outcomes.values()):
            say(f'The figure "{name}" is left out, as its rows have nothing to show on its images.')
        taken.update(chart.name for chart in charts)
        yield from charts
    usual = [
        *study_charts(results),
        *claim_charts(results, findings),
        *robustness_charts(results),
        *sweep_charts(results),
        *(
            chart
            for name in USUAL
            if name not in taken
            for chart in _charts(galleries, name, USUAL[name])
        ),
        *training_targets(results),
    ]
    yield from (chart for chart in usual if chart.name not in taken)


def asked_figures(study: Study) -> dict[str, Figure]:
    """Checks the rows and tests that the protocol's figures name.

    A paper's figure that the protocol only inherits is dropped where it does not fit.
    """
    figures = {name: figure for name, figure in study.protocol.figures.items() if figure}
    source = study.source
    shipped = shipped_protocol(source.parent) if figures and source.parent else None
    fitting = {}
    for name, figure in figures.items():
        is_inherited = shipped is not None and shipped.figures.get(name) == figure
        if is_inherited and shipped and not shipped.paper:
            continue
        try:
            _check(study, figure, f'the figure "{name}"')
        except InputError:
            if not is_inherited:
                raise
        else:
            fitting[name] = figure
    return fitting


def _check(study: Study, figure: Figure, where: str) -> None:
    rows = study.protocol.rows
    known = {*rows, *expand_grids(rows), *(model.name for model in study.models)}
    for row in figure.rows:
        if row not in known:
            raise unknown("row", row, known, where)
    if figure.test:
        check_reference(study.protocol, figure.test, where)


def _charts(galleries: Galleries, name: str, figure: Figure) -> Iterator[Chart]:
    results, study = galleries.results, galleries.study
    models, test = _models(study, figure), figure.test or study.final_tests[0]
    if figure.kind == "detections":
        yield from galleries.detections(name, figure, models, test)
        return
    if figure.kind == "losses":
        chart = total_losses(results, models)
    else:
        chart = precision_recall(results, models, test)
    if chart:
        yield chart._replace(name=name, title=figure.title or chart.title)


def _models(study: Study, figure: Figure) -> list[Model]:
    """Returns those of the figure's rows that this run has, in the figure's order."""
    if not figure.rows:
        return study.models
    return list({m.name: m for row in figure.rows for m in study.models if m.is_in([row])}.values())
