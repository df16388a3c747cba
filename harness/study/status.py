"""The trainings in the store."""

from typing import Any

from harness.store.identity import code_digest
from harness.store.places import runs_folder
from harness.store.records import is_claimed, stored


def status() -> dict[str, Any]:
    """List the stored trainings: done, running, interrupted or failed."""
    runs = []
    for folder, record in sorted(stored("training"), key=lambda each: each[1].written):
        state: str = record.state
        if state == "started":
            state = "running" if is_claimed(folder) else "interrupted"
        runs.append(
            {
                "id": folder.name,
                **{key: value for key, value in record.about.items() if key != "modules"},
                "state": state,
                "current_code": folder.name.endswith(code_digest(*record.about["modules"])),
                "steps": record.inputs["recipe"]["schedule"]["length"],
                "seconds": record.result.get("seconds"),
                "cause": record.result.get("cause"),
            }
        )
    return {"store": str(runs_folder()), "runs": runs}
