import itertools
import math
from collections import Counter

import numpy as np
import pytest

from pf_localization.errors import LocalizationError
from pf_localization.geometry.se2 import between, compose, is_near, transform_points
from pf_localization.maps.grid import FREE, OCCUPIED, OccupancyGrid
from pf_localization.maps.map_file import load_map
from pf_localization.simulator.drive import Lidar, Scenario, simulate
from pf_localization.simulator.floor_plans import FLOOR_PLANS
from pf_localization.simulator.messages import TYPESTORE, planar, stamp_of
from pf_localization.simulator.scenario import WORLD_NAMES

EXACT_ODOMETRY = {
    "odometry_noise": 0,
    "odometry_scale": 1,
    "odometry_turn_scale": 1,
    "yaw_creep": 0,
}


def on(drive, topic):
    return [message for name, _, message in drive if name == topic]


def path_of(drive, seconds, step=0.1):
    return np.array([drive.true_pose(time) for time in np.arange(0, seconds, step)])


def returns_in_map(drive, scan, timed=True):
    """Where a scan's returns lie, going only by the messages and the true pose."""
    mountings = next(iter(drive))[2].transforms
    mount = next(m.transform for m in mountings if m.child_frame_id == scan.header.frame_id)
    axis, w = np.array([mount.rotation.x, mount.rotation.y, mount.rotation.z]), mount.rotation.w
    points = []
    for beam in np.flatnonzero(np.isfinite(scan.ranges)):
        angle = scan.angle_min + beam * scan.angle_increment
        end = scan.ranges[beam] * np.array([math.cos(angle), math.sin(angle), 0])
        end += 2 * np.cross(axis, np.cross(axis, end) + w * end)
        delay = round(timed * beam * scan.time_increment * 1e9)
        pose = drive.true_pose_at_stamp(stamp_of(scan) + delay)
        points.append(
            compose(pose, (end[0] + mount.translation.x, end[1] + mount.translation.y, 0))
        )
    return np.array(points)[:, :2]


def share_on_walls(grid, points):
    """Within 5 mm of an occupied cell."""
    nudges = itertools.product((-0.005, 0.005), repeat=2)
    return np.any([grid.occupancy_at(points + d) == OCCUPIED for d in nudges], axis=0).mean()


def ring_track():
    """A track between two thin circles. Its infield and its outside are both free, and larger."""
    radius = np.hypot(*np.mgrid[-300:300, -300:300]) * 0.05
    walls = (abs(radius - 8) < 0.06) | (abs(radius - 10) < 0.06)
    return OccupancyGrid(np.where(walls, OCCUPIED, FREE).astype(np.int8), 0.05, (-15, -15, 0))


def test_the_command_line_offers_every_world():
    assert tuple(FLOOR_PLANS) == WORLD_NAMES


@pytest.mark.parametrize("world", WORLD_NAMES)
def test_the_robot_rolls_within_its_limits_and_clear_of_walls_lap_after_lap(world):
    drive = simulate(world, Scenario(seed=2, speed=2.0, turn_rate=3.0))
    path = path_of(drive, 400, step=0.04)
    forward, sideways, turn = np.array([between(*pair) for pair in itertools.pairwise(path)]).T
    assert 0.9 * 2.0 < forward.max() / 0.04 <= 2.0 * 1.001
    assert forward.min() > -1e-9
    assert abs(turn).max() / 0.04 <= 3.0 * 1.001
    assert abs(sideways).max() < 0.01
    for offset in [(0, 0), (0.18, 0), (-0.18, 0), (0, 0.18), (0, -0.18)]:
        assert (drive.map.occupancy_at(path[:, :2] + offset) == FREE).all()


@pytest.mark.parametrize("world", WORLD_NAMES)
def test_noiseless_returns_lie_on_the_maps_walls(world):
    drive = simulate(world, Scenario(duration=5, lidars=(Lidar(noise=0, rate=1),)))
    assert share_on_walls(drive.map, returns_in_map(drive, on(drive, "/scan")[-1])) == 1


