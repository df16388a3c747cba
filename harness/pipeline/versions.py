"""Tells whether a stored job was made with the arithmetic that this release would use."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from msgspec import Struct, json

from harness.store.identity import digest
from harness.store.records import Job, Kind, Record, Store
from harness.study.revisions import current_revisions, raised, recipe_parts


class _Release(Struct):
    """Release 0.2.0 named jobs by a hash of its source. Every part of it was at revision 1."""

    families: dict[str, list[str]]  # by the module, or the MMDetection type, that builds them
    modules: dict[str, list[str]]  # each module's hash, and then the modules that it imports


@cache
def _release_0_2() -> _Release:
    return json.decode(Path(__file__).with_name("release_0_2.json").read_bytes(), type=_Release)


@cache
def _source_hash_in_0_2(*modules: str) -> str:
    known, waiting = _release_0_2().modules, list(modules)
    digests: dict[str, str] = {}
    while waiting:
        if (module := waiting.pop()) in known and module not in digests:
            digests[module], *imported = known[module]
            waiting += imported
    return digest(digests)[:8]


def recorded_revisions(kind: Kind, code: str, record: Record) -> dict[str, int] | None:
    """Returns None for a job by unknown code: an earlier release, or an edited 0.2.0."""
    if record.revisions is not None:
        return record.revisions
    if kind != "training":
        return {} if record.environment.get("sar-harness") == "0.2.0" else None
    modules = record.about.get("modules", [])
    if code != _source_hash_in_0_2(*modules):
        return None
    builders = (*modules, str(record.inputs["model"].get("type")))
    families = (family for key in builders for family in _release_0_2().families.get(key, []))
    parts = [*recipe_parts(record.inputs["recipe"]), *(f"model.{family}" for family in families)]
    return dict.fromkeys(parts, 1)


def is_current(folder: Path, training: Record) -> bool:
    revisions = recorded_revisions("training", folder.name.partition("-")[2], training)
    return revisions is not None and revisions == current_revisions(*revisions)


def revised_job[Result](
    store: Store,
    kind: Kind,
    result_type: type[Result],
    inputs: dict[str, Any],
    parts: list[str],
    about: dict[str, Any],
    output: str | None = None,
) -> Job[Result]:
    """Names a job by the revisions of `parts`. A job that 0.2.0 began keeps its folder."""
    revisions = current_revisions(*parts)
    code = digest(raised(revisions))[:8]
    job = Job(store, kind, result_type, inputs, code, about, revisions, output)
    return job if job.folder.exists() else same_arithmetic(job) or job


def same_arithmetic[Result](job: Job[Result]) -> Job[Result] | None:
    """Finds the job under another name for its code, but with the same revisions."""
    wanted = raised(job.revisions or {})
    matches = [
        (record.state == "done", record.written, code)
        for code, record in job.other_versions()
        if (revisions := recorded_revisions(job.kind, code, record)) is not None
        and raised(revisions) == wanted
    ]
    return replace(job, code=max(matches)[-1]) if matches else None


def by_other_code[Result](job: Job[Result]) -> Job[Result] | None:
    """Finds the newest finished job with the same inputs, whatever code made it."""
    done = [(r.written, code) for code, r in job.other_versions() if r.state == "done"]
    return replace(job, code=max(done)[1]) if done else None
