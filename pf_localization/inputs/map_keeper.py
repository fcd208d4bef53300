"""Deciding which maps to take, and preparing them without holding up the scans."""

import math
from concurrent.futures import Executor, Future

from pf_localization.errors import LocalizationError
from pf_localization.inputs.notices import Notifier
from pf_localization.localizer.background import start
from pf_localization.maps.grid import OCCUPIED_FROM, OccupancyGrid
from pf_localization.models.prepared_map import PreparedMap
from pf_localization.parameters import Parameters


def require_walls(grid: OccupancyGrid) -> None:
    if grid.cells.max() < OCCUPIED_FROM:
        raise LocalizationError("the map has no occupied cells, so no scan can match it")


class MapKeeper:
    def __init__(self, executor: Executor | None, notifier: Notifier) -> None:
        self.grid: OccupancyGrid | None = None  # the latest accepted
        self.arrival = 0.0
        self.ready = False  # whether any map has been prepared
        self._executor, self._notifier = executor, notifier
        self._preparing: Future[PreparedMap] | None = None

    def offer(
        self, grid: OccupancyGrid | PreparedMap, arrival: float, parameters: Parameters
    ) -> None:
        prepared, grid = (grid, grid.grid) if isinstance(grid, PreparedMap) else (None, grid)
        if self.grid and (parameters.first_map_only or grid.fingerprint == self.grid.fingerprint):
            return
        require_walls(grid)
        if abs(math.sin(grid.origin[2] / 2)) > 1e-4:
            text = "the map's origin has a yaw: it is honoured here, but Nav2's costmaps ignore it"
            self._notifier.tell("warning", "map_yaw", text)
        self.grid, self.arrival = grid, arrival
        if self._preparing:
            self._preparing.cancel()
        self._preparing = start(self._executor, lambda: prepared or PreparedMap(grid, parameters))

    def take_prepared(self) -> PreparedMap | None:
        """A map that has become ready since the last call."""
        if self._preparing is None or not self._preparing.done():
            return None
        finished, self._preparing = self._preparing, None
        self.ready = True
        return finished.result()
