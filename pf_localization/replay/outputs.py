"""The files that replay writes, and putting them in place all or none."""

import fcntl
import math
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TextIO

from pf_localization.errors import LocalizationError
from pf_localization.inputs.result import Result

TRAJECTORY, SCANS, REPORT, SUMMARY = FILES = (
    "trajectory.tum",
    "scans.csv",
    "report.html",
    "summary.json",
)
SCAN_COLUMNS = "stamp,state,x,y,yaw,var_x,cov_xy,var_y,var_yaw,fit,ess,particles,resampled"
_STAGING_PREFIX = ".unfinished_"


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


class ScanTables:
    """Writes trajectory.tum and scans.csv, a row at a time."""

    def __init__(self, trajectory: TextIO, scans: TextIO) -> None:
        self._trajectory, self._scans = trajectory, scans
        scans.write(SCAN_COLUMNS + "\n")

    def add(self, result: Result) -> None:
        stamp_ns, estimate = result.stamp_ns, result.estimate
        seconds, nanoseconds = divmod(abs(stamp_ns), 10**9)
        stamp = f"{'-' * (stamp_ns < 0)}{seconds}.{nanoseconds:09d}"
        pose, covariance = ",,", ",,,"
        if estimate.pose is not None:
            x, y, yaw = estimate.pose
            position = f"{x:.6f} {y:.6f}"
            qz, qw = math.sin(yaw / 2), math.cos(yaw / 2)
            self._trajectory.write(f"{stamp} {position} 0 0 0 {qz:.9f} {qw:.9f}\n")
            pose = f"{position.replace(' ', ',')},{yaw:.6f}"
        if estimate.covariance is not None:
            (xx, xy, _), (_, yy, _), (_, _, yaw_yaw) = estimate.covariance.tolist()
            covariance = f"{xx:.6g},{xy:.6g},{yy:.6g},{yaw_yaw:.6g}"
        fit = "" if estimate.fit is None else f"{estimate.fit:.4f}"
        ess = "" if estimate.ess is None else f"{estimate.ess:.2f}"
        particles = "" if estimate.particles is None else len(estimate.particles.states)
        self._scans.write(
            f"{stamp},{estimate.state.value},{pose},{covariance},{fit},{ess},{particles},"
            f"{estimate.resampled:d}\n"
        )


@contextmanager
def scan_tables(folder: Path) -> Iterator[ScanTables]:
    """Open both tables in a folder."""
    with (folder / TRAJECTORY).open("w") as trajectory, (folder / SCANS).open("w") as scans:
        yield ScanTables(trajectory, scans)
