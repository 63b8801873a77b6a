import os
from pathlib import Path

import pytest

from iad_cli.core.parallel import map_beside


@pytest.mark.skipif(not Path("/proc/self").exists(), reason="it tells processes apart by /proc")
def test_every_other_item_goes_to_a_second_process(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})
    first, second, third = map_beside(os.readlink, ["/proc/self"] * 3, wanted=True)
    assert first == third != second == str(os.getpid())


def test_results_keep_their_order_and_an_error_there_is_raised_here():
    assert map_beside(int, ["1", "2", "3"], wanted=True) == [1, 2, 3]
    with pytest.raises(ValueError, match="'one'"):
        map_beside(int, ["one", "2"], wanted=True)
