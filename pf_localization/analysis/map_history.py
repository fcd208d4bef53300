"""The maps of a run, which may change as it goes."""

from collections import Counter

from pf_localization.maps.grid import OccupancyGrid

MAX_MAPS = 4


class MapHistory:
    """Numbers the maps, and keeps the latest and those that served most scans."""

    def __init__(self) -> None:
        self.grids: dict[int, OccupancyGrid] = {}
        self.current = -1
        self._next_id = 0
        self._scans: Counter[int] = Counter()

    def add(self, grid: OccupancyGrid | None) -> None:
        """Take the map that a scan was localized on."""
        if grid is not None and grid is not self.grids.get(self.current):
            same = (key for key, kept in self.grids.items() if kept.fingerprint == grid.fingerprint)
            self.current = next(same, self._next_id)
            self._next_id += 1
            if self.current not in self.grids and len(self.grids) == MAX_MAPS:
                least_used = min(self.grids, key=self._scans.__getitem__)
                del self.grids[least_used], self._scans[least_used]
            self.grids[self.current] = grid
        self._scans[self.current] += 1
