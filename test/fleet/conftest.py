from dataclasses import replace

import numpy as np
import pytest

from pf_localization.maps.map_file import save_map
from pf_localization.simulator.drive import Drive, Scenario, simulate
from pf_localization.simulator.floor_plans import Box, office
from pf_localization.simulator.recording import record
from pf_localization.simulator.world import PlanWorld, draw_map


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """An office's map and bags. On `monday` a crate is at (5, 5.1), on `tuesday` at (5, 6.6)."""
    folder = tmp_path_factory.mktemp("site")
    save_map(draw_map(office()), folder / "map.yaml")
    for day, (name, y) in enumerate([("monday", 5.1), ("tuesday", 6.6)]):
        plan = replace(office(), tour=[(2, 5.8), (12, 5.8)])
        plan.furniture.append(Box(5, y, 1.0, 0.4))
        scenario = Scenario(seed=day, duration=20, start_stamp_ns=(day + 20_000) * 86_400 * 10**9)
        record(Drive(PlanWorld(plan, 0, np.random.default_rng(0)), scenario), folder / name)
    record(simulate("warehouse", Scenario(duration=8)), folder / "elsewhere")
    (folder / "broken.bag").write_text("not a bag")
    return folder
