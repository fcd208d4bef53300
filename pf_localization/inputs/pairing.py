"""Holding each scan until odometry covers it, and finding its time on the odometry's clock."""

import math
from dataclasses import dataclass

from pf_localization.errors import LocalizationError
from pf_localization.geometry import se3
from pf_localization.inputs.lidar import Lidar
from pf_localization.inputs.notices import Notifier
from pf_localization.inputs.odometry import Odometry
from pf_localization.inputs.odometry_track import MAX_EXTRAPOLATION
from pf_localization.inputs.sweeps import Sweep
from pf_localization.limits import MAX_LIDARS

SAME_CLOCK = 1.0  # s; stamps farther apart than this, for the same arrival, are on two clocks
LATEST_DELIVERY = 10.0  # s that a scan on the odometry's clock may be held up on its way
MIN_WAIT = 0.1  # s, whatever `transform_tolerance` says
LIVE_LOOKAHEAD = 0.025  # s that the live node extrapolates odometry rather than wait for it
REORDER_WAIT = 0.25  # s that a replay holds a scan for an earlier one from another lidar
MAX_HELD = 500  # scans


@dataclass(eq=False)
class HeldScan:
    lidar: Lidar | None
    sweep: Sweep | None
    stamp_ns: int
    arrival: float
    duration: float = 0.0  # s of the sweep
    time: float = math.nan  # the stamp on the odometry's clock, once paired
    mounting: se3.Transform = se3.IDENTITY
    dropped: str | None = None  # the cause


class ScanQueue:
    def __init__(self, odometry: Odometry, notifier: Notifier, live: bool) -> None:
        self.held: list[HeldScan] = []
        self.lidars: dict[tuple[str, str], Lidar] = {}  # by topic and frame
        self._odometry, self._notifier, self._live = odometry, notifier, live

    def add(self, topic: str, frame: str, sweep: Sweep, stamp_ns: int, arrival: float) -> None:
        lidar = self.lidars.get((topic, frame))
        if lidar is None:
            if len(self.lidars) >= MAX_LIDARS:
                raise LocalizationError(f"scans come from over {MAX_LIDARS} frames")
            lidar = self.lidars[topic, frame] = Lidar(frame)
        duration = lidar.sweep_duration(stamp_ns / 1e9, sweep.duration)
        if duration != sweep.duration:
            text = f"beam timing of {frame!r} does not fit its scan period and is disregarded"
            self._notifier.tell("warning", "beam_timing", text, repeat_after=math.inf)
        self._odometry.find_frames(frame)
        self.held.append(HeldScan(lidar, sweep, stamp_ns, arrival, duration))

    def release(self, now: float, tolerance: float) -> list[HeldScan]:
        """The scans that are paired or given up on, in stamp order."""
        self._odometry.find_frames()
        if len(self.held) > 1:
            self.held.sort(key=lambda scan: scan.stamp_ns)
        reordering = len(self.lidars) > 1 and not self._live
        patience = max(tolerance, MIN_WAIT) if len(self.held) <= MAX_HELD else 0.0
        released, waiting = [], []
        blocked: set[Lidar | None] = set()
        for scan in self.held:
            waited = abs(now - scan.arrival)
            expired = waited >= patience
            behind = bool(blocked) if reordering else scan.lidar in blocked
            early = reordering and waited < REORDER_WAIT
            if (expired or not (behind or early)) and self._pair(scan, expired):
                released.append(scan)
            else:
                waiting.append(scan)
                blocked.add(scan.lidar)
        self.held = waiting
        return released

    def _pair(self, scan: HeldScan, expired: bool) -> bool:
        """Fill in the scan's time and mounting, or why it is dropped. False: it must wait."""
        lidar, times = scan.lidar, self._odometry.track.times
        if scan.dropped or lidar is None:
            return True
        time = self._time_of(scan, lidar, expired) if times and self._odometry.frames else None
        if time is not None:
            lookahead = LIVE_LOOKAHEAD if self._live else 1e-6
            if not expired and time + max(scan.duration, 0.0) > times[-1] + lookahead:
                return False
        if (
            time is None
            or not time - times[0] >= -MAX_EXTRAPOLATION
            or (time > times[-1] + MAX_EXTRAPOLATION)
        ):
            if time is None and not expired:
                return False
            scan.dropped = "no odometry"
            return True

        mounting = self._odometry.mounting(lidar.frame, time)
        if mounting is None and not lidar.assumed_at_base:
            if not expired:
                return False
            lidar.assumed_at_base = True
            text = f"TF has no mounting for {lidar.frame!r}: assuming that it sits at the base"
            self._notifier.tell("warning", f"no_mounting:{lidar.frame}", text)
        scan.time, scan.mounting = time, mounting or se3.IDENTITY
        return True

    def _time_of(self, scan: HeldScan, lidar: Lidar, expired: bool) -> float | None:
        """The scan's stamp on the odometry's clock; None until more odometry can tell."""
        stamp, newest = scan.stamp_ns / 1e9, self._odometry.track.times[-1]
        heard = self._odometry.heartbeat.last or 0.0
        at_arrival = newest + (scan.arrival - heard)
        offset = stamp - at_arrival
        # A paused simulator stops the stamps but not the arrivals, hence the second test.
        if abs(offset) <= SAME_CLOCK or (abs(stamp - newest) <= SAME_CLOCK and not lidar.own_clock):
            lidar.stamps_agreed, lidar.own_clock = True, False
            return stamp
        in_order = lidar.latest is None or stamp >= lidar.latest[0]
        if lidar.stamps_agreed and in_order and abs(offset) < LATEST_DELIVERY and offset < 0:
            return stamp
        if not lidar.own_clock:
            if not expired or heard < scan.arrival:
                return None  # the odometry may be catching up, or about to show the same jump
            lidar.stamps_agreed, lidar.own_clock = False, True
            text = (
                f"stamps of {lidar.frame!r} are {offset:+.1f} s from the odometry's: pairing by"
                " arrival. Check use_sim_time and that the computers' clocks agree"
            )
            self._notifier.tell("warning", f"clock_offset:{lidar.frame}", text, math.inf)
        return at_arrival - max(scan.duration, 0.0)
