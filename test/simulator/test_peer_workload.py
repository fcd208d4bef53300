"""The inputs of benchmarks/peers, which every speed figure rests on."""

import numpy as np
import pytest

from benchmarks.peers.workload import Workload, load_drive, tiled
from pf_localization.geometry.se2 import between, transform_points
from pf_localization.maps.grid import FREE, OCCUPIED
from pf_localization.simulator.drive import Lidar, Scenario, simulate
from pf_localization.simulator.recording import record


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drive")
    lidar = Lidar(mounting=(0.15, -0.05, 0.7), noise=0)
    record(simulate("twin_rooms", Scenario(duration=4, lidars=(lidar,))), folder)
    return load_drive(folder)


def test_a_converged_cloud_surrounds_the_pose_from_which_the_scan_fits(drive):
    work = Workload.of(drive, particles=2000, beams=360)
    for update in work.updates:
        assert work.cloud(update).mean(axis=0) == pytest.approx(update.start, abs=0.01)
        assert between(update.start, update.pose) == pytest.approx(update.step, abs=1e-9)
        ends = transform_points(update.pose, update.points)
        assert len(ends) == 360
        assert (work.grid.occupancy_at(ends) == OCCUPIED).mean() > 0.98


def test_a_scattered_cloud_covers_the_free_cells(drive):
    work = Workload.of(drive, particles=2000, beams=60, scattered=True)
    places = work.cloud(work.updates[0])[:, :2]
    assert (work.grid.occupancy_at(places) == FREE).all()
    assert np.ptp(places[:, 0]) > 17
    assert tiled(work.grid, 500).cells.shape == (500, 500)
