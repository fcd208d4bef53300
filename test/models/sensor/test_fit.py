import pytest

from pf_localization.models.motion.lidar_odometry import LidarOdometry
from pf_localization.models.motion.wheels import WheelModel
from pf_localization.models.prepared_map import PreparedMap
from pf_localization.models.sensor.fit import count_things
from pf_localization.parameters import Parameters

HERE = (2.0, 1.5, 0.4)


def count(room, scan, field=None):
    odometry = LidarOdometry(WheelModel(Parameters()))
    odometry.update(scan, None, 0.0)
    things = odometry.local_map.things(odometry.pose)
    return count_things(field or room.map.field, room.pose(*HERE), things)[:4]


@pytest.mark.parametrize("beams", [181, 2000])
def test_a_room_counts_by_the_metres_of_its_walls_whatever_the_beam_count(room, beams):
    assert count(room, room.scan(*HERE, beams)) == pytest.approx((20, 0, 0, 0), abs=3)


def test_short_beams_are_new_things_and_long_ones_see_through_the_walls(room):
    short, long = (count(room, room.scan(*HERE, scale=scale)) for scale in (0.5, 2.0))
    assert short == pytest.approx((0, 10, 0, 0), abs=3)
    assert long == pytest.approx((0, 0, 38, 20), abs=5)


def test_what_lies_in_unknown_cells_is_unmapped_and_contradicts_nothing(room):
    cells = room.grid.cells.copy()
    cells[:, 80:] = -1  # the room's far third, with 8 m of wall, was never mapped
    field = PreparedMap(type(room.grid)(cells, 0.05, room.grid.origin), Parameters()).field
    assert count(room, room.scan(*HERE), field) == pytest.approx((12, 0, 8, 0), abs=2)
