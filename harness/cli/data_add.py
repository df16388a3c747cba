from harness.cli.command import Command, Result
from harness.cli.problems import problem_lines
from harness.data.add import add_data


def text(result: Result) -> str:
    lines = ["Added {name}: {edition}.".format_map(result)]
    if parts := ", ".join(f"{part} {count:,}" for part, count in result["parts"].items()):
        lines.append(f"Its own lists: {parts}.")
    return "\n".join([*lines, *problem_lines(result)])


COMMAND = Command(add_data, text)
