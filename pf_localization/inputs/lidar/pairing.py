"""Holding each scan until odometry covers it, and finding its time on the odometry's clock."""

import math
from dataclasses import dataclass

from pf_localization.errors import LocalizationError
from pf_localization.geometry import se3
from pf_localization.inputs.lidar.sensor import Lidar
from pf_localization.inputs.lidar.sweeps import Sweep
from pf_localization.inputs.notices import Notifier
from pf_localization.inputs.odometry.source import Odometry
from pf_localization.inputs.odometry.track import MAX_EXTRAPOLATION
from pf_localization.inputs.sensor_faults import tell_of_clock
from pf_localization.limits import MAX_LIDARS

SAME_CLOCK = 1.0  # s; stamps farther apart than this, for the same arrival, are on two clocks
LATEST_DELIVERY = 10.0  # s that a scan on the odometry's clock may be held up on its way
FIRST_ODOMETRY = 1.0  # s after the first scan, from which the scans go on without any
MIN_WAIT = 0.1  # s, whatever `transform_tolerance` says
LIVE_LOOKAHEAD = 0.025  # s that the live node extrapolates odometry rather than wait for it
REORDER_WAIT = 0.25  # s that a replay holds a scan for an earlier one from another lidar
MAX_HELD = 500  # scans
MAX_BACKLOG = 0.05  # s of work that the live node does on scans that newer ones have overtaken


@dataclass(eq=False, slots=True)
class HeldScan:
    lidar: Lidar | None
    sweep: Sweep | None
    stamp_ns: int
    arrival: float
    duration: float = 0.0  # s of the sweep
    time: float = math.nan  # the stamp on the odometry's clock, once paired
    mounting: se3.Transform | None = None  # on TF
    dropped: str | None = None  # the cause

    @property
    def end(self) -> float:
        """Seconds from the stamp to the last beam measured, as the message claims."""
        return max(self.duration, 0.0) + (self.sweep.delay if self.sweep else 0.0)


