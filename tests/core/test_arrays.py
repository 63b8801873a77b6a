import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from iad_cli.core import arrays

groups = st.lists(st.lists(st.booleans(), max_size=4), min_size=1, max_size=6)


def offsets_of(nested):
    return arrays.offsets_from_lengths(np.array([len(group) for group in nested]))


@given(groups)
def test_leading_false_counts_up_to_the_first_true(nested):
    flags = np.array([flag for group in nested for flag in group], dtype=bool)
    expected = [[*group, True].index(True) for group in nested]
    assert arrays.leading_false(offsets_of(nested), flags).tolist() == expected


def test_take_groups_repeats_and_reorders():
    offsets, rows = arrays.take_groups(np.array([0, 2, 2, 5]), np.array([2, 1, 0, 0]))
    assert offsets.tolist() == [0, 3, 3, 5, 7]
    assert rows.tolist() == [2, 3, 4, 0, 1, 0, 1]


def test_split_groups_keeps_every_group_whole():
    blocks = arrays.split_groups(np.array([2, 2, 9, 0, 1]), rows=4)
    assert [block.tolist() for block in blocks] == [[0, 1], [2], [3, 4]]