def test_each_lidar_has_its_own_mounting_rate_and_view():
    rear = Lidar(
        "/rear", "rear", (-0.1, 0.05, 2.5), True, rate=4, beams=91, field_of_view=2.0, noise=0
    )
    drive = simulate("office", Scenario(duration=5, lidars=(Lidar(), rear)))
    counts = Counter(topic for topic, _, _ in drive)
    assert counts == {"/tf_static": 1, "/tf": 251, "/odom": 251, "/scan": 50, "/rear": 20}
    scan = on(drive, "/rear")[-1]
    assert (len(scan.ranges), scan.angle_min, scan.angle_max) == (91, -1, 1)
    assert share_on_walls(drive.map, returns_in_map(drive, scan)) == 1
    arrivals = [arrival for _, arrival, _ in drive]
    assert arrivals == sorted(arrivals)


def test_a_sweep_is_skewed_by_the_motion_as_its_timing_says():
    drive = simulate(
        "office", Scenario(duration=2, speed=2, lidars=(Lidar(noise=0, sweep_time=0.1),))
    )
    _, arrival, scan = [event for event in drive if event[0] == "/scan"][-1]
    assert drive.stamp_ns(arrival) - stamp_of(scan) == pytest.approx(1e8, abs=2)
    assert share_on_walls(drive.map, returns_in_map(drive, scan)) == 1
    assert share_on_walls(drive.map, returns_in_map(drive, scan, timed=False)) < 0.9


def test_range_noise_has_the_stated_deviation():
    drive = simulate("twin_rooms", Scenario(duration=10, parked=True, lidars=(Lidar(noise=0.03),)))
    ranges = np.array([scan.ranges for scan in on(drive, "/scan")])
    assert ranges.std(axis=0, ddof=1).mean() == pytest.approx(0.03, rel=0.03)


def test_exact_odometry_retraces_the_truth_and_the_default_drifts():
    def final_error(**options):
        drive = simulate("office", Scenario(duration=40, **options))
        odometry = planar(on(drive, "/odom")[-1].pose.pose)
        return math.dist(compose(drive.true_pose(0), odometry)[:2], drive.true_pose(40)[:2])

    assert final_error(**EXACT_ODOMETRY) < 1e-6
    assert 0.2 < final_error() < 5


def test_odometry_scales_distance_and_agrees_with_tf():
    drive = simulate("corridor", Scenario(duration=10, **EXACT_ODOMETRY | {"odometry_scale": 1.1}))
    x = on(drive, "/odom")[-1].pose.pose.position.x
    assert x == pytest.approx(1.1 * (drive.true_pose(10)[0] - drive.true_pose(0)[0]))
    assert x == on(drive, "/tf")[-1].transforms[0].transform.translation.x


def test_parked_only_odometrys_yaw_moves():
    drive = simulate("office", Scenario(duration=20, parked=True, yaw_creep=0.01, start=(3, 6)))
    assert drive.true_pose(0) == drive.true_pose(20)
    assert math.dist(drive.true_pose(0)[:2], (3, 6)) < 0.1
    assert planar(on(drive, "/odom")[-1].pose.pose) == pytest.approx((0, 0, 0.2))


@pytest.mark.parametrize("parked", [False, True])
def test_a_kidnap_moves_the_robot_and_odometry_shows_nothing(parked):
    drive = simulate("office", Scenario(duration=6, kidnap_at=3, parked=parked))
    assert math.dist(drive.true_pose(2.99)[:2], drive.true_pose(3.01)[:2]) > 4
    odometry = [planar(message.pose.pose) for message in on(drive, "/odom")]
    assert all(is_near(*pair, 0.03, 0.04) for pair in itertools.pairwise(odometry))
    assert share_on_walls(drive.map, returns_in_map(drive, on(drive, "/scan")[-1])) > 0.8


def ranges_with(world, **options):
    drive = simulate(world, Scenario(duration=10, parked=True, lidars=(Lidar(noise=0),), **options))
    return np.array([scan.ranges for scan in on(drive, "/scan")])


def test_people_only_shorten_beams():
    empty, crowded = (
        ranges_with("office", start=(15, 6)),
        ranges_with("office", start=(15, 6), people=14),
    )
    assert (crowded <= empty).all()
    assert 0.35 < (crowded < empty).mean() < 0.65


def test_moved_furniture_changes_the_scans_and_not_the_map():
    before = ranges_with("warehouse", start=(15, 10))
    after = ranges_with("warehouse", start=(15, 10), moved_furniture=0.4)
    assert (after > before + 0.2).mean() > 0.03
    assert (after < before - 0.2).mean() > 0.03
    moved = simulate("warehouse", Scenario(moved_furniture=0.4))
    assert moved.map.fingerprint == simulate("warehouse").map.fingerprint


