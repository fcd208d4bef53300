"""The weights of all hypotheses, and of the places that none of them holds. It decides the state.

A weight is a prior times the evidence. The prior holds all that happened to the robot: breaks,
outside poses and being tracked. The evidence is that of the local map as it now is, so that
nothing is counted twice. All numbers are logarithms, with no common scale taken out.
"""

import math
from collections.abc import Iterable

import numpy as np

from pf_localization.geometry.se2 import is_near
from pf_localization.localizer import priors
from pf_localization.localizer.evidence import best_evidence, lead_nearby, log_coverage
from pf_localization.localizer.hypothesis import Hypothesis, Seen
from pf_localization.localizer.outside_poses import DEFAULT_SIGMAS
from pf_localization.localizer.particle_filter import Models
from pf_localization.models.matching.local_search import BASIN
from pf_localization.models.motion.increment import Increment
from pf_localization.models.motion.local_map import WINDOW, Things
from pf_localization.models.motion.mixture import Motion
from pf_localization.smc.particles import Particles

SAME_PLACE = (0.3, 0.15)  # m, rad
NEAR = (1.0, 0.3)  # m, rad between two alignments at one place


class Belief:
    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.hypotheses: list[Hypothesis] = []  # heaviest first
        self.tracked: Hypothesis | None = None
        self.far = 0.0  # the prior of any one place that is not held
        self.things = 0.0  # in the local map
        # How far the best place that is not held stays behind a perfect fit at the prior `far`.
        self._behind = 0.0
        self._look_alikes = 1  # the most that have been held at once since the last track

    @property
    def elsewhere(self) -> float:
        """The weight of "somewhere that this map does not show"."""
        floor = self.tracked.log_prior - priors.UNBROKEN_TRACK if self.tracked else -math.inf
        return max(self.far + priors.UNMAPPED_PLACES, floor)

    @property
    def unsearched(self) -> float:
        """The most that a place can weigh which a search may yet propose."""
        return self.far + best_evidence(self.things) - self._behind

    @property
    def top_prior(self) -> float:
        return max((each.log_prior for each in self.hypotheses), default=-math.inf)

    @property
    def leading(self) -> list[Hypothesis]:
        """The hypotheses that are worth particles."""
        if len(self.hypotheses) < 2:
            return self.hypotheses
        first = self.hypotheses[: priors.MAX_CLOUDS]
        most = max(each.log_weight for each in first)
        least = min(max(most, self.elsewhere) + math.log(1 - priors.SURE), most)
        return [
            each
            for each in self.hypotheses
            if each is self.tracked or (each in first and each.log_weight >= least)
        ]

    @property
    def scale(self) -> float:
        """The m on the map for each m in the world."""
        return trusted.scale if (trusted := self.trusted) else 1.0

    @property
    def trusted(self) -> Hypothesis | None:
        """The tracked hypothesis, or else a heaviest one that somebody has vouched for."""
        vouched = (h for h in self.hypotheses[:1] if h.log_prior > self.far + priors.OVERRULED)
        return self.tracked or next(vouched, None)

    def particles(self, models: Models) -> Particles | None:
        """The leading hypotheses' clouds, each weighted as its hypothesis is."""
        leading = self.leading
        clouds = [each.started(models).particles for each in leading]
        if len(clouds) < 2:
            return clouds[0] if clouds else None
        logs = [c.log_weights + each.log_weight for c, each in zip(clouds, leading, strict=True)]
        states = np.concatenate([cloud.states for cloud in clouds])
        return Particles.normalized(states, np.concatenate(logs))

    def shares(self, *others: float) -> list[float]:
        """Of the belief, for each hypothesis, beside `elsewhere` and any `others`."""
        weights = [each.log_weight for each in self.hypotheses]
        total = _log_sum([*weights, self.elsewhere, *others])
        return [math.exp(weight - total) for weight in weights]

    def needs_search(self) -> bool:
        """Whether one could change what is believed."""
        known = _log_sum([*(each.log_weight for each in self.hypotheses), self.elsewhere])
        if not self.tracked and not (
            self.hypotheses and self.hypotheses[0].log_weight > self.elsewhere
        ):
            return True
        return self.unsearched > known + math.log((1 - priors.SURE) / 2 / self._look_alikes)

    # What happens to the robot

    def advance(self, models: Models, moved: Increment, seen: Seen, wheels: Motion | None) -> None:
        leading = self.leading
        for each in self.hypotheses:
            if each in leading:
                each.advance(models, moved, seen, wheels)
            else:
                each.follow(models, moved, seen)
        # What a search has ruled out leaves the local map, and a track outlasts its rivals.
        distance = math.hypot(moved.step[0], moved.step[1])
        self._behind *= math.exp(-2 * distance / WINDOW)
        if self.tracked:
            self.tracked.log_prior += priors.FADING * distance

    def allow_jump(self, log_probability: float) -> None:
        """The robot may have been carried anywhere."""
        self._raise_far(self.top_prior + log_probability - priors.AFTER_BREAK)

    def _raise_far(self, far: float) -> None:
        """What earlier searches have ruled out then counts no more."""
        if far > self.far:
            self.far, self._behind = far, 0.0

    def take_break(self) -> None:
        """It surely was. Each old place stays a little likelier than any other."""
        self.allow_jump(0.0)
        self.give_up()
        for each in self.hypotheses:
            each.covariance, each.fix_votes = each.covariance + np.diag(DEFAULT_SIGMAS**2), 0.0

    def expect(self, log_prior: float) -> None:
        """Places that only a search can find may have this prior."""
        self._behind = min(self._behind, self.far - log_prior)

    def searched(self) -> None:
        """A search has proposed its places: the best that is dropped will bound the rest."""
        self._behind = best_evidence(self.things) + priors.NEGLIGIBLE

    # Deciding

    def weigh(self, models: Models, things: Things) -> None:
        self.things = float(things.shares.sum())
        for each in self.hypotheses:
            each.weigh(models, things)
            # A pose that was refuted must not come back when those scans are forgotten.
            if not each.was_tracked and each.evidence < -priors.GIVEN_POSE:
                each.log_prior = min(each.log_prior, self.far)

    def add(self, new: Hypothesis) -> Hypothesis:
        """Returns the hypothesis that now stands for its place."""
        for held in self.hypotheses:
            if _same_place(held, new):
                held.log_prior = max(held.log_prior, new.log_prior)
                return held
        self.hypotheses.append(new)
        return new

    def decide(self) -> None:
        """Drop what is negligible, and begin or end tracking."""
        if len(self.hypotheses) != 1 or not self.tracked:
            self._prune()
        if self.tracked and self.shares()[self.hypotheses.index(self.tracked)] < priors.HOLDS:
            self.give_up()
        if not self.tracked and self.hypotheses:
            best = self.hypotheses[0]
            # Of many places that fitted as well, one may go on doing so by luck.
            close = max(best.log_weight - priors.LOOK_ALIKE, self.elsewhere + priors.LOOK_ALIKE)
            alike = sum(each.log_weight > close for each in self.hypotheses)
            self._look_alikes = max(self._look_alikes, alike)
            luck = self._look_alikes if best.log_prior < self.far + priors.OVERRULED else 1
            if (1 - self.shares(self.unsearched, self._doubt(best))[0]) * luck <= 1 - priors.SURE:
                self.tracked, best.was_tracked, self._look_alikes = best, True, 1

    def _doubt(self, best: Hypothesis) -> float:
        """The weight of a wrong pose or map. It only keeps a track from starting."""
        trust = min(best.log_prior - self.far, priors.GIVEN_POSE + priors.EXACT_POSE / 2)
        wrong = self.far + trust - priors.RIGHT_MAP + log_coverage(best.counts)
        wrong -= max(priors.CABIN - self.things, 0.0)  # a lift's cabin says nothing of the map
        return max(wrong, self.elsewhere + best.missing if best.missing else -math.inf)

    def give_up(self) -> None:
        """End the track. If it was wrong, the robot may as well be at any other place."""
        self._raise_far(self.elsewhere - priors.UNMAPPED_PLACES)
        self.tracked = None

    def _prune(self) -> None:
        for each in self.hypotheses:
            if each.log_prior > self.far + priors.GIVEN_POSE:
                self._excuse(each)
        self.hypotheses.sort(key=lambda each: -each.log_weight)
        heaviest = max([self.elsewhere, *(each.log_weight for each in self.hypotheses[:1])])
        kept: list[Hypothesis] = []
        for each in self.hypotheses:
            twin = next((held for held in kept if _same_place(held, each)), None)
            if twin:
                twin.log_prior = max(twin.log_prior, each.log_prior)
                self.tracked = twin if each is self.tracked else self.tracked
            elif each is not self.tracked and any(_aligns_better(held, each) for held in kept):
                continue
            elif each is self.tracked or (
                len(kept) < priors.MAX_HYPOTHESES and each.log_weight > heaviest - priors.NEGLIGIBLE
            ):
                kept.append(each)
            else:
                perfect = self.far + best_evidence(self.things)
                self._behind = min(self._behind, max(perfect - each.log_weight, 0.0))
        self.hypotheses = kept

    def _excuse(self, trusted: Hypothesis) -> None:
        """If all fits better a little to one side, all may have been moved, as racks are."""
        if trusted.evidence > -priors.SHIFTED_TOGETHER:
            for other in self.hypotheses:
                if is_near(trusted.pose, other.pose, NEAR[0], BASIN[1]):
                    trusted.evidence = max(
                        trusted.evidence, other.evidence - priors.SHIFTED_TOGETHER
                    )


def _same_place(first: Hypothesis, second: Hypothesis) -> bool:
    return is_near(first.pose, second.pose, *SAME_PLACE)


def _aligns_better(first: Hypothesis, second: Hypothesis) -> bool:
    if not is_near(first.pose, second.pose, *NEAR):
        return False
    lead = min(lead_nearby(first.counts, second.counts), priors.SHIFTED_TOGETHER)
    lead += first.log_prior - second.log_prior
    return lead > -math.log(1 - priors.SURE)


def _log_sum(logs: Iterable[float]) -> float:
    logs = list(logs)
    peak = max(logs)
    return peak + math.log(sum(math.exp(each - peak) for each in logs))
