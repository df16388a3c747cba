from msgspec import convert

from harness.cli.command import Command, Result
from harness.study.report import report
from harness.study.study import open_study
from reports.table import Table
from reports.terminal import terminal


def text(result: Result) -> str:
    return f"{terminal(convert(result['tables'], list[Table]))}\n\nReport: {result['report']}"


COMMAND = Command(report, text, passes_on_to=open_study)
