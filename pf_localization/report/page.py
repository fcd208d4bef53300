"""Putting the page together: one file, with its data, scripts and style inside."""

import base64
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pf_localization.analysis.map_changes.changes import MapChange
from pf_localization.geometry.se2 import FloatArray
from pf_localization.report.page_data import page_data
from pf_localization.report.recording import Recording
from pf_localization.report.template import write_html
from pf_localization.report.terminal import describe_calibration, describe_errors, describe_odometry


def write_report(
    path: Path,
    recording: Recording,
    summary: Mapping[str, Any],
    reference: FloatArray | None,
    changes: Mapping[int, list[MapChange]],
) -> None:
    """Write report.html. `reference` has rows of stamp, x, y and yaw."""
    write_html(
        path,
        "report/report.html",
        summary=summary,
        name=Path(summary["bag"]).absolute(),
        counts=Counter(finding["severity"] for finding in summary["findings"]),
        odometry=describe_odometry(summary),
        calibration_lines=describe_calibration(summary),
        error_lines=describe_errors(summary),
        stride=recording.stride,
        data=page_data(recording, summary, reference, changes),
        modules=_modules(),
    )


def _modules() -> dict[str, str]:
    """An import map of the scripts, by which they stay modules inside the one file."""
    scripts = sorted(Path(__file__).with_name("scripts").glob("*.js"))
    prefix = "data:text/javascript;base64,"
    return {
        f"report/{js.name}": prefix + base64.b64encode(js.read_bytes()).decode() for js in scripts
    }
