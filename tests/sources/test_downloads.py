import queue
import shutil
from types import SimpleNamespace

import pytest

from edithero_data.sources.official.downloads import Downloads
from edithero_data.sources.official.stores import Stat


@pytest.mark.parametrize(("free", "ahead"), [(500, 2), (800, 4)])
def test_tars_are_fetched_ahead_as_far_as_the_disk_allows(tmp_path, monkeypatch, free, ahead):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=free))
    steps, events = [[f"data/states/{family}.tar"] for family in "AGMPRX"], queue.Queue()
    store = SimpleNamespace(
        stat=lambda path: Stat(100, ""), download=lambda path, folder: events.put(1), discard=lambda p: events.put(-1)
    )
    with Downloads(store, steps, tmp_path / "downloads") as downloads:
        on_disk = [sum(events.get(timeout=60) for _ in range(ahead))]  # before any step has been read
        for step in range(len(steps)):
            downloads.wait(step)
    while not events.empty():
        on_disk.append(on_disk[-1] + events.get())
    assert max(on_disk) == ahead
