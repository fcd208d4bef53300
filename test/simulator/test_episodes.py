import itertools
import math

import numpy as np
import pytest

from pf_localization.geometry.se2 import compose, transform_points
from pf_localization.maps.grid import FREE, OCCUPIED, UNKNOWN
from pf_localization.simulator.drive import Drive, Lidar, Scenario
from pf_localization.simulator.episodes import faults, staleness
from pf_localization.simulator.episodes.buildings import BUILDINGS
from pf_localization.simulator.episodes.draw import draw_episode
from pf_localization.simulator.episodes.site_world import SiteWorld
from pf_localization.simulator.messages import TYPESTORE, beam_angles

LIDAR = Lidar(rate=1, noise=0, max_range=8)


def drive_in(building, change=None):
    rng = np.random.default_rng(1)
    site = staleness.Site.of(BUILDINGS[building](rng), rng)
    if change:
        assert change(site, rng)
    return Drive(SiteWorld(site, rng), Scenario(duration=40, speed=1.0, lidars=(LIDAR,)))


def share_on_mapped_walls(drive):
    """Of the returns, placed by the true pose: within about two cells of an occupied one."""
    angles, points = beam_angles(LIDAR), []
    for topic, time, scan in drive:
        if topic == "/scan":
            hit = np.isfinite(scan.ranges)
            ends = np.column_stack([np.cos(angles), np.sin(angles)])[hit] * scan.ranges[hit, None]
            pose = compose(drive.true_pose(time), LIDAR.mounting)
            points.append(transform_points(pose, ends))
    points = np.concatenate(points)
    nudges = itertools.product(np.linspace(-0.08, 0.08, 5), repeat=2)
    return np.any([drive.map.occupancy_at(points + d) == OCCUPIED for d in nudges], axis=0).mean()


def path_of(drive):
    return np.array([drive.true_pose(t)[:2] for t in np.arange(0, drive.scenario.duration, 0.5)])


def first_messages(drive):
    events = itertools.islice(drive, 100)
    return [bytes(TYPESTORE.serialize_cdr(m, m.__msgtype__)) for _, _, m in events]


@pytest.mark.parametrize("building", BUILDINGS)
def test_an_unchanged_building_fits_its_map(building):
    assert share_on_mapped_walls(drive_in(building)) > 0.99


@pytest.mark.parametrize("change", staleness.STALENESS)
def test_each_change_is_seen_on_the_drive_and_leaves_much_that_fits(change):
    in_warehouse = change in (staleness.restocked, staleness.shifted_racks)
    drive = drive_in("warehouse" if in_warehouse else "office", change)
    assert 0.4 < share_on_mapped_walls(drive) < 0.99


def test_the_robot_enters_an_unmapped_wing_and_comes_back():
    drive = drive_in("office", staleness.unmapped_wing)
    visited = [cell for cell, _ in itertools.groupby(drive.map.occupancy_at(path_of(drive)))]
    assert visited[:3] == [FREE, UNKNOWN, FREE]


def test_the_truth_is_scaled_with_a_drawn_plan():
    rng = np.random.default_rng(0)
    site = staleness.Site.of(BUILDINGS["hall"](rng), rng)
    site.drawn_scale = 1.02
    world = SiteWorld(site, rng)
    x, y, _ = world.on_map((site.today.length, 10, 0))
    assert (x, y) == pytest.approx((1.02 * site.today.length, 10.2))
    assert world.map.occupancy_at(np.array([[x, y]])) == OCCUPIED


@pytest.mark.parametrize("fault", [*faults.FAULTS, *faults.SENSOR_FAULTS])
def test_each_fault_changes_the_messages(fault):
    rng = np.random.default_rng(0)
    world = SiteWorld(staleness.Site.of(BUILDINGS["corridor"](rng), rng), rng)
    healthy = Scenario(duration=40, odometry_rate=1, lidars=(Lidar(rate=2, beams=90),))

    def events(scenario):
        drive = Drive(world, scenario)
        return [(time, bytes(TYPESTORE.serialize_cdr(m, m.__msgtype__))) for _, time, m in drive]

    assert events(fault(healthy, rng)[0]) != events(healthy)


def test_one_seed_gives_one_episode():
    first, again, other = draw_episode(3), draw_episode(3), draw_episode(4)
    assert np.array_equal(first.map.cells, again.map.cells)
    assert first_messages(first) == first_messages(again) != first_messages(other)


@pytest.mark.parametrize("seed", range(12))
def test_an_episode_starts_on_the_map_and_has_the_faults_asked_for(seed):
    episode = draw_episode(seed, sensor_faults=seed % 2 == 1, kidnap=seed % 3 == 0)
    path = path_of(episode)
    steps = np.linalg.norm(np.diff(path, axis=0), axis=1)
    assert episode.map.occupancy_at(path[:1]) == FREE
    assert steps[steps < 1].sum() > 10
    assert np.sum(steps > 1) == (seed % 3 == 0)
    assert sum(fault.__name__ in episode.troubles for fault in faults.SENSOR_FAULTS) == seed % 2
    assert all(name in episode.describe() for name in episode.troubles)


def test_a_wrong_map_changes_nothing_else():
    right, wrong = draw_episode(5), draw_episode(5, wrong_map=True)
    assert first_messages(wrong) == first_messages(right)
    assert not math.isclose(wrong.map.cells.size, right.map.cells.size, rel_tol=0.01)
