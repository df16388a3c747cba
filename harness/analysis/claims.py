"""Gives a verdict on each of a protocol's claims, with its reason and what stands behind it."""

from typing import NamedTuple

from harness.analysis.effects import effects
from harness.analysis.losses import total_loss
from harness.analysis.results import Results
from harness.analysis.sweeps import chosen_point
from harness.study.models import Model
from protocols.metrics import ACCURACY, METRICS, SPEED
from protocols.schema import Claim
from reports.table import ClaimVerdict, Effect, Finding


class Judged(NamedTuple):
    verdict: ClaimVerdict
    reason: str
    effect: Effect | None = None


UNFIT = {
    "SIMULATED DATA": "the data is simulated",
    "SMOKE TEST": "this is a smoke test",
    "SHORTENED SCHEDULE": "the schedule is shortened",
    "TRAINED ON TEST IMAGES": "a row's weights were trained on images of the test",
}
WEAKEST_FIRST = ("worse", "equivalent", "inconclusive", "better")
VERDICTS: dict[str, ClaimVerdict] = {"better": "holds", "inconclusive": "inconclusive"}


def findings(results: Results) -> list[Finding]:
    """Judges the claims that a bundle's evidence can settle again."""
    return [_finding(results, c) for c in results.protocol.claims if c.metric != "loss"]


def loss_findings(results: Results) -> list[Finding]:
    """Judges the claims on training losses, whose curves are in the store and not in a bundle."""
    return [_finding(results, c) for c in results.protocol.claims if c.metric == "loss"]


def _finding(results: Results, claim: Claim) -> Finding:
    study = results.study
    others = [name for name in results.protocol.rows if name != claim.row]
    names = [claim.row, *(claim.against or ([] if claim.equals is not None else others))]
    by_name = {model.name: model for model in study.models}
    models = {name: by_name.get(name) or chosen_point(results.jobs, name) for name in names}
    rows = [model for model in models.values() if model]
    if absent := [name for name, model in models.items() if model is None]:
        judged = Judged("not tested", f"this run leaves out {', '.join(absent)}")
    elif edited := [
        name for name in names if name in study.source.changed_rows and _inherited(results, claim)
    ]:
        judged = Judged("not tested", f"{', '.join(edited)} is not the protocol's own model")
    elif claim.metric in ACCURACY:
        judged = _accuracy(results, claim, rows)
    elif claim.metric == "loss":
        judged = _loss(results, claim, rows)
    else:
        judged = _cost(results, claim, rows)
    basis = [
        f"{model.title} is {model.label}"
        for model in rows
        if model.entry.origin == "reconstruction" or model.source.description
    ]
    if claim.test:
        basis.append(results.provenance.data_label(claim.tests))
    return Finding(claim.says, judged.verdict, judged.reason, "; ".join(basis), judged.effect)


def _inherited(results: Results, claim: Claim) -> bool:
    """Whether the claim was written for a shipped protocol's own rows and conditions."""
    source = results.study.source
    return not source.is_own or claim in source.inherited_claims


def _unfit(results: Results, claim: Claim) -> str:
    """Says why these trainings cannot test the claim. It is empty if they can."""
    unfit = [UNFIT[flag] for flag in results.provenance.flags(claim.tests) if flag in UNFIT]
    if results.study.source.changes and _inherited(results, claim):
        unfit.append("the protocol is changed")
    return " and ".join(unfit)


def _loss(results: Results, claim: Claim, rows: list[Model]) -> Judged:
    if unfit := _unfit(results, claim):
        return Judged("not tested", unfit)
    curves = [total_loss(results.jobs, model) for model in rows]
    if lacking := [model.name for model, curve in zip(rows, curves, strict=True) if not curve]:
        return Judged("not tested", f"there is no loss curve of {', '.join(lacking)}")
    own, *others = curves
    if any(curve.keys() != own.keys() for curve in others):
        return Judged("not tested", "the rows were trained for different numbers of steps")
    below = sum(all(loss < curve[step] for curve in others) for step, loss in own.items())
    trainings = len(results.study.runs_of(rows[0]))
    reason = (
        f"it is below that of {', '.join(model.title for model in rows[1:])} at {below:,} of "
        f"{len(own):,} logged steps, in "
        f"{f'the mean of {trainings} trainings' if trainings > 1 else 'one training'} of each; "
        "where the loss functions differ, a lower loss does not show a better model"
    )
    return Judged("holds" if below == len(own) else "does not hold", reason)


