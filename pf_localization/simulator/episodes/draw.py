"""One seed gives one episode: a random drive with one to three troubles.

episode = draw_episode(17)   # a Drive
episode.troubles             # {name: how bad it is}
episode.describe()
"""

import math
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from pf_localization.simulator.drive import Drive
from pf_localization.simulator.episodes import faults
from pf_localization.simulator.episodes.buildings import BUILDINGS
from pf_localization.simulator.episodes.site_world import SiteWorld
from pf_localization.simulator.episodes.staleness import STALENESS, Site
from pf_localization.simulator.scenario import Scenario

BUILDING_SHARES = {"office": 0.28, "ward": 0.2, "warehouse": 0.28, "hall": 0.12, "corridor": 0.12}
TROUBLE_COUNT_SHARES = {1: 0.3, 2: 0.4, 3: 0.3}
WING_SPEED = 0.8  # m/s at least, so that the robot is back from an unmapped wing in time

# A trouble from each set of a pair can leave no sensor that shows the motion, so none is drawn.
_NO_WHEELS = {"spinning_wheels", "dead_encoders", "turns_only", "no_odometry"}
_POOR_VIEW = {"narrow_view", "short_range", "nose_down"}
_UNSOLVABLE = (
    (_NO_WHEELS, {"scan_gaps", "frozen_lidar", *_POOR_VIEW, *_NO_WHEELS}),
    ({"scan_gaps", "frozen_lidar"}, {"odometry_scale", "odometry_veer"}),
    ({"narrow_view"}, {"crowd", "attachment", "sweep_from_middle", "unmapped_wing", *_POOR_VIEW}),
    ({"hall"}, {"short_range"}),
    ({"kidnap"}, {"unmapped_wing"}),
    ({"no_odometry"}, {"odometry_scale", "odometry_veer"}),  # these two would have no effect
)

# The random streams, apart from those of the drive itself.
_SITE, _ROBOT, _TROUBLES, _OTHER_SITE = range(100, 104)


class Episode(Drive):
    """A drive that knows what is hard about it."""

    def __init__(
        self, world: SiteWorld, scenario: Scenario, building: str, troubles: dict[str, str]
    ) -> None:
        super().__init__(world, scenario)
        self.building = building
        self.troubles = troubles  # for each name, a few words on how bad it is

    def describe(self) -> str:
        """One line for a person."""
        lidar = self.scenario.lidars[0]
        view = f"{math.degrees(lidar.field_of_view):.0f}° to {lidar.max_range:.0f} m"
        troubles = (f"{name} ({how})" if how else name for name, how in self.troubles.items())
        return f"{self.building}, {view} at {lidar.rate:g} Hz: {', '.join(troubles)}"


def draw_episode(
    seed: int, *, sensor_faults: bool = False, kidnap: bool = False, wrong_map: bool = False
) -> Episode:
    """Draw a building, a robot and their troubles.

    Args:
        sensor_faults: One of the troubles is a sensor fault.
        kidnap: The robot is also carried away once.
        wrong_map: `map` is another building's, so the true poses mean nothing on it.
    """
    Scenario(seed=seed)  # refuses a bad seed by name
    site_rng, robot_rng, rng = (
        np.random.default_rng([seed, stream]) for stream in (_SITE, _ROBOT, _TROUBLES)
    )
    building, site = _draw_site(site_rng)
    scenario = faults.healthy_robot(seed, robot_rng)
    troubles: dict[str, str] = {}
    count = rng.choice(list(TROUBLE_COUNT_SHARES), p=list(TROUBLE_COUNT_SHARES.values()))
    if sensor_faults:
        fault = faults.SENSOR_FAULTS[rng.integers(len(faults.SENSOR_FAULTS))]
        scenario, troubles[fault.__name__] = fault(scenario, rng)
    if kidnap:
        scenario, troubles["kidnap"] = faults.kidnap(scenario, rng)
        count += 1

    changes = {change.__name__: change for change in STALENESS}
    robot_faults = {fault.__name__: fault for fault in faults.FAULTS}
    weights = np.array([*STALENESS.values(), *faults.FAULTS.values()])
    names = [*changes, *robot_faults]
    for name in rng.choice(names, len(names), replace=False, p=weights / weights.sum()).tolist():
        if len(troubles) == count or not _solvable(name, {building, *troubles}):
            continue
        if name in robot_faults:
            scenario, troubles[name] = robot_faults[name](scenario, rng)
        elif how := changes[name](site, rng):
            troubles[name] = how
    if "unmapped_wing" in troubles:
        scenario = replace(scenario, speed=max(scenario.speed, WING_SPEED))

    episode = Episode(SiteWorld(site, site_rng), scenario, building, troubles)
    if wrong_map:
        other_rng = np.random.default_rng([seed, _OTHER_SITE])
        troubles["wrong_map"], other = _draw_site(other_rng)
        episode.map = SiteWorld(other, other_rng).map
    return episode


def _draw_site(rng: Generator) -> tuple[str, Site]:
    kind = str(rng.choice(list(BUILDING_SHARES), p=list(BUILDING_SHARES.values())))
    return kind, Site.of(BUILDINGS[kind](rng), rng)


def _solvable(trouble: str, others: set[str]) -> bool:
    return not any(
        (trouble in first and others & second) or (trouble in second and others & first)
        for first, second in _UNSOLVABLE
    )
