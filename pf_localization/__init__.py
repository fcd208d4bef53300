"""A 2D lidar particle-filter localizer for ROS 2. See docs/architecture.md for the layers."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pf_localization.errors import LocalizationError
    from pf_localization.localizer.estimate import Estimate, State
    from pf_localization.localizer.localizer import Localizer
    from pf_localization.maps.grid import OccupancyGrid
    from pf_localization.maps.map_file import load_map
    from pf_localization.models.scan import Scan
    from pf_localization.parameters import Parameters

__version__ = "0.1.0"
__all__ = [
    "Estimate",
    "LocalizationError",
    "Localizer",
    "OccupancyGrid",
    "Parameters",
    "Scan",
    "State",
    "load_map",
]

_HOMES = {
    "Estimate": "localizer.estimate",
    "LocalizationError": "errors",
    "Localizer": "localizer.localizer",
    "OccupancyGrid": "maps.grid",
    "Parameters": "parameters",
    "Scan": "models.scan",
    "State": "localizer.estimate",
    "load_map": "maps.map_file",
}


def __getattr__(name: str) -> object:
    """Import each name when it is first used: Numba is slow to load, and `--help` needs none."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *_HOMES]
