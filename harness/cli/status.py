from harness.cli.command import Command, Result
from harness.progress import duration
from harness.study.status import status
from reports.terminal import aligned

FIELDS = ("id", "protocol", "model", "seed", "data", "budget", "steps")


def text(result: Result) -> str:
    if not result["runs"]:
        return f"No training is stored in {result['store']}."
    rows = [[*(field.capitalize() for field in FIELDS), "Time", "State"]]
    for run in result["runs"]:
        state = [run["state"], run["cause"], "" if run["current_code"] else "made by other code"]
        time = duration(run["seconds"]) if run["seconds"] else ""
        rows.append([*(str(run[field]) for field in FIELDS), time, "; ".join(filter(None, state))])
    return "\n".join(aligned(rows, text_columns=len(rows[0])))


COMMAND = Command(status, text)
