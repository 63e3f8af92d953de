"""Times a report on five methods and 3,000 turns.

    python benchmarks/report.py DATASET [--keep FOLDER]

Up to 24 of DATASET's chains are scored with five scripted methods. They are then repeated, under other ids and cameras,
until there are 3,000 turns. So scoring stays short, while the report reads every file and draws every picture afresh.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import numpy as np
import pyarrow as pa

from edithero_data import Result, load, score
from edithero_data.dataset.writing.writer import DatasetWriter
from edithero_data.mesh import Mesh
from edithero_data.mesh.model import similarity

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from toys import submit  # noqa: E402

TURNS = 3000


def scripted(number):
    """Misplaces what it edits and drifts elsewhere, more so as `number` rises. The last one sometimes gives up."""

    def method(chain, turn):
        if number == 4 and turn > 3 + len(chain.id) % 5:
            return None
        state, side = chain.state(turn), np.ptp(np.reshape(chain.box, (2, 3)), axis=0).max()
        nodes = []
        for node in state.mesh.nodes:
            edited = state.slots[node.name].turn
            direction = np.random.default_rng([number, edited, *node.name.encode()]).normal(size=3)
            reach = 0.002 * (number + 1) if edited else 0.0002 * number * turn
            nodes.append(node.transformed(similarity(1, direction * reach * side)))
        return Mesh(tuple(nodes))

    return method


def large_results(dataset, root):
    ids = dataset.ids()
    chains = [dataset[id] for id in ids[:: -(-len(ids) // 24)]]
    writer, copies = DatasetWriter(root / "data", "built"), []
    writer.stage("parts", parts=[dataset.parts[id] for id in {c.part for chain in chains for c in chain.log} - {None}])
    for number, chain in enumerate(cycle(chains)):
        camera = replace(chain.camera, start_az=(chain.camera.start_az + 7 * (number // len(chains))) % 360)
        copy = replace(chain, id=f"{chain.id}_{number}", host=f"host{number % 252}", camera=camera)
        writer.stage(copy.id, copy)
        copies.append((copy, chain))
        if sum(len(copy) for copy, _ in copies) >= TURNS:
            break
    large = writer.commit()
    for number in range(5):
        small = submit(chains, root / "small" / f"method-{number}", scripted(number))
        result = score(small, data=dataset, chains=[chain.id for chain in chains])
        rows, files = result.turns.to_pylist(), root / "runs" / result.name
        tiled = []
        for copy, chain in sorted(copies, key=lambda pair: pair[0].id):
            shutil.copytree(small / chain.id, files / copy.id, copy_function=os.link)
            tiled += [row | {"chain": copy.id, "host": copy.host} for row in rows if row["chain"] == chain.id]
        header = result.summary | {
            "submission": str(files),
            "chains": {id: large.listing(id).hash for id in large.ids()},
            "dataset": result.summary["dataset"] | {"location": large.location.name},
        }
        yield Result.of(pa.Table.from_pylist(tiled, result.turns.schema), header).save(root / "results" / result.name)


def time_report(results, root):
    """The whole command, in a new process."""
    wall, before = time.perf_counter(), os.times()
    command = [sys.executable, "-m", "edithero_data", "report", *results, "--out", root / "report.html"]
    subprocess.run(command, check=True)
    cpu = sum(os.times()[2:4]) - sum(before[2:4])
    size = (root / "report.html").stat().st_size / 1e6
    print(f"Report: {time.perf_counter() - wall:.1f} s ({cpu:.1f} s of CPU), {size:.1f} MB")


def time_opening(page):
    if not shutil.which("chromium"):
        return print("Opening: not timed, since chromium is not on PATH")
    from chromium import open_page

    with open_page("about:blank") as browser:
        start = time.perf_counter()
        browser.goto(page.as_uri())
        browser.wait_for_selector("#stage[data-state='3d']")
        browser.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        print(f"Opening, until the explorer is drawn in 3D: {time.perf_counter() - start:.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset")
    parser.add_argument("--keep", type=Path, help="a new folder to leave the results and the report in")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root = (options.keep or Path(scratch)).resolve()
        time_report(list(large_results(load(options.dataset), root)), root)
        time_opening(root / "report.html")


if __name__ == "__main__":
    main()
