from harness.cli.command import Command, Result
from harness.data.export import export_data


def text(result: Result) -> str:
    parts = ", ".join(f"{part} {count:,}" for part, count in result["parts"].items())
    return f"Wrote {result['out']}: {parts} images."


COMMAND = Command(export_data, text)
