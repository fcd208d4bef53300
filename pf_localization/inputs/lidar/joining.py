"""Several lidars as one scan, less any that sees other things than the map shows.

A map is drawn at one height. A safety scanner at the ankles sees legs, and under the racks.
"""

from collections.abc import Iterable

import numpy as np

from pf_localization.geometry.se2 import between
from pf_localization.inputs.lidar.sensor import Lidar, UsedScan
from pf_localization.inputs.notices import Notifier
from pf_localization.inputs.odometry.track import OdometryTrack
from pf_localization.localizer.estimate import Estimate, State
from pf_localization.localizer.localizer import Localizer
from pf_localization.models.scan import Scan

COMPANION_AGE = 0.25  # s for which one lidar's scan is joined to the others'
GOOD_FIT = 0.7  # only a lidar that fits the map so well can stand in for another
LEFT_OUT, TAKEN_BACK = 0.65, 0.85  # of the best lidar's fit
FIT_MEMORY = 20  # scans


def recent_scans(lidars: Iterable[Lidar], track: OdometryTrack, now: UsedScan) -> dict[Lidar, Scan]:
    """What each lidar has just seen, from where the base is for the scan `now`."""
    scans = {}
    for lidar in lidars:
        if lidar.latest is now:
            scans[lidar] = now.scan
        elif lidar.latest and abs(now.stamp - lidar.latest.stamp) <= COMPANION_AGE:
            step = between(track.at(now.time), track.at(lidar.latest.time))
            scans[lidar] = lidar.latest.scan.moved(step)
    return scans


def joined(scans: dict[Lidar, Scan]) -> Scan:
    """A lidar that is left out still serves while it is the only one."""
    used = [scan for lidar, scan in scans.items() if not lidar.left_out] or list(scans.values())
    return used[0] if len(used) == 1 else Scan.unchecked(np.concatenate([s.beams for s in used]))


def choose_lidars(
    scans: dict[Lidar, Scan], localizer: Localizer, estimate: Estimate, notifier: Notifier
) -> bool:
    """Compare their fits at the likeliest pose. True if one is newly left out."""
    pose = estimate.pose or next(iter(estimate.candidates), None)
    fits = {}
    for lidar, scan in scans.items():
        fit = localizer.fit_at(pose, scan) if pose else 0.0
        if lidar.fit is not None and estimate.state is State.TRACKING:
            fit = lidar.fit + (fit - lidar.fit) / FIT_MEMORY
        lidar.fit = fits[lidar] = fit
    best, newly = max(fits.values()), False
    for lidar, fit in fits.items():
        was = lidar.left_out
        lidar.left_out = best >= GOOD_FIT and fit < best * (TAKEN_BACK if was else LEFT_OUT)
        if lidar.left_out and not was:
            newly = True
            text = (
                f"lidar {lidar.frame!r} fits the map far worse than another ({fit:.0%} against"
                f" {best:.0%}), and is left out while that lasts"
            )
            notifier.tell("info", f"lidar_left_out:{lidar.frame}", text, repeat_after=np.inf)
    return newly
