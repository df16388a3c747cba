"""The report as one page, which holds its own pictures and needs no network."""

import base64
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from reports.table import Report


def page(report: Report, pictures: Sequence[tuple[str, Path]] = ()) -> str:
    """Each picture is a title and a PNG file."""
    loader = PackageLoader("reports", ".")
    settings = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    return settings.get_template("page.html").render(
        report=report,
        pictures=[
            (title, base64.b64encode(path.read_bytes()).decode()) for title, path in pictures
        ],
        marked=lambda table: table.marked(escape, Markup("<b>{}</b>").format),
    )
