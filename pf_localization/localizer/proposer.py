"""Where new hypotheses come from: outside poses, and searches of the whole map."""

import math
from collections import deque
from concurrent.futures import Executor

import numpy as np

from pf_localization.localizer import priors
from pf_localization.localizer.belief import Belief
from pf_localization.localizer.candidates import Place, places_near
from pf_localization.localizer.hypothesis import Hypothesis
from pf_localization.localizer.outside_poses import CLICK_SIGMAS, OutsidePose, Source
from pf_localization.localizer.particle_filter import Models
from pf_localization.localizer.search_scheduler import Search
from pf_localization.models.matching.local_search import MAX_TRIES, tries_for
from pf_localization.models.motion.increment import Increment
from pf_localization.models.motion.local_map import Things


class Proposer:
    def __init__(self, belief: Belief, models: Models, executor: Executor | None) -> None:
        self.models, self._belief = models, belief
        self.search = Search(executor)
        # What waits for the next scan. Of two from one source, the later counts.
        self.given: OutsidePose | None = None
        self.fix: OutsidePose | None = None
        self._taken: tuple[OutsidePose, float] | None = None  # and its prior, until a search ends
        self._fixes: deque[OutsidePose] = deque(maxlen=priors.FIXES_REMEMBERED)
        self._fix_time = -math.inf

    @property
    def has_news(self) -> bool:
        return bool(self.given or self.fix or self.search.has_ended)

    def offer(self, outside: OutsidePose) -> None:
        if outside.source is Source.FIX:
            self.fix = outside
        else:
            self.given = outside

    def move(self, moved: Increment) -> None:
        """Carry on all that is remembered, from the last update to this one."""
        self.search.move(moved)
        if self._fixes:
            self._fixes = deque((fix.after(moved) for fix in self._fixes), self._fixes.maxlen)
        if self._taken:
            self._taken = (self._taken[0].after(moved), self._taken[1])

    def forget(self) -> None:
        """After a break, nothing from before says where the robot is."""
        self._fixes.clear()
        self._taken = None
        self.search.restart()

    def decide(self, things: Things, time: float) -> bool:
        """Add what is new to the belief, and let it decide. True if it refuses a given pose."""
        belief, given, fix, self.given, self.fix = self._belief, self.given, self.fix, None, None
        meant = self._take_given(given, things) if given else []
        if fix and abs(time - self._fix_time) >= priors.FIX_INTERVAL:
            self._fix_time = time
            self._take_fix(fix, things)
        self._take_results(things)
        belief.decide()
        if belief.needs_search():
            self.search.begin(self.models.map, things, time)
            if self._take_results(things):
                belief.decide()
        return bool(meant) and not (belief.hypotheses and belief.hypotheses[0] in meant)

    def _take_given(self, given: OutsidePose, things: Things) -> list[Hypothesis]:
        """Raise the prior of the places that it may mean. Returns those."""
        belief, tries = self._belief, tries_for(given.covariance)
        odds = priors.GIVEN_POSE if given.source is Source.GIVEN else priors.PLACEHOLDER
        # A pose that is vaguer than a click shares its odds among many places.
        level = belief.far + odds - max(math.log(tries / tries_for(np.diag(CLICK_SIGMAS**2))), 0.0)
        if given.source is Source.GIVEN:
            level = max(level, belief.top_prior + priors.OVERRULED)
        self._taken = (given, level)
        if tries > MAX_TRIES:
            belief.expect(level)
        for each in belief.hypotheses:
            each.log_prior = max(each.log_prior, self._prior_at(Place(each.pose, each.covariance)))
        places, meant = self._places_near(given, things), []
        if exact := given.if_exact(*places[0]):
            each = Hypothesis(*exact, level + priors.EXACT_POSE)
            each.weigh(self.models, things)
            meant.append(belief.add(each))
        meant += self._add(places, things)
        for each in set(meant) - {belief.tracked}:
            each.log_prior = max(each.log_prior - each.missing, min(each.log_prior, belief.far))
        return meant

    def _take_fix(self, fix: OutsidePose, things: Things) -> None:
        """It votes on every hypothesis, and narrows those that it agrees with."""
        self._fixes.append(fix)
        for each in self._belief.hypotheses:
            each.take_fix(fix)
        if not self._belief.tracked and tries_for(fix.covariance) < 10 * MAX_TRIES:
            self._add(self._places_near(fix, things), things)

    def _take_results(self, things: Things) -> bool:
        if (places := self.search.results()) is None:
            return False
        self._belief.searched()
        self._add(places, things)
        self._taken = None
        return True

    def _places_near(self, outside: OutsidePose, things: Things) -> list[Place]:
        guess = Place(*outside.since.applied(outside.pose, outside.covariance))
        return places_near(self.models, things, guess, priors.MAX_HYPOTHESES)

    def _add(self, places: list[Place], things: Things) -> list[Hypothesis]:
        proposed = [Hypothesis(*place, self._prior_at(place)) for place in places]
        for each in proposed:
            each.weigh(self.models, things)
            for fix in self._fixes:
                each.vote(fix.agreement(each.pose, each.covariance))
        proposed.sort(key=lambda each: -each.log_weight)
        return [self._belief.add(each) for each in proposed]

    def _prior_at(self, place: Place) -> float:
        if self._taken is None:
            return self._belief.far
        given, level = self._taken
        return max(self._belief.far, level - given.squared_distance(*place) / 2)
