"""Keeping watch over the tracked pose: scan by scan, and with a search when in doubt."""

from pf_localization.geometry.se2 import IDENTITY, Pose, between, is_near
from pf_localization.localizer.check import Check
from pf_localization.localizer.finder import Finder
from pf_localization.localizer.health import Health, Origin
from pf_localization.localizer.places import COARSE_SPREAD, Surveyor, View
from pf_localization.localizer.tracker import Tracker
from pf_localization.models.fit import Fit, measure_fit

SLIPPED = 0.08  # of score, by which a nearby pose must fit better for the track to move there
SHORT_STEP = (0.4, 0.4)  # m, rad; after a longer one, a contradiction may be the odometry's fault


class Watch:
    """Over one track, from its start until it is given up."""

    def __init__(
        self, tracker: Tracker, finder: Finder, surveyor: Surveyor, origin: Origin, confirmed: bool
    ) -> None:
        self.confirmed = confirmed  # whether the pose may be published. If not, a search decides
        self.health = Health(origin)
        self.fit: Fit | None = None  # of the last scan, if it showed enough to judge by
        self._tracker, self._finder, self._surveyor = tracker, finder, surveyor
        self._check: Check | None = None  # while a search looks for a better pose

    def keeps(self, view: View, last: View) -> bool:
        """Judge the tracker's pose for a scan that it has just taken. False: give it up."""
        self.fit = None
        if not view.scan.is_telling:
            return True
        field, health, pose = self._surveyor.field, self.health, self._tracker.pose
        self.fit = fit = measure_fit(field, pose, view.scan)
        health.update(fit, view, last)
        if health.slipping and not health.in_lift:
            nearby = self._surveyor.best_near(pose, COARSE_SPREAD, view.scan)
            if nearby.total > fit.score + SLIPPED:
                self._correct(nearby.pose, view)
                return True

        step = between(last.odometry, view.odometry)
        refuted = health.contradicted or (not self.confirmed and health.rejects(fit))
        if refuted and is_near(step, IDENTITY, *SHORT_STEP):
            self._finder.restart()
            return False
        if not self._check and (refuted or health.suspect or not self.confirmed):
            self._check = Check.of(field, pose, view.scan, health, self.confirmed, step)
            self._finder.restart()
        if self._check and self._finder.update(view):
            check, self._check = self._check, None
            return self._conclude(check, view, refuted)
        return not refuted

    def _conclude(self, check: Check, view: View, refuted: bool) -> bool:
        survey = self._finder.survey
        rivals = check.rivals(survey.places)
        if not refuted and not check.is_outmatched(rivals, self.health):
            if not self.confirmed and check.is_bettered(rivals):
                self.health.put_on_probation(rivals[0].total)
            self.health.survived_check(check.is_unrivalled(rivals))
            self.confirmed = True
        elif check.has_slipped(rivals):
            self._correct(survey.carried(rivals[0], view.odometry), view)
        else:
            return False
        return True

    def _correct(self, pose: Pose, view: View) -> None:
        """Catch up with a robot that has moved a little otherwise than its wheels say."""
        self._tracker.start_near(pose, COARSE_SPREAD, view.scan)
        self._tracker.update(view.scan, view.odometry, view.time)
        self.fit = measure_fit(self._surveyor.field, self._tracker.pose, view.scan)
        self.health.corrected(self.fit)
