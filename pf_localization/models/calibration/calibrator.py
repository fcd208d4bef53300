"""One lidar against the wheels: its clock, its sweep and its mounting, and the wheels' errors."""

import math

from pf_localization.geometry.se2 import Pose, between, is_near, wrap_angle
from pf_localization.models.calibration.least_squares import (
    GROSS,
    TURNING,
    Fit,
    best_lag,
    solved,
)
from pf_localization.models.calibration.scan_pair import PairMatch, ScanPair
from pf_localization.models.calibration.sweep_order import OrderTrials, sweep_time
from pf_localization.models.calibration.timing import Timing, deskewed
from pf_localization.models.calibration.values import CERTAIN, Values
from pf_localization.models.calibration.windows import Wheels, Windows
from pf_localization.models.timed_scan import AS_LISTED, SweepOrder, TimedScan

WINDOW = (0.3, 0.25)  # m or rad of motion that end a window,
WINDOW_SECONDS = (0.15, 1.0)  # but it lasts at least so long, and ends after so long
LEAST_MOTION, MOST_MOTION = (0.03, 0.03), (1.5, 0.8)  # m and rad in a window that is used
# A window like the last says nothing about the clock. Once the rest is known, few are used.
STEADY, STEADY_AFTER, STEADY_ONE_IN = (0.1, 0.1), 30, 3  # m/s and rad/s; windows; of those
# Once all is known, windows only watch for a change, and few are used until one is not as expected.
KNOWN, WATCH_ONE_IN = (0.004, 0.006), 5  # s and m: standard deviations of the lag and the position
UNEXPECTED, ALERT_FOR = (0.06, 0.03), 3  # m and rad by which a window misses; windows
REFIT_SHARE, REFIT_AT_LATEST = 0.2, 20  # of the windows that must be new for another fit; windows
LEAST_OVERLAP = 0.25  # of a pair that is used
POOR_OVERLAP = 0.7  # of the usual one; below it, other starts are tried too
AGREED = 2.0  # m of agreement, after which a reversal is the wheels' fault
RECENT, NEW_LAG = (20, 60), 12.0  # windows, and the nats by which they must favour a distant lag
ASKEW = 6  # windows in a row that go another way than the wheels, as after a knock to the lidar
TELLING_TURN = 0.02  # rad in one sweep, from which the beams' order shows
LEAST_OFFSET = 0.003  # s; a smaller one is not worth correcting


