"""Keeps the pose, and the scan seen from it, in a file that survives a restart."""

from __future__ import annotations

import json
import math
import os
import uuid
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pf_localization.errors import LocalizationError
from pf_localization.geometry.se2 import is_near
from pf_localization.limits import MAX_COORDINATE
from pf_localization.parameters import Parameters
from pf_localization.paths import user_path

if TYPE_CHECKING:
    from pf_localization.localizer.estimate import Memory

FORMAT_VERSION = 1
MAX_FILE_BYTES = 20_000_000
PARKED_PERIOD = 60.0  # s between writes while the pose stands still, to spare SD cards
PARKED_DISTANCE, PARKED_ANGLE = 0.02, 0.01  # m, rad


def saved_pose_path(settings: Parameters, namespace: str) -> Path:
    """`saved_pose_filepath`, or else a file of this namespace's own under ROS_HOME."""
    if settings.saved_pose_filepath:
        return user_path(settings.saved_pose_filepath)
    home = Path(os.path.expanduser(os.environ.get("ROS_HOME") or "~/.ros"))
    return home / "pf_localization" / namespace.strip("/") / "saved_pose.json"


def write_memory(memory: Memory, path: Path) -> None:
    """Replace the file in one step, so that a power cut leaves either the old one or the new."""
    content = {
        "format_version": FORMAT_VERSION,
        "map_fingerprint": memory.map_fingerprint,
        "pose": [float(value) for value in memory.pose],
        "points": np.round(memory.points.astype(float), 3).tolist(),
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.parent / f"{path.name}.{uuid.uuid4().hex}.tmp"  # another node may share the path
    try:
        with draft.open("w", encoding="utf-8") as file:
            file.write(json.dumps(content))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def read_memory(path: Path) -> Memory | None:
    """The saved pose, or None if there is no file.

    Raises:
        LocalizationError: If the file is unreadable, damaged or of another format.
    """
    from pf_localization.localizer.estimate import Memory  # it needs Numba: see lifecycle.py

    try:
        with path.open("rb") as file:
            content = json.loads(file.read(MAX_FILE_BYTES))
        if content["format_version"] != FORMAT_VERSION:
            raise ValueError(f"its format version is not {FORMAT_VERSION}")
        x, y, yaw = map(float, content["pose"])
        points = np.array(content["points"], dtype=float).reshape(len(content["points"]), 2)
        if not np.all(np.abs([x, y, yaw, *points.ravel()]) < MAX_COORDINATE):
            raise ValueError("its numbers are out of range")
        return Memory((x, y, yaw), points, str(content["map_fingerprint"]))
    except FileNotFoundError:
        return None
    except (OSError, ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
        raise LocalizationError(f"cannot use the saved pose in {path}: {error}") from error


class PoseSaver:
    """Writes at `save_pose_rate`, on a thread of its own, because a disk can stall."""

    def __init__(self, namespace: str, warn: Callable[[str], None]) -> None:
        self._namespace = namespace
        self._writer = ThreadPoolExecutor(max_workers=1)
        self._warn = warn
        self._writing: Future[None] | None = None
        self._saved: Memory | None = None
        self._checked_at = self._saved_at = -math.inf
        self._failing = False

    def tick(self, remember: Callable[[], Memory | None], settings: Parameters, now: float) -> None:
        """Save what `remember` gives, if a write is due."""
        rate = settings.save_pose_rate
        if rate <= 0 or now < self._checked_at + 1 / rate:
            return
        if (self._writing and not self._writing.done()) or (memory := remember()) is None:
            return
        self._checked_at = now
        if now > self._saved_at + PARKED_PERIOD or self._differs(memory):
            self._saved_at = now
            self.save(memory, settings)

    def save(self, memory: Memory, settings: Parameters) -> None:
        """Save now, unless saving is switched off."""
        if settings.save_pose_rate > 0:
            path = saved_pose_path(settings, self._namespace)
            self._writing = self._writer.submit(self._write, memory, path)

    def wait(self) -> None:
        """Return once all that was saved has been written."""
        if self._writing:
            self._writing.result()

    def _differs(self, memory: Memory) -> bool:
        return (
            self._saved is None
            or memory.map_fingerprint != self._saved.map_fingerprint
            or not is_near(memory.pose, self._saved.pose, PARKED_DISTANCE, PARKED_ANGLE)
        )

    def _write(self, memory: Memory, path: Path) -> None:
        try:
            write_memory(memory, path)
            self._saved, self._failing = memory, False
        except OSError as error:
            if not self._failing:
                self._warn(f"cannot save the pose to {path}: {error.strerror}")
            self._failing = True
