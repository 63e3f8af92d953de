import os
import signal

import pytest

from edithero_data import EditHeroError
from edithero_data.core.parallel import map_jobs


@pytest.mark.parametrize("options", [{"workers": 1}, {"workers": 3}, {"workers": 2, "processes": True}])
def test_every_job_runs_and_errors_come_through(options):
    def halve(number):
        if number < 0:
            raise EditHeroError("negative")
        return number // 2

    assert sorted(map_jobs(halve, range(0, 40, 2), **options)) == [(n, n) for n in range(20)]
    with pytest.raises(EditHeroError, match="negative"):
        list(map_jobs(halve, [1, -1, 3], **options))


def test_a_crash_costs_only_its_own_job():
    def fragile(number):
        return os.kill(os.getpid(), signal.SIGKILL) if number == 3 else number

    done = dict(map_jobs(fragile, range(8), workers=2, processes=True, on_crash=lambda job: "crashed"))
    assert done == {number: number for number in range(8)} | {3: "crashed"}
    with pytest.raises(EditHeroError, match="worker process died"):
        list(map_jobs(fragile, range(8), workers=2, processes=True))
