"""The leakage of a study's tests. It is worked out once, and stored."""

from typing import Any

from msgspec import to_builtins

from harness.data.leakage import audit, summary
from harness.study.jobs import Jobs


def leakage_of(jobs: Jobs, test: str) -> dict[str, Any]:
    """Its counts, and for each test image the ships that a training image also labels."""
    job, images = jobs.leakage(test), jobs.study.test_images[test]
    if (result := job.result()) is None:
        findings = audit(jobs.study.train_images, images)
        result = {
            **summary(images, findings),
            "seen": to_builtins([each.ships for each in findings]),
        }
        job.write("done", result)
    return result