class Calibrator:
    """Give it each scan with `observe`. Until it has learned better, it believes the messages."""

    def __init__(self) -> None:
        self.values = Values(Fit())
        self.agreed = False  # whether the lidar and the wheels have been seen to go the same way
        self.wheels_reversed = False  # whether they have since gone opposite ways
        self._orders, self._windows = OrderTrials(), Windows()
        self._fitted = self._skippable = self._askew = self._alert = 0  # counts of windows
        self._first: tuple[TimedScan, Pose] | None = None  # of the open window, and the wheels then
        self._speeds: Pose = (0.0, 0.0, 0.0)  # in the last window
        self._usual_overlap = 1.0
        self._orders_lag = 0.0  # s, when the trials of the beams' order last started over

    def timing(self, scan: TimedScan, order: SweepOrder | None = None) -> Timing:
        """When the scan's beams were measured. The lag is that of the sweep's middle."""
        order, sigma = order or self._orders.order_of(scan), self.values.lag_sigma
        duration = sweep_time(scan, order)
        offset = measured = self.values.lag + (duration - scan.duration) / 2
        # Most stamps are right, and most of the others are at the sweep's end.
        reach = max(CERTAIN * sigma, LEAST_OFFSET)
        if abs(measured) <= reach:
            offset = 0.0
        elif abs(measured - duration) <= reach / 2:
            offset = duration
        return Timing(order, duration, offset, measured, sigma)

    def observe(self, scan: TimedScan, wheels: Wheels, exact: bool = False) -> bool:
        """True if the values may have changed. The scans' own motion shows only their order."""
        windows = self._windows
        if windows.is_due(scan.middle):
            windows.read_wheels(wheels, scan.middle)
        seconds = scan.start - self._first[0].start if self._first else 0.0
        if 0 < seconds < WINDOW_SECONDS[0]:
            return False
        pose = wheels.at(scan.middle - self.values.lag)
        first, first_pose = self._first or (scan, pose)
        if 0 < seconds < WINDOW_SECONDS[1] and is_near(first_pose, pose, *WINDOW):
            return False
        self._first = (scan, pose)
        if seconds <= 0 or not self._is_telling(reported := between(first_pose, pose), seconds):
            return False
        if exact:
            self._try_orders(first, scan, wheels, reported)
            return True
        expected = self.values.scan_step(reported)
        match = self._match(self._pair(first, scan, wheels), expected)
        if match.overlap < LEAST_OVERLAP:
            return False
        self._try_orders(first, scan, wheels, match.step)
        windows.add(first.middle, scan.middle, match.step, match.information)
        self._count_askew(match.step, expected)
        as_expected = is_near(match.step, expected, *UNEXPECTED)
        self._alert = max(self._alert - 1, 0) if as_expected else ALERT_FOR
        due = min(REFIT_SHARE * len(windows), REFIT_AT_LATEST) if self.agreed else len(windows) / 10
        opposed = match.step[2] * expected[2] < -(TURNING**2)  # as for a mirrored lidar
        if windows.added - self._fitted < due and self._askew != ASKEW and not opposed:
            return False
        windows.read_wheels(wheels, scan.middle)
        self._refit()
        return True

    def _is_telling(self, step: Pose, seconds: float) -> bool:
        """Whether a window with this step of the wheels is worth a match."""
        if is_near(step, (0, 0, 0), *LEAST_MOTION) or not is_near(step, (0, 0, 0), *MOST_MOTION):
            return False
        last, self._speeds = self._speeds, (step[0] / seconds, step[1] / seconds, step[2] / seconds)
        settled = self.agreed and len(self._windows) >= STEADY_AFTER and not self._askew
        if not settled:
            return True
        known = self.values.lag_sigma < KNOWN[0] and self.values.shift_sigma < KNOWN[1]
        steady = is_near(last, self._speeds, *STEADY) and abs(step[2]) < WINDOW[1] / 2
        one_in = WATCH_ONE_IN if known and not self._alert else STEADY_ONE_IN if steady else 1
        self._skippable += one_in > 1
        return self._skippable % one_in == 0

    def _pair(
        self, first: TimedScan, last: TimedScan, wheels: Wheels, order: SweepOrder | None = None
    ) -> ScanPair:
        """Each scan is de-skewed to its own middle, which an error in its timing hardly moves."""
        scans = []
        for scan in (first, last):
            timing, middle = self.timing(scan, order), scan.middle - self.values.lag
            timing = timing._replace(offset=timing.measured)
            scans.append(deskewed(scan, timing, wheels, middle, self.values.scan_step))
        return ScanPair(*scans)

    def _match(self, pair: ScanPair, expected: Pose) -> PairMatch:
        """The wheels only suggest where to look: they, the clock or the mounting may be far off."""
        match, (x, y, turn) = pair.refined(expected), expected
        if not self.agreed or self._askew or match.overlap < POOR_OVERLAP * self._usual_overlap:
            starts = [(-x, -y, turn), (-y, x, turn), (y, -x, turn), (x, y, -turn), (-x, -y, -turn)]
            starts += [(x, y, turn + step * WINDOW[1]) for step in (-2, -1, 1, 2)]
            match = match.beside(pair.refined(pair.best_of(starts)))
        self._usual_overlap += 0.1 * (match.overlap - self._usual_overlap)
        return match

    def _try_orders(self, first: TimedScan, last: TimedScan, wheels: Wheels, step: Pose) -> None:
        turn_rate = step[2] / (last.start - first.start)
        if abs(turn_rate * sweep_time(last, AS_LISTED)) > TELLING_TURN:
            self._orders.on_turn(
                last, lambda order: self._pair(first, last, wheels, order).refined(step, 3).overlap
            )

    def _count_askew(self, seen: Pose, expected: Pose) -> None:
        if self.agreed and min(math.hypot(*seen[:2]), math.hypot(*expected[:2])) > WINDOW[0] / 2:
            angle = math.atan2(seen[1], seen[0]) - math.atan2(expected[1], expected[0])
            self._askew = self._askew % ASKEW + 1 if abs(wrap_angle(angle)) > GROSS[1] else 0

    def _refit(self) -> None:
        windows, last, lag = self._windows, self.values.fit, self.values.lag
        self._fitted = windows.added
        if self._askew == ASKEW:
            lately = Values(solved(windows, windows.latest(ASKEW), last, lag))
            if lately.turned and not lately.reversed:
                windows.keep_only(ASKEW)
            self.wheels_reversed |= lately.turned and lately.reversed
        for count in RECENT:
            distant, lead = best_lag(windows, windows.latest(count), last)
            if lead > NEW_LAG:  # too far off for Gauss-Newton steps, or the clock has stepped
                windows.keep_only(count)
                lag = distant
                break
        values = Values(solved(windows, windows.latest(), last, lag))
        if abs(values.lag - self._orders_lag) > max(10 * LEAST_OFFSET, 2 * values.lag_sigma):
            self._orders_lag = values.lag
            self._orders.start_over()
        if self.agreed and values.reversed:
            return
        self.values = values
        within = abs(values.error[2]) + CERTAIN * values.yaw_sigma < GROSS[1]
        self.agreed |= within and values.fit.travel >= AGREED
