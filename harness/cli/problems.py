"""How commands list the problems that they found in a user's files."""

from harness.cli.command import Result

SHOWN = 10


def problem_lines(result: Result, shown: int | None = SHOWN) -> list[str]:
    problems = result["problems"]
    lines = ["  {file}: {what}; {action}.".format_map(each) for each in problems[:shown]]
    if more := len(problems) - len(lines):
        lines.append(f"  ...and {more:,} more, which --json lists.")
    return [f"Problems: {len(problems):,}", *lines] if problems else []
