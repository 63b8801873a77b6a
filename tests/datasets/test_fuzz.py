import pytest

from tests.fuzz import TARGETS, fuzz


@pytest.mark.parametrize("target", TARGETS)
def test_a_damaged_file_gives_a_result_or_a_short_error(tmp_path, target):
    outcomes = fuzz(target, tmp_path, rounds=60)
    assert outcomes["read"] > 0 < outcomes["refused"]
