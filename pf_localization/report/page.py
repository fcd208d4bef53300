"""Putting the page together: one file, with its data, scripts and style inside."""

import math
from collections.abc import Iterable, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from numpy.typing import NDArray

from pf_localization.analysis.findings import NOTE, SEVERITIES
from pf_localization.analysis.map_changes.changes import MapChange
from pf_localization.geometry.se2 import FloatArray, Pose
from pf_localization.report.map_picture import map_picture
from pf_localization.report.recording import MAX_SAMPLES, STATES, Frame, Recording, Sample

_MAX_CHANGES_DRAWN = 300


def write_report(
    path: Path,
    recording: Recording,
    summary: Mapping[str, Any],
    reference: FloatArray | None,
    changes: Mapping[int, list[MapChange]],
) -> None:
    """Write report.html. `reference` has rows of stamp, x, y and yaw."""
    frames = recording.frames()
    findings = summary["findings"]
    data = {
        "states": [state.value for state in STATES],
        "maps": [
            {"id": key, "picture": map_picture(grid), **_change_marks(changes[key])}
            for key, grid in recording.analysis.maps.grids.items()
        ],
        "samples": _columns(sorted(recording.samples.items, key=lambda sample: sample.time)),
        "frames": _columns([frame.sample for frame in frames]) | _frame_columns(frames),
        "findings": [
            {
                "level": it["severity"],
                "time": it["start_s"],
                "place": None if it["x"] is None else [it["x"], it["y"]],
            }
            for it in findings
        ],
        "reference": None
        if reference is None
        else reference[:: 1 + len(reference) // MAX_SAMPLES, 1:3].round(3).tolist(),
    }
    templates = Environment(
        loader=PackageLoader("pf_localization.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    page = templates.get_template("report.html").render(
        summary=summary,
        name=Path(summary["bag"]).absolute(),
        findings=findings,
        counts={level: sum(item["severity"] == level for item in findings) for level in SEVERITIES},
        all_is_well=all(finding["severity"] == NOTE for finding in findings),
        stride=recording.samples.stride,
        degrees=math.degrees,
        data=data,
        plotly=(files("plotly") / "package_data/plotly.min.js").read_text(encoding="utf-8"),
    )
    path.write_text(page, encoding="utf-8", errors="replace")


def _columns(samples: list[Sample]) -> dict[str, list[Any]]:
    return {
        "time": _rounded(sample.time for sample in samples),
        "map": [sample.map_id for sample in samples],
        "pose": [_rounded_pose(sample.pose) for sample in samples],
        "otherPose": [_rounded_pose(sample.other_pose) for sample in samples],
        "state": [sample.state for sample in samples],
        "fit": _rounded((sample.fit for sample in samples), 100, 1),
        "ess": _rounded((sample.ess for sample in samples), 1, 1),
        "sigma": _rounded((sample.sigma for sample in samples), 100, 2),
        "sigmaYaw": _rounded((sample.sigma_yaw for sample in samples), 180 / math.pi, 2),
        "update": _rounded((sample.seconds for sample in samples), 1000),
        "error": _rounded((sample.error for sample in samples), 100, 2),
    }


def _frame_columns(frames: list[Frame]) -> dict[str, list[Any]]:
    """Points are flat lists of whole centimetres: the scan's from the base, and the particles'
    from the first of them, which keeps the numbers short wherever the map lies."""
    anchors = [frame.particles[0] if len(frame.particles) else np.zeros(2) for frame in frames]
    return {
        "otherFit": _rounded((frame.other_fit for frame in frames), 100, 1),
        "points": [_centimetres(frame.points) for frame in frames],
        "anchor": [anchor.round(3).tolist() for anchor in anchors],
        "particles": [
            _centimetres(frame.particles - anchor)
            for frame, anchor in zip(frames, anchors, strict=True)
        ],
        "candidates": [[_rounded_pose(pose) for pose in frame.candidates] for frame in frames],
    }


def _change_marks(changes: list[MapChange]) -> dict[str, list[list[float]]]:
    return {
        kind: [
            centre
            for change in changes[:_MAX_CHANGES_DRAWN]
            if change.kind == kind
            for centre in change.centres.round(2).tolist()
        ]
        for kind in ("new", "gone")
    }


def _rounded(values: Iterable[float | None], scale: float = 1, digits: int = 3) -> list[Any]:
    return [None if value is None else round(float(value) * scale, digits) for value in values]


def _rounded_pose(pose: Pose | Iterable[float] | None) -> list[float] | None:
    return None if pose is None else _rounded(pose)


def _centimetres(points: NDArray[Any]) -> list[int]:
    return list(np.rint(points * 100).astype(int).ravel().tolist())
