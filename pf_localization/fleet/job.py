"""What all bags of a run share, and replaying one of them on any worker."""

import os
import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from pf_localization.errors import LocalizationError
from pf_localization.maps.grid import OccupancyGrid
from pf_localization.models.prepared_map import PreparedMap
from pf_localization.parameters import Parameters
from pf_localization.paths import user_path
from pf_localization.replay.run import load_usable_map, prepare_map, replay

_preparing = threading.Lock()  # a worker's threads share one prepared map


@dataclass(frozen=True)
class Job:
    map_file: str
    map_fingerprint: str
    parameters: Mapping[str, Any]
    directory: str  # that relative paths start from

    @classmethod
    def checked(
        cls, map_file: str | Path, parameters: Mapping[str, Any] | None
    ) -> tuple["Job", OccupancyGrid]:
        """The job and its map. What would fail every bag is refused here, once."""
        Parameters().updated(parameters or {})
        grid = load_usable_map(map_file)
        path = str(user_path(map_file))
        return cls(path, grid.fingerprint, dict(parameters or {}), os.getcwd()), grid

    def replay(self, bag: str, out: Path, **options: Any) -> dict[str, Any]:
        """As `replay`, on the map that this process has prepared."""
        map_file = self._here(self.map_file)
        with _preparing:
            prepared = _prepare(
                map_file, self.map_fingerprint, Parameters().updated(self.parameters)
            )
        options |= {"map_file": map_file, "parameters": self.parameters, "prepared": prepared}
        return replay(self._here(bag), out, **options)

    def _here(self, path: str) -> str:
        """The path as it was given, unless this worker was started in another folder."""
        return path if os.getcwd() == self.directory else str(self.directory / user_path(path))


def distinct(bags: Iterable[str | os.PathLike[str]]) -> dict[str, Path]:
    """The absolute path of each bag, by the path as it was first given."""
    given: dict[Path, str] = {}
    for bag in bags:
        given.setdefault(Path(os.path.abspath(user_path(bag))), os.fspath(bag))
    if not given:
        raise LocalizationError("give at least one bag")
    return {bag: path for path, bag in given.items()}


@lru_cache(maxsize=2)
def _prepare(map_file: str, fingerprint: str, parameters: Parameters) -> PreparedMap:
    prepared = prepare_map(map_file, parameters)
    if prepared.grid.fingerprint != fingerprint:
        raise LocalizationError(f"{map_file} has changed since the start, or differs on a worker")
    return prepared
