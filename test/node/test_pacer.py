import numpy as np
import pytest

from pf_localization.node.ros.pacer import LONGEST_TICK, TICK, Pacer


def follow(arrivals):
    """Tick as the pacer says. Returns the ticks' times, and how long each scan waited."""
    pacer, now, ticks, waits = Pacer(), 0.0, [], []
    queue = sorted(arrivals)
    while queue:
        while queue and queue[0] <= now:
            pacer.scan_arrived(queue[0])
            pacer.scans_answered(1)
            waits.append(now - queue.pop(0))
        ticks.append(now)
        now += pacer.delay(now)
    return ticks, waits


def lidar(rate, jitter):
    times = np.arange(1, 60 * rate) / rate
    return list(times + np.random.default_rng(0).normal(0, jitter, len(times)))


def test_a_punctual_lidar_gets_one_tick_for_each_scan():
    ticks, waits = follow(lidar(10, 0.0002))
    assert len(ticks) < 1.1 * len(waits)
    assert np.percentile(waits, 95) < 0.005


@pytest.mark.parametrize(
    "arrivals",
    [lidar(10, 0.01), lidar(1, 0.001), lidar(40, 0.001), lidar(10, 0.001) + lidar(7, 0.001)],
    ids=["jittery", "slow", "fast", "two lidars"],
)
def test_any_other_waits_no_longer_than_on_a_plain_timer(arrivals):
    ticks, waits = follow(arrivals)
    assert np.percentile(waits, 95) <= TICK + 0.001
    assert np.diff(ticks).max() <= LONGEST_TICK + 1e-9


def test_a_scan_that_waits_for_odometry_keeps_the_ticks_coming():
    pacer = Pacer()
    pacer.scan_arrived(0.0)
    pacer.scan_arrived(0.1)
    pacer.scans_answered(1)
    assert pacer.delay(0.11) == TICK
    pacer.scans_answered(1)
    assert pacer.delay(0.11) > 0.09
