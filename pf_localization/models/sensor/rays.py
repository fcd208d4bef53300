"""Casting rays through the map."""

import math

import numpy as np
from numpy.typing import NDArray

from pf_localization.kernels import helper
from pf_localization.maps.distance_field import FAR, ByteTable

Rays = NDArray[np.float32]
X, Y, DX, DY, LIMIT, LENGTH = range(6)  # rows of a batch of rays, all in cells

# How far a ray can go from a cell without stepping over a wall, by the cell's squared distance.
_STRIDES = np.maximum(np.sqrt(np.arange(FAR + 1)) - 0.7, 0.6).astype(np.float32)
_STRIDES[0] = 0


@helper
def aim(
    rays: Rays, ray: int, placed: tuple[float, float, float, float], beam: NDArray[np.float64]
) -> float:
    """Point a ray along a beam, from a pose as `place` gives it. Returns the beam's length."""
    x, y, cos, sin = placed
    ahead, left = beam[0] - beam[2], beam[1] - beam[3]
    dx, dy = cos * ahead - sin * left, sin * ahead + cos * left
    length = math.sqrt(dx * dx + dy * dy) + 1e-9
    rays[X, ray], rays[Y, ray] = (
        x + cos * beam[2] - sin * beam[3],
        y + sin * beam[2] + cos * beam[3],
    )
    rays[DX, ray], rays[DY, ray], rays[LENGTH, ray] = dx / length, dy / length, 0.0
    return length


@helper
def march(squared: ByteTable, rays: Rays, live: NDArray[np.uint32], count: int) -> None:
    """Lengthen the first `count` rays until each is in a wall cell or past its limit.

    They advance in lock step, so that the processor overlaps their memory reads.
    """
    zero = np.float32(0)
    right, top = np.float32(squared.shape[1] - 2), np.float32(squared.shape[0] - 2)
    for ray in range(count):
        live[ray] = ray
    while count:
        kept = np.uint32(0)
        for slot in range(count):
            ray = live[slot]
            length = rays[LENGTH, ray]
            x, y = rays[X, ray] + length * rays[DX, ray], rays[Y, ray] + length * rays[DY, ray]
            x, y = min(x if x > zero else zero, right), min(y if y > zero else zero, top)  # NaN too
            stride = _STRIDES[squared[np.uint32(y), np.uint32(x)]]
            rays[LENGTH, ray] = length + stride
            live[kept] = ray
            kept = np.uint32(kept + ((stride > zero) & (length + stride < rays[LIMIT, ray])))
        count = int(kept)
