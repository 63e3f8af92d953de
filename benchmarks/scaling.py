"""How the time and memory of `edithero score` grow with the chains, and what the cache and a second worker save.

python benchmarks/scaling.py DATASET SUBMISSION WORK [--copies 1] [--metrics image] [--one-worker]

The submission's chains are scored in `--copies` copies, and then in ten times as many.
"""

import argparse
import os
import shutil
from dataclasses import replace
from pathlib import Path

from commands import Shell

import edithero_data
from edithero_data.dataset.reader import Dataset
from edithero_data.dataset.writing.writer import DatasetWriter


def write_copies(source: Dataset, submission: Path, copies: int, out: Path) -> None:
    if (out / "edithero" / "edithero.json").exists():
        return
    writer = DatasetWriter(out / "edithero", "built")
    for chain in (source[id] for id in source.ids() if (submission / id).exists()):
        parts = [source.parts[change.part] for change in chain.log if change.part]
        for copy in range(copies):
            id = f"{chain.id}-{copy}"
            writer.stage(id, replace(chain, id=id, host=f"{chain.host}-{copy}"), [] if copy else parts)
            shutil.copytree(submission / chain.id, out / "outputs" / id, copy_function=os.link)
    writer.commit()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("dataset", "submission", "work"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--copies", type=int, default=1)
    parser.add_argument("--metrics", default="image")
    parser.add_argument("--one-worker", action="store_true", help="also score the larger set on one worker")
    arguments = parser.parse_args()
    source, line = edithero_data.load(arguments.dataset), f"score outputs --metrics {arguments.metrics} --workers"
    costs = []
    for copies in (arguments.copies, 10 * arguments.copies):
        shell = Shell(arguments.work.resolve() / f"x{copies}")
        write_copies(source, arguments.submission, copies, shell.folder)
        data = edithero_data.load(shell.folder / "edithero")
        label = f"{len(data)} chains, {sum(len(data.listing(id)) for id in data.ids())} turns"
        costs.append(shell.edithero(f"{line} 2 --no-cache"))  # the copies would share their cached scores
        print(f"{label:28} {costs[-1]}", flush=True)
    few, many = costs
    print(f"CPU time grows {many.cpu / few.cpu:.1f}x, and memory {many.memory / few.memory:.2f}x")
    shell.edithero(f"{line} 2")
    size = sum(path.stat().st_size for path in (shell.folder / "outputs").rglob("turn*"))
    print(f"{'An unchanged rerun':28} {shell.edithero(f'{line} 2')}, for {size / 1e9:.1f} GB of outputs", flush=True)
    if arguments.one_worker:
        alone = shell.edithero(f"{line} 1 --no-cache")
        print(f"{'The same on one worker':28} {alone}; two are {alone.wall / many.wall:.2f}x as fast")


if __name__ == "__main__":
    main()
