"""Replay from start to finish: open the inputs, run the pipeline, write the results."""

import json
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from pf_localization.analysis.drive_analysis import DriveAnalysis
from pf_localization.analysis.map_changes.sightings import TO_DRAW, TO_FIND
from pf_localization.analysis.map_findings import map_change_findings
from pf_localization.checks import require, require_function
from pf_localization.errors import LocalizationError
from pf_localization.geometry.se2 import Pose
from pf_localization.inputs.map_keeper import require_walls
from pf_localization.inputs.notices import Notice
from pf_localization.inputs.pipeline import Pipeline
from pf_localization.maps.grid import OccupancyGrid
from pf_localization.maps.map_file import load_map
from pf_localization.models.prepared_map import PreparedMap
from pf_localization.parameters import Parameters
from pf_localization.paths import user_path
from pf_localization.replay import arguments, outputs
from pf_localization.replay.bag import Bag
from pf_localization.replay.feed import feed
from pf_localization.replay.reference import Reference
from pf_localization.replay.summary import FORMAT_VERSION, Tally
from pf_localization.replay.topics import (
    Topics,
    choose_topics,
    require_odometry_choice,
    require_own_map_frame,
)
from pf_localization.report.page import write_report
from pf_localization.report.recording import Recording


def replay(
    bag: str | Path,
    out: str | Path,
    *,
    map_file: str | Path | None = None,
    parameters: Mapping[str, Any] | None = None,
    initial_pose: Pose | None = None,
    reference: str | Path | None = None,
    seed: int | None = None,
    start: float = 0.0,
    duration: float | None = None,
    report: bool = True,
    progress: bool = False,
    prepared: PreparedMap | None = None,
    finished: Callable[[DriveAnalysis], None] | None = None,
) -> dict[str, Any]:
    """Localize a recording and write the results into the folder `out`.

    Args:
        parameters: Values by their ROS names.
        initial_pose: The base's pose at the first scan. Without one, the map is searched.
        reference: A TUM file to score against.
        seed: Sets `random_seed`. Without either, the seed is 0.
        start: Seconds to skip, from the bag's first message.
        duration: Seconds to replay, from `start`.
        prepared: `map_file`, loaded and prepared once for many replays.
        finished: Is handed the analysis at the end, with sightings dense enough to draw from.
            Finding the map's changes is then left to it.

    Returns:
        What summary.json holds.

    Raises:
        LocalizationError: On bad input. Earlier results in `out` are then left as they were.
    """
    began = time.perf_counter()
    for switch in (report, progress):
        require(switch, (int, np.bool_), "True or False for report and progress")
    require(prepared, (PreparedMap, type(None)), "a PreparedMap")
    if finished is not None:
        require_function(finished, "finished")
    given = arguments.given_parameters(parameters, seed)
    settings = Parameters().updated(given)
    initial_pose = arguments.start_pose(initial_pose)
    truth = None if reference is None else Reference(reference)
    if map_file is None:
        map_file = settings.map_file or None

    with Bag(bag) as source, outputs.staged(user_path(out)) as folder:
        span = arguments.span_ns(source, start, duration)
        topics = choose_topics(source, given, needs_map=map_file is None and not prepared)
        require_own_map_frame(source, topics, settings)
        tally = Tally(source.first_ns / 1e9)

        def notify(notice: Notice) -> None:
            tally.note(notice)
            analysis.add_notice(notice)

        pipeline = Pipeline(settings, notify=notify)
        analysis = DriveAnalysis(pipeline, tally.zero, TO_DRAW if finished else TO_FIND)
        recording = Recording(pipeline, analysis) if report else None
        if not prepared and map_file is not None:
            prepared = prepare_map(map_file, settings)
        if prepared:
            pipeline.set_map(prepared, arrival=span[0] / 1e9)
        if initial_pose is not None:
            pipeline.set_pose(initial_pose, arrival=span[0] / 1e9)

        with outputs.scan_tables(folder) as tables:
            for result in feed(source, topics, pipeline, span, progress):
                tables.add(result)
                tally.add(result)
                error = truth.score(result) if truth else None
                incidents = analysis.add(result, error)
                if recording:
                    recording.add(result, error, incidents)
        if pipeline.odometry_source != "tf":
            require_odometry_choice(source, topics)
        _require_some_result(source, topics, tally)
        changes = {} if finished else analysis.map_changes()
        changed = map_change_findings([each for on_map in changes.values() for each in on_map])
        findings = analysis.findings(source.warnings(), changed)
        if finished:
            finished(analysis)

        summary = {
            "format_version": FORMAT_VERSION,
            "bag": str(bag),
            "map": str(map_file or topics.map),
            "initial_pose": initial_pose and list(initial_pose),
            "start_s": float(start),
            "duration_s": (span[1] - span[0]) / 1e9,
            "parameters": {name: _for_json(value) for name, value in given.items()},
            "topics": asdict(topics),
            "odometry_source": pipeline.odometry_source,
            "frames": {"odom": pipeline.odom_frame, "base": pipeline.base_frame},
            **tally.counts(),
            "bad_messages": dict(pipeline.bad_messages),
            "timing": tally.timing(time.perf_counter() - began),
            "errors": truth.errors() if truth else None,
            "calibration": pipeline.calibration(),
            "warnings": source.warnings(),
            "notices": tally.notices,
            "findings": [finding.as_json() for finding in findings],
        }
        (folder / outputs.SUMMARY).write_text(json.dumps(summary, indent=2) + "\n")
        if recording:
            write_report(
                folder / outputs.REPORT, recording, summary, truth.rows if truth else None, changes
            )
    return summary


def prepare_map(map_file: str | Path, parameters: Parameters) -> PreparedMap:
    """Load a map for the localizer, or say why it cannot serve."""
    try:
        return PreparedMap(load_usable_map(map_file), parameters)
    except MemoryError:
        raise LocalizationError(
            f"{map_file}: the map is too large for the memory; crop it, or give it larger cells"
        ) from None


def load_usable_map(map_file: str | Path) -> OccupancyGrid:
    grid = load_map(map_file)
    try:
        require_walls(grid)
    except LocalizationError as refusal:
        raise LocalizationError(f"{map_file}: {refusal}") from None
    return grid


def _for_json(value: object) -> object:
    return str(value) if value in (math.inf, -math.inf) else value  # JSON has no infinity


def _require_some_result(bag: Bag, topics: Topics, tally: Tally) -> None:
    """A replay in which no scan reached the localizer is a failure, not an empty result."""
    if tally.states.total() > tally.dropped.total():
        return
    lidars = ", ".join(topics.scans + topics.clouds)
    if not tally.dropped:
        raise LocalizationError(f"{bag.path} has no readable scan on {lidars} in the time replayed")
    refusals = [notice["text"] for notice in tally.notices if notice["kind"].startswith("bad_")]
    cause = "; ".join([tally.dropped.most_common(1)[0][0], *refusals[:1]])
    raise LocalizationError(f"{bag.path}: no scan on {lidars} could be used: {cause}")
