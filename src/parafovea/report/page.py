"""A report as files: one self-contained page, its plots, its tables and its JSON."""

import base64
import json
from collections.abc import Callable, Mapping
from importlib import resources
from typing import Any

import jinja2

from parafovea.io import table_bytes
from parafovea.report.content import Report, flat
from parafovea.report.style import house_style, render_all

MOST_ROWS_ON_PAGE = 500


def report_files(
    make_report: Callable[[], Report], document: Mapping[str, Any], workers: int | None
) -> dict[str, bytes]:
    """Everything but results.json, by file name."""
    with house_style():
        report = make_report()
        rendered = list(zip(report.plots, render_all([plot.figure for plot in report.plots], workers), strict=True))
    files = {f"{plot.name}.{suffix}": data for plot, formats in rendered for suffix, data in formats.items()}
    files |= {f"{name}.csv": table_bytes([flat(row) for row in rows]) for name, rows in report.csv.items() if rows}
    source = (resources.files("parafovea.report") / "templates" / "report.html").read_text("utf-8")
    page = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True).from_string(source)
    html = page.render(
        report=report,
        plots=[(plot, base64.b64encode(formats["png"]).decode()) for plot, formats in rendered],
        notes=document["notes"],
        version=document["settings"]["version"],
        settings=json.dumps(document["settings"], indent=2, ensure_ascii=False),
        most_rows=MOST_ROWS_ON_PAGE,
    )
    return files | dict(report.other_files) | {"report.html": html.encode()}
