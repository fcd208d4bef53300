"""The data that the page's scripts draw, as scripts/data.js reads it."""

import base64
import math
import shlex
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pf_localization.analysis.map_changes.changes import MapChange
from pf_localization.geometry.se2 import FloatArray
from pf_localization.report.map_picture import map_picture
from pf_localization.report.recording import MAX_SAMPLES, STATES, Frame, Recording, Sample

MAX_CHANGED_BLOCKS = 4_000  # of each kind, on each map


def page_data(
    recording: Recording,
    summary: Mapping[str, Any],
    reference: FloatArray | None,
    changes: Mapping[int, list[MapChange]],
) -> dict[str, Any]:
    frames = recording.frames()
    if reference is not None:
        reference = reference[:: 1 + len(reference) // MAX_SAMPLES, 1:3].round(3)
    return {
        "states": [state.value for state in STATES],
        "maps": [
            {"id": key, "picture": map_picture(grid), **_changed_blocks(changes[key])}
            for key, grid in sorted(recording.analysis.maps.grids.items())
        ],
        "samples": _columns(recording.samples()),
        "frames": _columns([frame.sample for frame in frames]) | _frame_columns(frames),
        "findings": [
            {"severity": finding["severity"], "occurrences": finding["occurrences"]}
            for finding in summary["findings"]
        ],
        "reference": None if reference is None else reference.tolist(),
        "command": _command(summary),
    }


def _command(summary: Mapping[str, Any]) -> str:
    """The replay that made the page, without its span and its start pose."""
    words = ["pf-localization", "replay", summary["bag"], "--out", "moment"]
    if not summary["topics"]["map"]:
        words += ["--map", summary["map"]]
    for name, value in summary["parameters"].items():
        words += ["-p", f"{name}:={str(value).lower() if isinstance(value, bool) else value}"]
    return shlex.join(words)


def _columns(samples: list[Sample]) -> dict[str, list[Any]]:
    return {
        "time": _rounded(sample.time for sample in samples),
        "map": [sample.map_id for sample in samples],
        "run": [sample.run for sample in samples],
        "pose": [sample.pose and _rounded(sample.pose) for sample in samples],
        "otherPose": [sample.other_pose and _rounded(sample.other_pose) for sample in samples],
        "state": [sample.state for sample in samples],
        "fit": _rounded((sample.fit for sample in samples), 100, 1),
        "weight": _rounded((sample.weight for sample in samples), 100, 1),
        "ess": _rounded((sample.ess for sample in samples), 1, 1),
        "sigma": _rounded((sample.sigma for sample in samples), 100, 2),
        "sigmaYaw": _rounded((sample.sigma_yaw for sample in samples), 180 / math.pi, 2),
        "update": _rounded((sample.seconds for sample in samples), 1000),
        "error": _rounded((sample.error for sample in samples), 100, 2),
    }


def _frame_columns(frames: list[Frame]) -> dict[str, list[Any]]:
    """The scan's points count from the base, and the particles from the middle one of them."""
    anchors = [
        frame.particles[len(frame.particles) // 2] if len(frame.particles) else np.zeros(2)
        for frame in frames
    ]
    return {
        "otherFit": _rounded((frame.other_fit for frame in frames), 100, 1),
        "remark": [frame.remark for frame in frames],
        "points": [_packed(frame.points) for frame in frames],
        "anchor": [_rounded(anchor) for anchor in anchors],
        "particles": [
            _packed(frame.particles - anchor) for frame, anchor in zip(frames, anchors, strict=True)
        ],
        "unlisted": [[frame.unlisted[0], round(100 * frame.unlisted[1], 1)] for frame in frames],
        "rivals": [
            [
                {"pose": _rounded(pose), "percent": round(100 * float(weight), 1)}
                for pose, weight in frame.rivals
            ]
            for frame in frames
        ],
    }


def _changed_blocks(changes: list[MapChange]) -> dict[str, list[list[float]]]:
    return {
        kind: [
            centre
            for change in changes
            if change.kind == kind
            for centre in change.centres.round(2).tolist()
        ][:MAX_CHANGED_BLOCKS]
        for kind in ("new", "gone", "glass")
    }


def _rounded(values: Iterable[float | None], scale: float = 1, digits: int = 3) -> list[Any]:
    return [None if value is None else round(float(value) * scale, digits) for value in values]


def _packed(points: NDArray[Any]) -> str:
    """Whole centimetres as 16-bit integers, in base 64. Points beyond 327 m are left out."""
    centimetres = np.rint(points * 100)
    if len(points) and np.abs(centimetres).max() >= 2**15:
        centimetres = centimetres[np.abs(centimetres).max(axis=1) < 2**15]
    return base64.b64encode(centimetres.astype("<i2").tobytes()).decode()
