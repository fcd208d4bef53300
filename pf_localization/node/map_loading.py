"""Loads and prepares the map that `map_file` names."""

from pf_localization.errors import LocalizationError
from pf_localization.inputs.map_keeper import require_walls
from pf_localization.models.prepared_map import PreparedMap
from pf_localization.parameters import Parameters
from pf_localization.paths import user_path


def load_prepared_map(settings: Parameters) -> PreparedMap | None:
    if not settings.map_file:
        return None
    from pf_localization.maps.map_file import load_map  # Pillow is needless beside a map server

    path = settings.map_file
    try:
        grid = load_map(user_path(path))
        _ = grid.fingerprint  # cached, and slow for a large map
        try:
            require_walls(grid)
        except LocalizationError as error:
            raise LocalizationError(f"{path}: {error}") from None
        return PreparedMap(grid, settings)
    except MemoryError:
        raise LocalizationError(f"{path}: the map is too large for the memory") from None
