"""In which order a lidar measures its beams. De-skewed in that order, two scans agree best.

Some drivers list the beams backwards, some begin the list in the middle of the sweep, some leave
the beams' times out, and some take the skew out themselves.
"""

from collections.abc import Callable

from pf_localization.models.timed_scan import AS_LISTED, AT_ONCE, SweepOrder, TimedScan

SEAMS = 16  # places around the circle at which a sweep may begin
FULL_CIRCLE = 0.9  # of a turn; a narrower view begins at its edge
MAX_TRIALS = 24  # in one round
FAIR_TRIALS = 3  # after so many, an order must lead the one in use to stay in
FIRST_PAUSE, LONGEST_PAUSE = 100, 1000  # turns from one round to the next; it doubles
CLEARLY_BETTER = 0.15  # overlap, summed over trials, by which an order must lead another


class OrderTrials:
    """In each round, all orders are tried in the robot's turns, and drop out as they trail."""

    def __init__(self) -> None:
        self._learned: SweepOrder | None = None
        self._scores: dict[SweepOrder, float] = {}  # of those that are still in
        self._turns, self._pause = 0, FIRST_PAUSE

    def order_of(self, scan: TimedScan) -> SweepOrder:
        return self._learned or claimed_order(scan)

    def start_over(self) -> None:
        self._turns = 0

    def on_turn(self, scan: TimedScan, overlap_in: Callable[[SweepOrder], float]) -> None:
        """Take a pair of scans from a turn. `overlap_in` says how they agree in an order."""
        if self._turns >= self._pause:
            self._turns, self._pause = 0, min(2 * self._pause, LONGEST_PAUSE)
        in_use = self.order_of(scan)
        if not self._turns:
            self._scores = dict.fromkeys([in_use, *_possible_orders(scan)], 0.0)
        self._turns += 1
        if self._turns > MAX_TRIALS or len(self._scores) == 1:
            return
        scores = {order: score + overlap_in(order) for order, score in self._scores.items()}
        best = max(scores, key=scores.__getitem__)
        # Only one that may yet beat the order in use is worth its cost.
        least = scores[best] - CLEARLY_BETTER
        if scores.get(in_use, least) <= least:
            in_use = self._learned = best
        least = scores[best] - CLEARLY_BETTER / self._turns
        if self._turns >= FAIR_TRIALS:
            least = max(least, scores[in_use])
        self._scores = {
            order: score for order, score in scores.items() if score > least or order == in_use
        }


def _possible_orders(scan: TimedScan) -> list[SweepOrder]:
    seams = range(SEAMS if scan.circle >= FULL_CIRCLE else 1)
    return [AT_ONCE, *(SweepOrder(way, seam / SEAMS) for seam in seams for way in (1, -1))]


def claimed_order(scan: TimedScan) -> SweepOrder:
    return AS_LISTED if scan.duration else AT_ONCE


def sweep_time(scan: TimedScan, order: SweepOrder) -> float:
    """Seconds from the first beam to the last. With none claimed, a turn takes one period."""
    return (scan.duration or scan.circle * scan.period) if order.direction else 0.0
