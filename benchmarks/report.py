"""Times a report on 3,000 turns: making it, its size, and opening it in Chromium.

    python benchmarks/report.py RESULT... [--keep FOLDER]

Each RESULT is taken as a method; they must cover the same chains. Those are repeated, under other ids and cameras,
until there are 3,000 turns. So nothing is scored again, while the report reads its files and draws its pictures afresh.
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

import pyarrow as pa

from edithero_data import Result, load, load_result
from edithero_data.dataset.writing.writer import DatasetWriter

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

TURNS = 3000


def large_results(results, root):
    dataset = load(results[0].summary["dataset"]["location"])
    chains = [dataset[id] for id in results[0].summary["chains"]]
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
    for number, result in enumerate(results):
        name = f"method-{number}"
        small = shutil.copytree(result.summary["submission"], root / "small" / name)  # links need one file system
        rows, files = result.turns.to_pylist(), root / "runs" / name
        tiled = []
        for copy, chain in sorted(copies, key=lambda pair: pair[0].id):
            shutil.copytree(small / chain.id, files / copy.id, copy_function=os.link)
            tiled += [row | {"chain": copy.id, "host": copy.host} for row in rows if row["chain"] == chain.id]
        header = result.summary | {
            "method": name,
            "submission": str(files),
            "chains": {id: large.listing(id).hash for id in large.ids()},
            "dataset": result.summary["dataset"] | {"location": large.location.name},
        }
        yield Result.of(pa.Table.from_pylist(tiled, result.turns.schema), header).save(root / "results" / name)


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
    parser.add_argument("results", nargs="+", type=load_result)
    parser.add_argument("--keep", type=Path, help="a new folder to leave the results and the report in")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root = (options.keep or Path(scratch)).resolve()
        time_report(list(large_results(options.results, root)), root)
        time_opening(root / "report.html")


if __name__ == "__main__":
    main()
