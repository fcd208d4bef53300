"""A room of 12 by 8 m, and drives through it whose poses are exact."""

import numpy as np

from pf_localization.analysis.map_changes.sightings import TO_DRAW, Sightings
from pf_localization.inputs.result import Result
from pf_localization.localizer.estimate import Estimate, State
from pf_localization.maps.grid import OccupancyGrid
from pf_localization.models.scan import Scan
from pf_localization.simulator.drive import Drive, Scenario
from pf_localization.simulator.world import MapWorld

CRATE, SCREEN = np.s_[30:50, 60:80], np.s_[110:112, 160:190]  # around (3.5, 2) and (8.75, 5.55)
EXACT = np.zeros((3, 3))  # a covariance


def room(*things, origin=(0.0, 0.0, 0.0)):
    cells = np.full((160, 240), 100, dtype=np.int8)
    cells[2:-2, 2:-2] = 0
    for thing in things:
        cells[thing] = 100
    return OccupancyGrid(cells, 0.05, origin)


def scans_in(world, duration=40, **options):
    """The time, true pose and scan of each sweep. `world` may be a map."""
    world = MapWorld(world, 0) if isinstance(world, OccupancyGrid) else world
    drive = Drive(world, Scenario(duration=duration, odometry_topics=(), **options))
    for topic, time, message in drive:
        if topic == "/scan":
            angles = message.angle_min + message.angle_increment * np.arange(len(message.ranges))
            points = np.c_[np.cos(angles), np.sin(angles)] * message.ranges[:, None].clip(max=1e6)
            yield (
                time,
                drive.true_pose(time),
                Scan.from_points(np.add(points, (0.15, 0)), (0.15, 0)),
            )


def sightings_of(world, grid, state=State.TRACKING, detail=TO_DRAW, **options):
    sightings = Sightings(grid, detail=detail)
    for time, pose, scan in scans_in(world, **options):
        sightings.add(Result(0, 0, time, Estimate(state, pose, EXACT), scan=scan))
    sightings.finish()
    return sightings
