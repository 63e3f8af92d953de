"""A review that version 1 stored: a draft with a flag in one chain, and two repairs in another. Never regenerate it."""

import shutil
from pathlib import Path

import edithero_data

DRAFT, MENDED = "A/wagon_s0", "M/wagon_s0"


def test_the_review_opens_whole_and_can_be_undone(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("version1-review.zip"), tmp_path)
    folder = tmp_path / "reviewed"
    with edithero_data.Review(folder) as review:
        assert [(mark.chain, mark.turn, mark.note) for mark in review.marks()] == [(DRAFT, 3, "floats")]
        assert review.chain(DRAFT).hash != review.dataset[DRAFT].hash
        assert (review.dataset[DRAFT].reviewed, review.dataset[MENDED].reviewed) == (False, True)
        assert review.dataset[MENDED].turns[0].instruction == "Paint it."
        review.adjust(DRAFT, 3, shift=(0, -0.2, 0))
        assert review.chain(DRAFT).hash == review.dataset[DRAFT].hash
        for _ in range(5):
            review.undo(MENDED)
        assert review.dataset[MENDED].turns[0].instruction != "Paint it."
    assert edithero_data.verify(folder).ok
