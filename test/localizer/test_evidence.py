import math

import pytest

from pf_localization.localizer import priors
from pf_localization.localizer.evidence import best_evidence, log_evidence
from pf_localization.models.motion.breaks import BreakDetector
from pf_localization.models.sensor.fit import Counts


def test_however_much_is_unmapped_it_only_says_that_the_map_ends_here():
    for things in (50, 5000):
        evidence = log_evidence(Counts(0, 0, things, 0))
        assert evidence == pytest.approx(math.log(priors.MAP_ENDS), abs=0.01)


def test_walls_speak_for_a_place_and_new_things_and_beams_through_walls_against_it():
    clean, new, through = (log_evidence(Counts(20, n, 0, t)) for n, t in ((0, 0), (8, 0), (0, 16)))
    assert clean > -math.log(1 - priors.SURE) and clean > new > 0 > through


def test_no_amount_of_it_outweighs_an_unbroken_track():
    assert best_evidence(10_000) < priors.AFTER_BREAK - BreakDetector().log_break(150, 150, 0, 0.1)


def test_a_thing_counts_most_on_its_wall_less_beside_it_and_against_a_place_in_the_open():
    on, beside = (log_evidence(Counts(20, 0, 0, 0, rough)) for rough in (0, 10))
    assert on > beside + 1
    assert log_evidence(Counts(0, 20, 0, 0)) < math.log(1 - priors.SURE)