class ScanQueue:
    def __init__(self, odometry: Odometry, notifier: Notifier, live: bool) -> None:
        self.held: list[HeldScan] = []
        self.lidars: dict[tuple[str, str], Lidar] = {}  # by topic and frame
        self._odometry, self._notifier, self._live = odometry, notifier, live
        self._patience = MIN_WAIT  # s
        self._first_arrival: float | None = None

    def add(self, topic: str, frame: str, sweep: Sweep, stamp_ns: int, arrival: float) -> bool:
        """False if the scan is stale, and so no sign of life."""
        lidar = self.lidars.get((topic, frame))
        if lidar is None:
            if len(self.lidars) >= MAX_LIDARS:
                raise LocalizationError(f"scans come from over {MAX_LIDARS} frames")
            lidar = self.lidars[topic, frame] = Lidar(frame)
        duration = lidar.sweep_duration(stamp_ns / 1e9, arrival, sweep.duration)
        if duration != sweep.duration:
            text = f"beam timing of {frame!r} does not fit its scan period and is disregarded"
            self._notifier.tell("warning", "beam_timing", text, repeat_after=math.inf)
        self._odometry.find_frames(frame)
        dropped = "frozen lidar" if self._is_stale(lidar, sweep, arrival) else None
        self.held.append(HeldScan(lidar, sweep, stamp_ns, arrival, duration, dropped=dropped))
        self._keep_time(self.held[-1])
        if self._first_arrival is None:
            self._first_arrival = arrival
        return not dropped

    def release(self, now: float, tolerance: float) -> list[HeldScan]:
        """The scans that are paired or given up on, in stamp order."""
        self._odometry.find_frames()
        if not (self._odometry.track.times or self._odometry.in_use):
            self._wait_for_odometry(now)
        if len(self.held) > 1:
            self.held.sort(key=self._order)
        reordering = len(self.lidars) > 1 and not self._live
        self._patience = max(tolerance, MIN_WAIT)
        patience = self._patience if len(self.held) <= MAX_HELD else 0.0
        released, waiting = [], []
        blocked: set[Lidar | None] = set()
        for scan in self.held:
            waited = abs(now - scan.arrival)
            expired = waited >= patience
            behind = bool(blocked) if reordering else scan.lidar in blocked
            early = reordering and waited < REORDER_WAIT
            if (expired or not (behind or early)) and self._pair(scan, expired, now):
                released.append(scan)
            else:
                waiting.append(scan)
                if behind or early or not math.isnan(scan.time):  # else it may be a stray
                    blocked.add(scan.lidar)
        self.held = waiting
        return released

    def skip_overtaken(self, released: list[HeldScan], seconds_each: float) -> None:
        """In the live node, drop the scans that would make newer ones wait."""
        for index, scan in enumerate(released if self._live else ()):
            newer = sum(later.lidar is scan.lidar for later in released[index + 1 :])
            if newer * seconds_each > MAX_BACKLOG:
                scan.dropped = scan.dropped or "overload"

    def _wait_for_odometry(self, now: float) -> None:
        if self._first_arrival is not None and abs(now - self._first_arrival) >= FIRST_ODOMETRY:
            self._odometry.give_up()
            for scan in sorted(self.held, key=lambda scan: scan.arrival):
                self._keep_time(scan)

    def _keep_time(self, scan: HeldScan) -> None:
        if scan.lidar and self._odometry.absent:
            end = scan.stamp_ns and scan.stamp_ns / 1e9 + scan.end
            self._odometry.keep_time(scan.lidar.frame, end, scan.arrival)

    def _is_stale(self, lidar: Lidar, sweep: Sweep, arrival: float) -> bool:
        track, repeats = self._odometry.track, lidar.repeats
        # In the open, a scan with no returns is the same wherever the robot goes.
        if not (track.times and lidar.latest and len(lidar.latest.scan)):
            return False
        was_frozen = repeats.frozen
        odometry = None if self._odometry.absent else track.at(track.times[-1])
        stale = repeats.is_stale(sweep.readings, odometry, arrival)
        if repeats.frozen != was_frozen:
            all_frozen = all(each.repeats.frozen for each in self.lidars.values())
            for each in self.lidars.values():
                text = (
                    f"lidar {each.frame!r} is frozen: it repeats one scan while the robot moves."
                    " Check its cable, power and driver"
                )
                level, kind = "error" if all_frozen else "warning", f"frozen_lidar:{each.frame}"
                self._notifier.set_fault(level, kind, text * each.repeats.frozen)
        return stale

    def _order(self, scan: HeldScan) -> float:
        if scan.lidar and scan.lidar.own_clock and self._odometry.track.times:
            return self._odometry.clock_at(scan.arrival)[1] - scan.end
        return scan.stamp_ns / 1e9

    def _pair(self, scan: HeldScan, expired: bool, now: float) -> bool:
        """Fill in the scan's time and mounting, or why it is dropped. False: it must wait."""
        lidar, odometry = scan.lidar, self._odometry
        if scan.dropped or lidar is None:
            return True
        track = odometry.track
        time = self._time_of(scan, lidar, expired) if track.times and odometry.frames else None
        scan.time = math.nan if time is None else time
        if not (expired or scan.dropped):
            lookahead = LIVE_LOOKAHEAD if self._live else 1e-6
            end = max(scan.end - lidar.timing.offset, 0.0)
            if time is None or time + end > track.times[-1] + lookahead:
                return False
        stopped = expired and self._live and odometry.heartbeat.silence(now)
        if time is None or stopped or not track.covers(time):
            scan.dropped = scan.dropped or "no odometry"
            return True

        mounting = odometry.mounting(lidar.frame, time)
        if mounting is None and not lidar.assumed_at_base:
            if not expired:
                return False
            lidar.assumed_at_base = True
            text = f"TF has no mounting for {lidar.frame!r}: assuming that it sits at the base"
            self._notifier.tell("warning", f"no_mounting:{lidar.frame}", text)
        scan.mounting = mounting
        return True

    def _time_of(self, scan: HeldScan, lidar: Lidar, expired: bool) -> float | None:
        """The scan's stamp on the odometry's clock; None until more odometry can tell."""
        odometry = self._odometry
        stamp, newest = scan.stamp_ns / 1e9, odometry.track.times[-1]
        earliest, likely, latest = odometry.clock_at(scan.arrival)
        by_arrival = likely - scan.end
        if lidar.own_clock:
            if not self._on_time(stamp, scan.arrival):
                lidar.clock_gap = stamp - by_arrival
                return by_arrival
            lidar.own_clock, lidar.clock_gap = False, 0.0
            tell_of_clock(lidar, self._notifier)

        # Scans that came later are on the odometry's clock: is this one a glitch, or left behind?
        overtaken = lidar.arrival > scan.arrival and self._on_time(lidar.stamp, lidar.arrival)
        left_behind = overtaken and stamp > max(newest, lidar.stamp) + MAX_EXTRAPOLATION
        # A stamp that steady odometry has not reached in the whole wait is ahead of its clock.
        flowing = expired and odometry.last_arrival >= scan.arrival
        ahead = stamp > max(newest, latest) + MAX_EXTRAPOLATION
        unreached = flowing and ahead and odometry.track.period() < MAX_EXTRAPOLATION
        unstamped = not stamp and earliest > MAX_EXTRAPOLATION
        agrees = earliest - SAME_CLOCK <= stamp <= latest + SAME_CLOCK
        if agrees and not (unreached or unstamped or left_behind):
            lidar.stamps_agreed = True
            return stamp
        in_order = not unstamped and (lidar.latest is None or stamp > lidar.latest.stamp)
        if lidar.stamps_agreed and in_order and earliest - LATEST_DELIVERY < stamp <= newest:
            return stamp
        if overtaken:
            scan.dropped = "stray stamp"
            return None
        if not flowing:
            return None  # the odometry may be catching up, or about to show the same jump
        lidar.stamps_agreed, lidar.own_clock, lidar.clock_gap = False, True, stamp - by_arrival
        tell_of_clock(lidar, self._notifier)
        return by_arrival

    def _on_time(self, stamp: float, arrival: float) -> bool:
        """Stricter than SAME_CLOCK, so that an offset near that does not switch to and fro."""
        earliest, _, latest = self._odometry.clock_at(arrival)
        ahead = min(SAME_CLOCK / 2, self._patience)
        return stamp != 0 and earliest - SAME_CLOCK / 2 <= stamp <= latest + ahead
