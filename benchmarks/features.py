"""Times each feature through the command line, Python, `datasets` and `evaluate`, cold and warm.

python benchmarks/features.py DEMO WORK [--only commands calls libraries first] [--match TEXT]

DEMO is a folder in which `edithero demo` has run. It is copied to WORK. A cold run has no cached scores or
renders, and a warm one is the same again. Only the runs under `first` have to compile the kernels.
"""

import argparse
import shutil
from pathlib import Path

from commands import Shell

ONE, RUN, RESULT, OTHER = "G/wagon_s0", "demo/runs/match", "out/result", "out/other"
FEW = "--family G"

COMMANDS = [
    "--help",
    "info",
    "verify",
    f"render {ONE} --out out/pictures",
    f"show {ONE} --out out/sheet.png",
    "export --out out/states",
    f"export --format trellis --split test --chain {ONE} --views 10 --out out/trellis",
    f"run noop {FEW} --out out/noop",
    f"run match {FEW} --out out/match",
    f"check {RUN} {FEW}",
    f"score {RUN} --chain {ONE}",
    f"score {RUN} {FEW} --metrics geometry",
    f"score {RUN} {FEW} --out {RESULT}",
    f"score out/noop {FEW} --out {OTHER}",
    f"table {RESULT} {OTHER}",
    f"compare {RESULT} {OTHER}",
    f"figure {RESULT} --out out/figure.pdf",
    f"report {RESULT} {OTHER} --out out/report.html",
    f"pack {RESULT} --out out/pack.zip",
    "verify out/pack.zip",
]

CACHING = ("run", "check", "score", "report", "verify out")  # the others do all their work again
FIRST_RUNS = ["demo --data first/edithero --out first/demo", f"score {RUN} --chain {ONE}"]

# Each is a label, what is done first and not timed, and the call.
CALLS = [
    ("load", "e.load", "data = e.load()"),
    ("One state as a GLB", "", f"data[{ONE!r}].state(1).to_glb()"),
    ("Every state as a GLB", "", "[state.to_glb() for chain in data for state in chain.states()]"),
    ("score, one chain", "e.score", f"e.score({RUN!r}, chains={ONE!r})"),
    ("score, family G", "", f"e.score({RUN!r}, family='G')"),
    (
        "score_turn",
        f"chain = data[{ONE!r}]; e.score_turn",
        f"e.score_turn(chain, 1, '{RUN}/{ONE}/turn01.glb')['overall']",
    ),
    ("Env, reset and step", "env = e.Env(split='train')", "env.step(env.reset(seed=0)[0].mesh)"),
    ("Pairs, every pair", "pairs = e.Pairs(split='test')", "[pairs[i] for i in range(len(pairs))]"),
]

_PLACE = "from edithero_data.dataset.bare_names import install_metric; install_metric(e.load())"
_METRIC = "metric.compute(predictions=[f'" + RUN + "/{id}' for id in ids], references=ids)"
LIBRARIES = [
    ("import datasets", "", "from datasets import load_dataset"),
    ("load_dataset, chains", "", "load_dataset('edithero')"),
    ("load_dataset, parts", "", "load_dataset('edithero', 'parts')"),
    ("load_dataset, edits", "", "edits = load_dataset('edithero', 'edits', split='test')"),
    ("Every row of edits", "", "list(edits)"),
    ("import evaluate", "", "import evaluate"),
    ("evaluate.load", _PLACE, "metric = evaluate.load('edithero')"),
    ("compute, family G", "ids = e.load().select(family='G')", _METRIC),
]

_SCRIPT = """
import time, edithero_data as e
for label, setup, call in {!r}:
    exec(setup)
    times = []
    for _ in range(2):
        wall, cpu = time.perf_counter(), time.process_time()
        exec(call)
        times.append(f"{{time.perf_counter() - wall:7.3f}} s, {{time.process_time() - cpu:7.3f}} s of CPU")
    print(f"TIME {{label:28}}", *times, sep=" | ")
"""


def time_commands(shell: Shell, lines: list[str]) -> None:
    for line in lines:
        shell.remove("cache")
        cold = shell.edithero(line)
        print(f"{line:82} {cold}", *([shell.edithero(line)] if line.startswith(CACHING) else []), sep=" | ", flush=True)


def time_calls(shell: Shell, calls: list[tuple[str, str, str]]) -> None:
    """In one process, so that a call also pays for what no earlier one has loaded."""
    shell.remove("cache", "hf")
    for line in shell.python("-c", _SCRIPT.format(calls)).output.splitlines():
        if "TIME " in line:
            print(line.partition("TIME ")[2], flush=True)


def time_first_runs(shell: Shell, lines: list[str]) -> None:
    shell.environment["NUMBA_CACHE_DIR"] = str(shell.folder / "cache" / "kernels")
    for line in lines:
        shell.remove("cache", "first")
        print(f"With no kernels compiled: {line:56} {shell.edithero(line)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("demo", type=Path)
    parser.add_argument("work", type=Path)
    groups = ["commands", "calls", "libraries", "first"]
    parser.add_argument("--only", nargs="+", choices=groups, default=groups)
    parser.add_argument("--match", default="", help="time only the commands that hold this text")
    arguments = parser.parse_args()
    shell = Shell(arguments.work.resolve())
    for name in ("edithero", "demo"):
        shutil.copytree(arguments.demo / name, shell.folder / name, dirs_exist_ok=True)
    print("Cold | warm")
    if "commands" in arguments.only:
        if not arguments.match:
            shell.remove("out")
        time_commands(shell, [line for line in COMMANDS if arguments.match in line])
    if "calls" in arguments.only:
        time_calls(shell, CALLS)
    if "libraries" in arguments.only:
        time_calls(shell, LIBRARIES)
    if "first" in arguments.only:
        time_first_runs(shell, [line for line in FIRST_RUNS if arguments.match in line])


if __name__ == "__main__":
    main()
