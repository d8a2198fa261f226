import random

import pytest

from pgnn_dsl.lint.intervals import Interval, Intervals
from pgnn_dsl.semantics.builtins import BUILTINS, call
from pgnn_dsl.semantics.expressions import Read
from pgnn_dsl.semantics.subscripts import Access


@pytest.mark.parametrize("name", BUILTINS)
def test_the_bounds_of_a_builtin_hold_its_values(name):
    builtin, draw = BUILTINS[name], random.Random(0).uniform
    accesses = [Access(f"x{k}") for k in range(builtin.arity)]
    checked = 0
    for _ in range(200):
        ranges = {each: Interval(*sorted([draw(-3, 3), draw(-3, 3)])) for each in accesses}
        low, high = Intervals(ranges.__getitem__).of(call(name, *map(Read, accesses)))
        try:
            value = builtin.on_floats(*(draw(*bounds) for bounds in ranges.values()))
        except ValueError:
            continue
        assert low <= value <= high
        checked += 1
    assert checked > 20
