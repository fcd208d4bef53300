"""Adding one drive's sightings to those of older drives."""

import numpy as np

from pf_localization.analysis.map_changes.changes import is_blocked, is_open, is_solid
from pf_localization.analysis.map_changes.sightings import (
    LASTING,
    SETTLED,
    SETTLED_DS,
    Cells,
    Records,
    Sightings,
)

_COUNTS = ("hits", "near", "passes")


def merge_newer(total: Sightings, cells: Cells, newer: Records, zero: float) -> None:
    """Take the records of a drive whose times count from `zero`, which is no older than the rest.

    Where it contradicts them it wins, however many they are. Elsewhere the counts add up.
    """
    older, merged = total.at(cells), newer.copy()
    for time in ("latest_ds", "since_ds"):
        merged[time] += np.uint32(round((zero - total.zero) * 10) % 2**32)
    overrules = np.any(
        [is_(newer) & ~is_(older) for is_ in (is_open, is_blocked, is_solid)], axis=0
    )
    older[overrules] = np.zeros((), older.dtype)

    sums = {name: older[name].astype(int) + newer[name] for name in _COUNTS}
    fullness = np.maximum(np.max(list(sums.values()), axis=0) / 255, 1)
    for name in _COUNTS:
        merged[name] = sums[name] / fullness
    newer_share = newer["hits"] / np.maximum(sums["hits"], 1)
    for axis in ("x", "y"):
        merged[axis] = np.rint(newer_share * newer[axis] + (1 - newer_share) * older[axis])
    merged["range_dm"] = np.minimum(
        *(np.where(r["hits"], r["range_dm"], 255) for r in (older, newer))
    )
    merged["crossed"] = np.minimum(older["crossed"].astype(int) + newer["crossed"], 255)
    merged["thing"] = np.maximum(older["thing"], newer["thing"])

    had_lasted = older["thing"] >= LASTING
    waited = np.abs((merged["latest_ds"] - older["since_ds"]).view(np.int32))
    merged["thing"][had_lasted & (newer["hits"] > 0) & (waited >= SETTLED_DS)] = SETTLED
    merged["since_ds"][had_lasted] = older["since_ds"][had_lasted]
    total.put(cells, merged)
