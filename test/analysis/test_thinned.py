from hypothesis import given
from hypothesis import strategies as st

from pf_localization.analysis.thinned import Thinned


@given(st.lists(st.integers(), min_size=1, max_size=200), st.integers(2, 12))
def test_thinning_keeps_the_worst_of_each_stretch(values, capacity):
    thinned = Thinned(capacity, max)
    for value in values:
        thinned.add(value)
    stride = thinned.stride
    assert thinned.items == [max(values[i : i + stride]) for i in range(0, len(values), stride)]
    assert len(thinned.items) <= capacity
