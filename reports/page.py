"""The report as one page, which needs no network."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from reports.table import Report


@cache
def _template() -> Template:
    loader = PackageLoader("reports", ".")
    settings = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    return settings.get_template("page.html")


def page(report: Report) -> str:
    return _template().render(report=report)
