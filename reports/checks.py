"""A gate's checks, as JUnit XML for a CI server and as Markdown for a pull request."""

from collections.abc import Sequence
from typing import Literal
from xml.etree import ElementTree

from msgspec import Struct

from reports.markdown import markdown_row, markdown_text

Status = Literal["passed", "failed", "inconclusive"]
JUNIT_TAGS = {"passed": "system-out", "failed": "failure", "inconclusive": "error"}


class Check(Struct, frozen=True):
    name: str
    status: Status
    detail: str


def junit(title: str, checks: Sequence[Check]) -> str:
    statuses = [each.status for each in checks]
    counts = {"failures": statuses.count("failed"), "errors": statuses.count("inconclusive")}
    attributes = {key: str(count) for key, count in {"tests": len(checks), **counts}.items()}
    suite = ElementTree.Element("testsuite", attributes, name=title)
    for each in checks:
        case = ElementTree.SubElement(suite, "testcase", name=each.name, classname=title)
        message = {} if each.status == "passed" else {"message": each.detail}
        ElementTree.SubElement(case, JUNIT_TAGS[each.status], message).text = each.detail
    return ElementTree.tostring(suite, encoding="unicode")


def checks_markdown(title: str, checks: Sequence[Check], notes: Sequence[str]) -> str:
    rows = [markdown_row([each.name, each.status, each.detail]) for each in checks]
    heading = [f"## {markdown_text(title)}", "", "| Check | Result | Detail |", "|:--|:--|:--|"]
    return "\n".join([*heading, *rows, "", *(f"- {markdown_text(note)}" for note in notes)])
