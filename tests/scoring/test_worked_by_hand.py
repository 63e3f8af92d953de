"""The paper's keys on flat plates, where every value can be counted by hand.

The chain is 63 long, so a cell is 1 wide and whole coordinates are cells' centres. Every plate is 10 cells deep, so a
plate from x = 10 to 19 is 10 columns of 10 cells, and each share below is a count of columns.
"""

import pytest
from toys import soup, submit

import edithero_data
from edithero_data.dataset.chain import Change, Turn, make_chain
from edithero_data.dataset.records import Part
from edithero_data.dataset.writing.writer import DatasetWriter
from edithero_data.mesh import Mesh
from edithero_data.render import Rig

FLOOR, SHELF = 0, 21


def plate(height, first, last):
    a, b, c, d = ((x, height, z) for x in (first, last) for z in (0, 9))
    return soup([(a, b, d), (a, d, c)]).nodes[0]


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    """The truth adds a shelf at 10-19, replaces it by one at 40-44, and removes that. Its floor is 0-63."""
    folder = tmp_path_factory.mktemp("plates")
    floor, old, new = plate(FLOOR, 0, 63), plate(SHELF, 10, 19), plate(SHELF, 40, 44)
    parts = {node.digest: node for node in (floor, old, new)}
    log = [
        Change(0, "add", "floor", floor.digest),
        Change(1, "add", "shelf", old.digest),
        Change(2, "replace", "shelf", new.digest),
        Change(3, "remove", "shelf"),
    ]
    turns = [Turn(change.op, change.op, ("shelf",)) for change in log[1:]]
    fields = {"host": "plates", "family": "G", "camera": Rig((31, 10, 4), 1), "load_part": parts.__getitem__}
    writer = DatasetWriter(folder / "data", "built")
    chain = make_chain(id="G/plates", turns=turns, log=log, **fields)
    writer.stage("0", chain, [Part.of(node, name="plate", source="plates") for node in parts.values()])
    data = writer.commit()
    outputs = {
        1: [(FLOOR, 0, 47), (SHELF, 14, 23)],
        2: [(FLOOR, 0, 31), (SHELF, 17, 23), (SHELF, 41, 45)],
        3: [(FLOOR, 0, 31), (SHELF, 17, 23), (SHELF, 39, 40), (SHELF, 44, 45)],
    }
    submit(data, folder / "run", lambda _, turn: Mesh(tuple(plate(*spec) for spec in outputs[turn])))
    return edithero_data.score(folder / "run", data=data, metrics="geometry", cache=False).turns.to_pylist()


@pytest.mark.parametrize(
    ("turn", "key", "expected"),
    [
        (1, "IF", 6 / 10),  # 14-19 of 10-19
        (1, "edit_precision", 6 / 7),  # the edit region is 9-20, so 14-20 changed in it
        (1, "CC_prev", 48 / (64 + 3)),  # 21-23 are outside the region
        (1, "iou", (48 + 6) / (64 + 14)),
        (1, "iou_edit", 6 / 11),
        (1, "iou_unchanged", 48 / (64 + 3)),
        (2, "IF_add", 4 / 5),
        (2, "IF_remove", 3 / 6),  # its input had 14-19 of the old shelf, and 14-16 went
        (2, "IF", 2 / (5 / 4 + 6 / 3)),
        (2, "edit_precision", 7 / 8),  # 14-16 and 41-45 changed, and 45 is wrong
        (2, "CC_prev", (32 + 3) / (48 + 3)),
        (2, "CC_0", 32 / (64 + 3)),
        (3, "IF", 3 / 4),  # its input had 41-44, and 44 stayed
        (3, "edit_precision", 3 / 5),  # 39-43 changed, and 39-40 are wrong
        (3, "CC_prev", 1),
        (3, "CC_0", 32 / (64 + 3)),  # 17-20 are in an earlier edit region
        (3, "iou", 32 / (64 + 7 + 4)),
    ],
)
def test_voxel_keys(rows, turn, key, expected):
    assert rows[turn - 1][key] == pytest.approx(expected, abs=1e-12)


def test_surface_keys(rows):
    """On turn 1, by length along x. The F-score reaches 0.63 past the end of a plate; the rest is sampling noise."""
    precision, recall = (47 + 5.63) / (47 + 9), (47.63 + 5.63) / (63 + 9)
    assert rows[0]["fscore"] == pytest.approx(2 / (1 / precision + 1 / recall), abs=0.01)
    # The farthest 5% of the truth is the last 3.6 of its floor, which ends 16 past the output's.
    assert rows[0]["hd95"] == pytest.approx((16 - 3.6) / 63, abs=0.005)