def _accuracy(results: Results, claim: Claim, rows: list[Model]) -> Judged:
    tests, provenance = claim.tests, results.provenance
    flags = provenance.flags(tests)
    if unfit := _unfit(results, claim):
        return Judged("not tested", unfit)
    if lacking := [
        model.name
        for model in rows
        if any(results.mean(model, claim.metric, test) is None for test in tests)
    ]:
        return Judged("not tested", f"there is no {claim.metric} of {', '.join(lacking)}")
    row, *rivals = rows
    compared = effects(
        results.jobs, [(rival, row) for rival in rivals], str(claim.test), claim.metric
    )
    weakest, rival = min(
        zip(compared, rivals, strict=True),
        key=lambda pair: (WEAKEST_FIRST.index(pair[0].verdict), pair[0].low),
    )
    gain, low, high = (
        round(100 * value, 1) for value in (weakest.difference, weakest.low, weakest.high)
    )
    reason = f"{gain:+} points ({low:+} to {high:+}) against {rival.title}; {weakest.reason}"
    if claim.published_gain is not None:
        reason += f"; the published gain is {claim.published_gain:+}"
    if "PARTIAL DATA" in flags:
        partial = " and ".join(provenance.partial_datasets(tests))
        reason = f"on a part of {partial} only, and not on the whole: {reason}"
    effect = Effect(str(claim.test), gain, low, high, claim.published_gain, weakest.of_methods)
    return Judged(VERDICTS.get(weakest.verdict, "does not hold"), reason, effect)


def _cost(results: Results, claim: Claim, rows: list[Model]) -> Judged:
    name, metric = claim.metric, METRICS[claim.metric]
    if name in SPEED and results.protocol.budget == "smoke":
        return Judged("not tested", "a smoke test times each model only once")
    if outside := [model.name for model in rows if not model.source.has_network]:
        return Judged("not tested", f"{name} of {', '.join(outside)} cannot be measured here")
    values = [value for model in rows if (value := results.mean(model, name)) is not None]
    if len(values) < len(rows):
        how = "it needs trained weights" if name in SPEED else "harness cost protocol=... counts it"
        return Judged("not tested", f"{name} is not measured yet; {how}")
    own, *others = (value * metric.scale for value in values)
    words = f"{metric.heading} {own:.{metric.digits}f}"
    if not others:
        return Judged(_near(own, claim), f"{words}, and {claim.equals:g} is claimed")
    best = others.index((max if metric.higher_is_better else min)(others))
    words += f" against {others[best]:.{metric.digits}f} of {rows[best + 1].title}"
    lead = (own - others[best]) * (1 if metric.higher_is_better else -1)
    if claim.equals is not None:
        return Judged(_near(lead, claim), f"{words}: {lead:.{metric.digits}f} apart")
    a, b = (results.speed[model.name].result for model in (rows[0], rows[best + 1]))
    if name in SPEED and a and b:
        words += f" ({a.timed_on})"
        if abs(a.latency_ms - b.latency_ms) < a.latency_iqr_ms + b.latency_iqr_ms:
            return Judged("inconclusive", f"{words}, which is within the timings' spread")
    return Judged("holds" if lead > 0 else "does not hold", words)


def _near(value: float, claim: Claim) -> ClaimVerdict:
    assert claim.equals is not None
    is_near = abs(value - claim.equals) <= claim.within * abs(claim.equals)
    return "holds" if is_near else "does not hold"
