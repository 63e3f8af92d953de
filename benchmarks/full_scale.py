"""Every step at the official benchmark's size, by wall time and peak memory, each in a fresh process.

python benchmarks/full_scale.py DATASET WORK [--only data score interfaces scaling]

DATASET is a build with at least 457 chains. WORK needs about 15 GB. Compiled kernels are shared between the steps;
"cold" means that no scores or renders are cached.
"""

import argparse
import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import psutil
from simulated import write_submission

import edithero_data
from edithero_data.core.cache import cache_folder
from edithero_data.core.files import write_json
from edithero_data.dataset.reader import Dataset
from edithero_data.dataset.writing.writer import DatasetWriter

CHAINS, TURNS = 457, 2755


def official_size(source: Dataset) -> list[str]:
    """457 random chains, the longest swapped for shorter ones while at least 2,755 turns remain."""
    length = {id: len(source.listing(id).turns) for id in source.ids()}
    shuffled = np.random.default_rng(0).permutation(source.ids()).tolist()
    chosen, spare = sorted(shuffled[:CHAINS], key=length.get), sorted(shuffled[CHAINS:], key=length.get)
    for index, id in zip(range(len(chosen) - 2, 0, -1), spare):
        if length[id] < length[chosen[index]] <= sum(map(length.get, chosen)) + length[id] - TURNS:
            chosen[index] = id
    return sorted(chosen)


def copy_chains(source: Dataset, ids: list[str], out: Path, copies: int = 1) -> Dataset:
    if not (out / "edithero.json").exists():
        writer = DatasetWriter(out, "built")
        for id in ids:
            chain = source[id]
            writer.stage(id, chain, [source.parts[change.part] for change in chain.log if change.part])
            for copy in range(1, copies):
                writer.stage(f"{id}-x{copy}", replace(chain, id=f"{id}-x{copy}", host=f"{chain.host}-x{copy}"))
        writer.commit()
    return edithero_data.load(out)


class Clock:
    def __init__(self, work: Path) -> None:
        self.work = work
        kernels = os.environ.get("NUMBA_CACHE_DIR", str(cache_folder() / "kernels"))
        self.environment = os.environ | {"NUMBA_CACHE_DIR": kernels, "EDITHERO_CACHE": str(work / "cache")}
        self.environment |= {"HF_HOME": str(work / "hf"), "HF_HUB_OFFLINE": "1", "HF_EVALUATE_OFFLINE": "1"}

    def clear(self, *names: str) -> None:
        for name in names:
            shutil.rmtree(self.work / name, ignore_errors=True)

    def command(self, label: str, line: str, cold: bool = True) -> tuple[float, float]:
        if cold:
            self.clear("cache")
        return self._run(label, ["-m", "edithero_data", *line.split()])

    def python(self, label: str, setup: str, timed: str) -> None:
        """Reports the time of `timed` alone too."""
        self.clear("cache")
        script = f"import time, edithero_data as e\n{setup}\nt = time.perf_counter()\n{timed}\n"
        self._run(label, ["-c", script + "print(f'NOTE the call itself {time.perf_counter() - t:.3f} s')"])

    def _run(self, label: str, arguments: list[str]) -> tuple[float, float]:
        with tempfile.TemporaryFile("w+") as output:
            start, peak = time.perf_counter(), 0
            process = psutil.Popen(
                [sys.executable, *arguments], cwd=self.work, env=self.environment, stdout=output, stderr=output
            )
            while process.poll() is None:
                with contextlib.suppress(psutil.Error):  # shared libraries count once per process, so this errs high
                    peak = max(peak, sum(p.memory_info().rss for p in (process, *process.children(recursive=True))))
                with contextlib.suppress(psutil.TimeoutExpired):
                    process.wait(0.2)
            seconds = time.perf_counter() - start
            output.seek(0)
            text = output.read()
        if "Error" in text or "Traceback" in text:
            raise subprocess.SubprocessError(f"{label}: {text[-2000:]}")
        print(f"{label:58} {seconds:7.1f} s {peak / 1e6:6.0f} MB  {text.partition('NOTE')[2].strip()}", flush=True)
        return seconds, peak


