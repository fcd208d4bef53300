"""The files that replay writes, and putting them in place all or none."""

import fcntl
import math
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, TextIO

from pf_localization.errors import LocalizationError
from pf_localization.geometry.se2 import FloatArray, Pose
from pf_localization.inputs.result import Result
from pf_localization.localizer.estimate import State

TRAJECTORY, SCANS, REPORT, SUMMARY = FILES = (
    "trajectory.tum",
    "scans.csv",
    "report.html",
    "summary.json",
)
SCAN_COLUMNS = "stamp,state,x,y,yaw,var_x,cov_xy,var_y,var_yaw,fit,ess,particles,resampled"
_STAGING_PREFIX = ".unfinished_"
_BATCH_ROWS = 200


@contextmanager
def staged(out: Path, names: Sequence[str] = FILES) -> Iterator[Path]:
    """A folder to write into. Its files replace the earlier results if the block ends well."""
    created = [folder for folder in (out, *out.parents) if not os.path.exists(folder)]
    try:
        out.mkdir(parents=True, exist_ok=True)
        if in_the_way := [name for name in names if (out / name).is_dir()]:
            raise LocalizationError(f"cannot write {out / in_the_way[0]}: it is a folder")
        with _in_use(out), TemporaryDirectory(prefix=_STAGING_PREFIX, dir=out) as folder:
            yield Path(folder)
            _swap(Path(folder), out, names)
    except OSError as error:
        reason = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise LocalizationError(f"cannot write to {out}: {reason}") from None
    finally:
        for empty in created:
            with suppress(OSError):
                empty.rmdir()


@contextmanager
def _in_use(out: Path) -> Iterator[None]:
    """Hold a shared lock on `out`. A run that finds no other there clears what killed ones left."""
    descriptor = os.open(out, os.O_RDONLY)
    try:
        with suppress(OSError):  # another run holds it, or the file system has no locks
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            for abandoned in out.glob(f"{_STAGING_PREFIX}*"):
                shutil.rmtree(abandoned, ignore_errors=True)
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_SH)
        yield
    finally:
        os.close(descriptor)


def _swap(staging: Path, out: Path, names: Sequence[str]) -> None:
    """All earlier files leave before any new one comes, so old and new never lie side by side."""
    moves = [(out / name, staging / f"earlier_{name}") for name in reversed(names)]
    moves += [(staging / name, out / name) for name in names]  # the last one marks a whole result
    moves = [(source, target) for source, target in moves if source.exists()]
    started = 0
    try:
        for source, target in moves:
            started += 1
            source.replace(target)
    except BaseException:
        for source, target in reversed(moves[:started]):
            if not source.exists():
                target.replace(source)
        raise


class _Row(NamedTuple):
    stamp_ns: int
    state: State
    pose: Pose | None
    covariance: FloatArray | None
    fit: float | None
    ess: float | None
    particles: int | None
    resampled: bool


class ScanTables:
    """Writes trajectory.tum and scans.csv. Rows are formatted in batches, which is faster."""

    def __init__(self, trajectory: TextIO, scans: TextIO) -> None:
        self._trajectory, self._scans = trajectory, scans
        self._rows: list[_Row] = []
        scans.write(SCAN_COLUMNS + "\n")

    def add(self, result: Result) -> None:
        it = result.estimate
        particles = None if it.particles is None else len(it.particles.states)
        figures = it.covariance, it.fit, it.ess, particles, it.resampled
        self._rows.append(_Row(result.stamp_ns, it.state, it.pose, *figures))
        if len(self._rows) == _BATCH_ROWS:
            self.flush()

    def flush(self) -> None:
        for row in self._rows:
            self._write(row)
        self._rows.clear()

    def _write(self, row: _Row) -> None:
        seconds, nanoseconds = divmod(abs(row.stamp_ns), 10**9)
        stamp = f"{'-' * (row.stamp_ns < 0)}{seconds}.{nanoseconds:09d}"
        pose, covariance = ",,", ",,,"
        if row.pose is not None:
            x, y, yaw = row.pose
            position = f"{x:.6f} {y:.6f}"
            qz, qw = math.sin(yaw / 2), math.cos(yaw / 2)
            self._trajectory.write(f"{stamp} {position} 0 0 0 {qz:.9f} {qw:.9f}\n")
            pose = f"{position.replace(' ', ',')},{yaw:.6f}"
        if row.covariance is not None:
            (xx, xy, _), (_, yy, _), (_, _, yaw_yaw) = row.covariance.tolist()
            covariance = f"{xx:.6g},{xy:.6g},{yy:.6g},{yaw_yaw:.6g}"
        fit = "" if row.fit is None else f"{row.fit:.4f}"
        ess = "" if row.ess is None else f"{row.ess:.2f}"
        particles = "" if row.particles is None else row.particles
        self._scans.write(
            f"{stamp},{row.state.value},{pose},{covariance},{fit},{ess},{particles},"
            f"{row.resampled:d}\n"
        )


@contextmanager
def scan_tables(folder: Path) -> Iterator[ScanTables]:
    """Open both tables in a folder."""
    with (folder / TRAJECTORY).open("w") as trajectory, (folder / SCANS).open("w") as scans:
        yield (tables := ScanTables(trajectory, scans))
        tables.flush()
