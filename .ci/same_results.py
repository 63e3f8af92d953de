"""Fails unless two demos, made by different installs, have the same chains and the same scores: same_results.py A B"""

import sys
from pathlib import Path

import edithero_data
from edithero_data.demo import METHODS

folders = [Path(argument) for argument in sys.argv[1:]]
first, second = (edithero_data.load(folder / "edithero") for folder in folders)
assert first.ids(None) == second.ids(None)
assert not [id for id in first.ids(None) if first[id].hash != second[id].hash]
for method in METHODS:
    # Both score the first one's meshes: `match` itself may round differently with another NumPy.
    ours = edithero_data.score(folders[0] / "demo/runs" / method, data=second).turns
    theirs = edithero_data.load_result(folders[0] / "demo/results" / method).turns
    assert not [name for name in ours.column_names if ours[name].to_pylist() != theirs[name].to_pylist()], method
print(f"{len(first.ids(None))} chains and {len(METHODS)} results are the same on both stacks.")
