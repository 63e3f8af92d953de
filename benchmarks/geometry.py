"""Geometry scoring, from file to finished row, against the stock scorers: one core each, no cached results.

python benchmarks/geometry.py DATASET DENSE_MODEL WORK [--chains 12]

DATASET has low-poly chains; DENSE_MODEL is a GLB with several nodes and 70,000 triangles or more.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from simulated import write_submission
from stock_scorers import Open3dStack, TrimeshStack, score_chain
from timing import timed

import edithero_data
from edithero_data.dataset.chain import Change, Turn, make_chain
from edithero_data.dataset.reader import Dataset
from edithero_data.dataset.records import Part
from edithero_data.dataset.writing.writer import DatasetWriter
from edithero_data.mesh import read_mesh
from edithero_data.render import Rig


def dense_dataset(model: Path, out: Path) -> Dataset:
    """One chain that takes the model's two smallest nodes away and puts them back."""
    mesh = read_mesh(model)
    nodes = sorted(mesh.nodes, key=lambda node: node.triangle_count)
    edits = [("remove", 0), ("add", 0), ("remove", 1), ("add", 1)]
    log = [Change(0, "add", f"slot{i}", node.digest) for i, node in enumerate(nodes)]
    log += [Change(t, op, f"slot{i}", nodes[i].digest if op == "add" else None) for t, (op, i) in enumerate(edits, 1)]
    chain = make_chain(
        id="G/dense_s0",
        host="dense",
        family="G",
        turns=[Turn(op, op, (f"slot{i}",)) for op, i in edits],
        log=log,
        camera=Rig.around([mesh]),
        load_part={node.digest: node for node in nodes}.__getitem__,
    )
    writer = DatasetWriter(out, "built")
    writer.stage("dense", chain, map(Part.of, nodes))
    return writer.commit()


def compare(label: str, dataset: Dataset, ids: list[str], method: str, work: Path) -> None:
    submission = write_submission(method, dataset, ids, work / method)
    edithero_data.export(work / "states", data=dataset, chains=ids)
    score = partial(edithero_data.score, submission, data=dataset.folder, metrics="geometry", workers=1, cache=False)

    def stock(stack: Any) -> list[dict[str, float]]:
        return [row for id in ids for row in score_chain(stack, dataset[id], work / "states", submission)]

    score(chains=ids[0])  # loads the kernels, as the baselines' imports are loaded
    repeats = 3 if len(ids) == 1 else 1  # a few turns are too brief to time once
    ours, result = timed(partial(score, chains=ids), repeats)
    count = len(result.turns)
    line = f"{label:44} {count:4} turns  edithero {ours / count * 1e3:6.1f} ms"
    for stack in (Open3dStack(), TrimeshStack()):
        theirs, rows = timed(partial(stock, stack), repeats)
        gap = np.abs([row["iou"] for row in rows] - result.turns["iou"].to_numpy()).max()
        line += f" | {stack.name} {theirs / count * 1e3:5.0f} ms, {theirs / ours:5.1f}x (IoU within {gap:.3f})"
    print(line, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("dataset", "dense_model", "work"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--chains", type=int, default=12)
    arguments = parser.parse_args()
    low, work = edithero_data.load(arguments.dataset), arguments.work
    ids = sorted(np.random.default_rng(0).choice(low.ids(), min(arguments.chains, len(low)), replace=False).tolist())
    dense = dense_dataset(arguments.dense_model, work / "dense/data")
    triangles = dense["G/dense_s0"].state(0).mesh.triangle_count
    compare("low-poly chains, agent-like outputs", low, ids, "agent", work / "low")
    compare("low-poly chains, 100,000-triangle outputs", low, ids[::3], "trellis", work / "low")
    compare(f"a {triangles:,}-triangle chain, agent-like outputs", dense, dense.ids(), "agent", work / "dense")
    compare("the same chain, million-triangle outputs", dense, dense.ids(), "huge", work / "dense")


if __name__ == "__main__":
    main()
