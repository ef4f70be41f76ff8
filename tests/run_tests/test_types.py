"""Laws of the type model, on random types."""

from collections.abc import Sequence

from hypothesis import given, settings
from hypothesis import strategies as st

from nncheck.types import (
    BOOL,
    FLOAT,
    INT,
    NONE,
    STR,
    TENSOR,
    instance_of,
    is_subtype,
    join,
    literal,
    spell,
    tuple_of,
    union,
    widen,
)

types = st.recursive(
    st.sampled_from([BOOL, INT, FLOAT, STR, NONE, TENSOR, *map(literal, (True, 1, "a"))]),
    lambda inner: (
        st.builds(instance_of, st.sampled_from([list, Sequence]), inner)
        | st.lists(inner, min_size=1, max_size=3).map(lambda items: tuple_of(*items))
        | st.lists(inner, min_size=1, max_size=3).map(union)
    ),
    max_leaves=5,
)
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


@seeded
@given(types)
def test_a_type_fits_itself_and_its_widening(type_):
    assert is_subtype(type_, type_)
    assert is_subtype(type_, widen(type_))


@seeded
@given(types, types)
def test_a_join_covers_both_in_either_order(first, second):
    joined = join([first, second])
    assert is_subtype(first, joined)
    assert is_subtype(second, joined)
    assert spell(joined) == spell(join([second, first]))


def test_an_int_passes_for_a_float_but_not_the_reverse():
    assert is_subtype(INT, FLOAT)
    assert not is_subtype(FLOAT, INT)
    assert join([INT, FLOAT]) == FLOAT
    assert not is_subtype(literal(1), literal(True))