def test_the_twin_rooms_are_alike_in_every_cell_and_the_halls_middle_shows_nothing():
    cells = simulate("twin_rooms").map.cells
    assert np.array_equal(cells[:, :180], cells[:, 200:380])
    assert np.isinf(ranges_with("hall", start=(18, 17))).all()


def test_one_seed_gives_one_drive_and_altering_a_message_harms_no_other():
    def serialized(drive):
        return [bytes(TYPESTORE.serialize_cdr(m, m.__msgtype__)) for _, _, m in drive]

    drive = simulate("office", Scenario(seed=3, duration=2, people=2))
    first = serialized(drive)
    for message in on(drive, "/odom"):
        message.pose.covariance[0] = message.header.stamp.sec = 1
    assert first == serialized(drive) == serialized(simulate("office", drive.scenario))
    assert first != serialized(simulate("office", Scenario(seed=4, duration=2, people=2)))


def test_an_endless_drive_streams():
    drive = simulate("office", Scenario(duration=math.inf))
    assert len(list(itertools.islice(drive, 100))) == 100
    assert drive.map.occupancy_at(np.array([drive.true_pose(8 * 3600)[:2]])) == FREE


def test_on_a_race_track_the_robot_keeps_to_the_track_unless_started_elsewhere():
    radii = np.hypot(*path_of(simulate(ring_track()), 200)[:, :2].T)
    assert radii.min() > 8.2 and radii.max() < 9.8
    assert np.hypot(*path_of(simulate(ring_track(), Scenario(start=(0, 0))), 60)[:, :2].T).max() < 8


def test_where_the_outside_is_free_and_a_door_is_open_the_robot_stays_in():
    cells = np.zeros((400, 400), dtype=np.int8)
    cells[150:250, 150:250] = OCCUPIED
    cells[152:248, 152:248] = cells[190:215, 140:160] = FREE
    assert abs(path_of(simulate(OccupancyGrid(cells, 0.05)), 200)[:, :2] - 10).max() < 2.5


def test_the_origins_yaw_turns_the_whole_drive():
    cells, origin = simulate("office").map.cells, (40.0, -7.0, 2.2)
    scenario = Scenario(duration=5, lidars=(Lidar(noise=0),))
    plain = simulate(OccupancyGrid(cells, 0.05), scenario)
    turned = simulate(OccupancyGrid(cells, 0.05, origin), scenario)
    expected = transform_points(origin, path_of(plain, 30)[:, :2])
    assert path_of(turned, 30)[:, :2] == pytest.approx(expected)
    assert share_on_walls(turned.map, returns_in_map(turned, on(turned, "/scan")[-1])) == 1


@pytest.mark.parametrize("name", ["f1tenth_berlin_1bit", "mit_basement_yaw", "olin_gauntlet"])
def test_real_maps_can_be_driven(shared_data, name):
    grid = load_map(next((shared_data / "maps" / name).glob("*.yaml")))
    path = path_of(simulate(grid), 120)[:, :2]
    assert (grid.occupancy_at(path) == FREE).all()
    assert np.ptp(path, axis=0).max() > 1


@pytest.mark.parametrize(("shape", "resolution"), [((5, 5), 0.1), ((3, 3), 2.0), ((9, 200), 0.05)])
def test_the_smallest_spaces_still_give_a_drive(shape, resolution):
    grid = OccupancyGrid(np.zeros(shape, dtype=np.int8), resolution)
    assert (grid.occupancy_at(path_of(simulate(grid), 30)[:, :2]) == FREE).all()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: simulate("ofice"), "office"),
        (lambda: simulate(OccupancyGrid(np.full((50, 50), -1, np.int8), 0.05)), "no free space"),
        (lambda: simulate(ring_track(), Scenario(moved_furniture=0.5)), "moved_furniture"),
        (lambda: Scenario(speed=math.nan), "speed"),
        (lambda: Scenario(start=(math.nan, 0)), "start"),
        (lambda: Scenario(duration=5, kidnap_at=6), "kidnap_at"),
        (lambda: Scenario(lidars=(Lidar(), Lidar())), "frame"),
        (lambda: Lidar(beams=10**9), "beams"),
        (lambda: Lidar(rate=0), "rate"),
        (lambda: Lidar(rate=20, sweep_time=0.1), "sweep_time"),
    ],
)
def test_bad_options_are_refused_by_name(make, cause):
    with pytest.raises(LocalizationError, match=cause):
        make()
