"""Scores of real models, against those of an independent scorer."""

import csv

import pytest

import edithero_data
from edithero_data.sources.official import import_release

TOLERANCES = {"fscore": {"abs": 0.025}, "chamfer": {"rel": 0.05}, "hd95": {"rel": 0.1}}


def test_both_submissions_match_the_expected_scores(shared, tmp_path):
    import_release(shared / "sample/release", out=tmp_path / "data")
    rows = {}
    for name in ("sloppy", "drifting"):
        result = edithero_data.score(shared / "sample/submissions" / name, data=tmp_path / "data", metrics="geometry")
        assert result.summary["frame_warning"] is None
        rows |= {(name, row["chain"], row["turn"]): row for row in result.turns.to_pylist()}
    expected = list(csv.DictReader((shared / "sample/expected.csv").read_text().splitlines()))
    assert len(expected) == len(rows) == 96
    for cells in expected:
        where = cells.pop("submission"), cells.pop("chain"), int(cells.pop("turn"))
        row = rows[where]
        assert (row["op"], str(row["status"] == "delivered")) == (cells.pop("op"), cells.pop("delivered"))
        del cells["edit_score"]  # that of the first protocol
        for key, cell in cells.items():
            wanted = pytest.approx(float(cell), **TOLERANCES.get(key, {"abs": 0.002})) if cell else None
            assert row[key] == wanted, (where, key)
