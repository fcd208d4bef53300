"""Following a run, update by update, to its one list of findings."""

from collections.abc import Iterable, Sequence

from pf_localization.analysis.findings import Finding, Occurrence, blame_sensor_faults, worst_first
from pf_localization.analysis.incidents import Incident, Incidents
from pf_localization.analysis.input_findings import InputFaults, damage_findings, pause_findings
from pf_localization.analysis.map_changes.changes import MapChange, find_glass, find_map_changes
from pf_localization.analysis.map_changes.sightings import TO_FIND, Detail, Sightings
from pf_localization.analysis.map_history import MapHistory
from pf_localization.analysis.map_scale import MapScale
from pf_localization.analysis.pose_findings import pose_findings
from pf_localization.analysis.recorded_localizer import RecordedLocalizer
from pf_localization.geometry.se2 import Pose
from pf_localization.inputs.notices import Notice
from pf_localization.inputs.pipeline import Pipeline, Result


class DriveAnalysis:
    """Takes every result and notice of a pipeline, in memory that does not grow.

    Its times are seconds after `zero`, the bag's start. `detail` is that of the map changes.
    """

    def __init__(self, pipeline: Pipeline, zero: float, detail: Detail = TO_FIND) -> None:
        self.zero = zero
        self.maps = MapHistory()
        self.sightings: dict[int, Sightings] = {}  # on each of `maps.grids`
        self.incidents = Incidents()
        self.recorded_localizer = RecordedLocalizer(pipeline)
        self._pipeline = pipeline
        self._detail = detail
        self._input_faults = InputFaults()
        self._map_scale = MapScale()
        self._scans = 0
        self._first_time = self._last_time = 0.0

    def add(self, result: Result, error: float | None = None) -> list[Incident]:
        """Take a scan's result, and its distance in m from a reference, if there is one.

        Returns the incidents that begin or end with it.
        """
        time = self._last_time = result.arrival - self.zero
        if not self._scans:
            self._first_time = time
        self._scans += 1
        self.maps.add(self._pipeline.grid)
        self._add_sightings(result)
        changed = self.incidents.add(time, self.maps.current, result, error)
        self._input_faults.set_lasting(time, self._pipeline.faults(), self._last_pose)
        if result.dropped:
            self._input_faults.add_drop(time, result.dropped, self._last_pose)
        else:
            self._map_scale.add(result.estimate, is_steady=not changed)
            self.recorded_localizer.add(time, result)
        return changed

    def add_notice(self, notice: Notice) -> None:
        self._input_faults.add_notice(max(notice.time - self.zero, 0.0), notice, self._last_pose)

    def map_changes(self) -> dict[int, list[MapChange]]:
        """At the end of the run: what has come, gone or is glass on each of `maps.grids`."""
        return {
            key: find_map_changes(seen) + find_glass(seen) for key, seen in self.sightings.items()
        }

    def findings(self, damage: Sequence[str] = (), more: Iterable[Finding] = ()) -> list[Finding]:
        """At the end of the run: all findings, the worst first.

        Args:
            damage: What is wrong with the recording itself.
        """
        self.incidents.finish()
        whole_run = Occurrence.at(self._first_time, self._last_time, None)
        found = [
            *pose_findings(self.incidents),
            *self._input_faults.findings(self._scans),
            *pause_findings(self.incidents, self._last_time - self._first_time, self._scans),
            *damage_findings(damage, whole_run),
            *self._map_scale.findings(whole_run),
            *self.recorded_localizer.findings(),
            *more,
        ]
        return worst_first(blame_sensor_faults(found))

    def _add_sightings(self, result: Result) -> None:
        grids, current = self.maps.grids, self.maps.current
        if current in grids:
            if current not in self.sightings:
                self.sightings = {key: kept for key, kept in self.sightings.items() if key in grids}
                self.sightings[current] = Sightings(grids[current], self.zero, self._detail)
            self.sightings[current].add(result)

    @property
    def _last_pose(self) -> Pose | None:
        return self.incidents.last_tracked and self.incidents.last_tracked.pose
