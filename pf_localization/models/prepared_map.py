"""A map with everything that the models compute from it."""

from functools import cached_property

from pf_localization.maps.distance_field import DistanceField
from pf_localization.maps.grid import OccupancyGrid
from pf_localization.models.search import MapSearch
from pf_localization.models.sensor.likelihood_field import LikelihoodField
from pf_localization.parameters import Parameters


class PreparedMap:
    def __init__(self, grid: OccupancyGrid, parameters: Parameters) -> None:
        self.grid = grid
        self.field = DistanceField(grid)
        self._likelihood = (_shape_of(parameters), LikelihoodField(self.field, parameters))

    def likelihood_field(self, parameters: Parameters) -> LikelihoodField:
        """Rebuilt only when the parameters that shape its table change."""
        if self._likelihood[0] != _shape_of(parameters):
            self._likelihood = (_shape_of(parameters), LikelihoodField(self.field, parameters))
        return self._likelihood[1]

    @cached_property
    def search(self) -> MapSearch:
        """Built by the first search, as a robot that is given its pose may never need it."""
        return MapSearch(self.field)


def _shape_of(p: Parameters) -> tuple[float, ...]:
    return (p.sigma_hit, p.z_hit, p.z_rand, p.laser_likelihood_max_dist)