def data_steps(clock: Clock, data: Dataset, one: str) -> None:
    clock.clear("release", "imported", "noop", "pictures")
    clock.command("--help", "--help")
    clock.python("open", "e.load", "e.load()")
    clock.python("rebuild one state to GLB", "d = e.load()", f"d[{one!r}].state(1).to_glb()")
    clock.python("rebuild every state to GLB", "d = e.load()", "for c in d:\n  for s in c.states(): s.to_glb()")
    clock.python("load_dataset, chains", "from datasets import load_dataset", "load_dataset('edithero')")
    clock.python("load_dataset, parts", "from datasets import load_dataset", "load_dataset('edithero', 'parts')")
    loader = "loader = e.Pairs(split='test').loader(16, num_workers=2)"
    clock.python("DataLoader, every pair, first epoch", loader, "for _ in loader: pass")
    clock.python("DataLoader, every pair, second epoch", f"{loader}\nfor _ in loader: pass", "for _ in loader: pass")
    clock.command("render one chain", f"render {one} --out pictures")
    clock.command("export", "export --out release/data/states")
    rows = [
        {"chain": c.id, "host_uid": c.host, "n_turns": len(c)}
        | {"operations": [t.op for t in c.turns], "instructions": [t.instruction for t in c.turns]}
        for c in data
    ]
    write_json(clock.work / "release/data/chains.json", rows)
    write_json(clock.work / "release/data/cameras.json", {c.id: {"frame": asdict(c.camera)} for c in data})
    clock.command("import one chain", f"import release --out imported --chain {one}")
    clock.command("import the rest", "import release --out imported")
    clock.command("verify", "verify")
    clock.command("run noop", "run noop --out noop")
    clock.command("check, agent-like", "check agent")


def score_steps(clock: Clock, few: list[str]) -> None:
    for method in ("agent", "trellis"):
        for metrics in ("geometry", "image"):
            line = f"score {method} --metrics {metrics} --out results/{method}"
            clock.command(f"score {method}, {metrics}, cold", line)
            clock.command(f"score {method}, {metrics}, unchanged rerun", line, cold=False)
    clock.command("score agent, image, true renders cached", "score agent", cold=False)
    clock.command("report on both", "report results/agent results/trellis", cold=False)
    for method in ("agent", "huge"):
        clock.command(f"score {method}, image, one chain, cold", f"score {method} --chain {few[0]}")


def interface_steps(clock: Clock) -> None:
    metric = "import evaluate; m = evaluate.load('edithero'); ids = e.load().ids()"
    call = "m.compute(predictions=['agent/' + i for i in ids], references=ids, metrics='geometry')"
    for _ in range(2):
        clock.python("geometry through Python", "e.score", "e.score('agent', metrics='geometry')")
        clock.python("geometry through evaluate", metric, call)


def scaling_steps(clock: Clock, data: Dataset) -> None:
    copy_chains(data, data.ids(), clock.work / "tenfold", 10)
    for id in data.ids():
        for copy in range(1, 10):
            if not (link := clock.work / "tenfold-agent" / f"{id}-x{copy}").exists():
                shutil.copytree(clock.work / "agent" / id, link, copy_function=os.link)
        if not (link := clock.work / "tenfold-agent" / id).exists():
            shutil.copytree(clock.work / "agent" / id, link, copy_function=os.link)
    for metrics, repeats in (("image", 1), ("geometry", 3)):
        line = f"score agent --metrics {metrics} --no-cache --workers"
        runs = [[clock.command(f"{metrics}, {n} workers", f"{line} {n}") for n in (1, 2)] for _ in range(repeats)]
        one, two = map(min, zip(*runs))
        print(f"  two workers give {one[0] / two[0]:.2f}x")
    ten = clock.command("ten times the chains", "score tenfold-agent --data tenfold --metrics geometry --no-cache")
    print(f"  time grows {ten[0] / two[0]:.1f}x and memory {ten[1] / two[1]:.2f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("work", type=Path)
    steps = ["data", "score", "interfaces", "scaling"]
    parser.add_argument("--only", nargs="*", choices=steps, default=steps)
    arguments = parser.parse_args()
    source, clock = edithero_data.load(arguments.dataset), Clock(arguments.work.resolve())
    data = copy_chains(source, official_size(source), clock.work / "edithero")
    ids = data.ids()
    few = [id for id in ids if len(data.listing(id).turns) == 6][:1]
    for method, chains in (("agent", ids), ("trellis", ids), ("huge", few)):
        write_submission(method, data, chains, clock.work / method)
    print(f"{len(ids)} chains, {sum(len(data.listing(id).turns) for id in ids):,} turns")
    place = "import edithero_data.dataset.bare_names as b; b.install_metric(e.load())"
    clock.python("warm-up: compile the kernels", place, f"e.score('agent', chains={few})")
    if "data" in arguments.only:
        data_steps(clock, data, few[0])
    if "score" in arguments.only:
        score_steps(clock, few)
    if "interfaces" in arguments.only:
        interface_steps(clock)
    if "scaling" in arguments.only:
        scaling_steps(clock, data)


if __name__ == "__main__":
    main()
