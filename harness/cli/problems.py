"""How commands list the problems that they found in a user's files."""

from harness.cli.command import Result

SHOWN = 10


def problem_lines(result: Result) -> list[str]:
    problems = result["problems"]
    if not problems:
        return []
    lines = ["  {file}: {what}; {action}.".format_map(each) for each in problems[:SHOWN]]
    more = [f"  ...and {len(problems) - SHOWN:,} more, which --json lists."] * (
        len(problems) > SHOWN
    )
    return [f"Problems: {len(problems):,}", *lines, *more]
