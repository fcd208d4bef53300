"""Filling a page's template, to make one file that opens offline."""

import math
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from pf_localization.analysis.findings import clock_time, counted, duration_text


def write_html(path: Path, template: str, **context: Any) -> None:
    """`template` is a path within the package. It also gets `plotly`, that library's source."""
    templates = Environment(
        loader=PackageLoader("pf_localization", "."), autoescape=True, undefined=StrictUndefined
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    templates.filters.update(
        clock_time=clock_time, counted=counted, duration_text=duration_text, degrees=math.degrees
    )
    plotly = (files("plotly") / "package_data/plotly.min.js").read_text(encoding="utf-8")
    page = templates.get_template(template).render(plotly=plotly, **context)
    path.write_text(page, encoding="utf-8", errors="replace")
