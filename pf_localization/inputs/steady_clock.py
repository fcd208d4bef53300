"""The localizer's time. It bridges a step of the stamps, in which nobody can carry a robot off."""

from pf_localization.inputs.lidar.pairing import LATEST_DELIVERY, SAME_CLOCK


class SteadyClock:
    def __init__(self) -> None:
        self._last: tuple[float, float] | None = None  # a scan's time, and its arrival
        self._shift = 0.0

    def read(self, time: float, arrival: float) -> float:
        """For each scan in turn, from its time on the odometry's clock."""
        last_time, last_arrival = self._last or (time, arrival)
        elapsed, waited = time - last_time, max(arrival - last_arrival, 0.0)
        if not -SAME_CLOCK < elapsed < waited + LATEST_DELIVERY:
            self._shift += waited - elapsed
        self._last = (time, arrival)
        return time + self._shift
