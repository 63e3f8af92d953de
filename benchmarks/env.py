"""Times `Env.step` on one core, against writing the same output to a file and scoring that, and watches its memory.

    python benchmarks/env.py DATASET [--steps 10000]

Each step gets an output that it has not seen: by default 15,000 triangles with a 1024² texture.
"""

import argparse
import logging
import tempfile
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import psutil
from in_memory import TRIANGLES, fresh, through_a_file
from simulated import trellis
from timing import timed

import edithero_data

TURNS = 4  # of each chain


def milliseconds(work: Callable[..., object], *arguments: object) -> float:
    return 1000 * timed(lambda: work(*arguments), 1)[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--chains", type=int, default=4)
    parser.add_argument("--steps", type=int, default=0, help="also watch memory over this many steps")
    parser.add_argument("--triangles", type=int, default=TRIANGLES)
    parser.add_argument("--texture", type=int, default=1024, help="its side in pixels")
    options = parser.parse_args()
    logging.disable(logging.WARNING)  # the file holds one turn of its chain
    env = edithero_data.Env(options.dataset, "test")
    ids = env.chains[:: max(len(env.chains) // options.chains, 1)]
    chains = [env.dataset[id] for id in ids]
    output = partial(trellis, triangles=options.triangles, texture=options.texture)
    outputs = {c.id: [output(c, turn) for turn in range(1, min(len(c), TURNS) + 1)] for c in chains}
    times: dict[str, list[float]] = defaultdict(list)
    for chain in chains:
        for label, form in [("cold", "Mesh"), ("Mesh", "Mesh"), ("trimesh", "trimesh"), ("GLB bytes", "GLB bytes")]:
            env.reset(options={"chain": chain.id})
            times[label] += [milliseconds(env.step, fresh(mesh, form)) for mesh in outputs[chain.id]]
        env.reset(options={"chain": chain.id})
        request = env.step(fresh(outputs[chain.id][0], "Mesh"))[0]
        assert request is not None
        times["request.read_mesh()"].append(milliseconds(request.read_mesh))
        for name in ("mesh", "image", "source_image"):
            times[f"reading request.{name}"].append(milliseconds(getattr, request, name))
        with tempfile.TemporaryDirectory() as folder:
            for _ in range(2):  # the second is warm
                spent = milliseconds(
                    through_a_file, env.dataset, chain, fresh(outputs[chain.id][0], "Mesh"), Path(folder)
                )
        times["written and scored"].append(spent)
    for label, values in times.items():
        print(f"{label}: median {median(values):.1f} ms, at most {max(values):.1f} ms, over {len(values)} calls")

    env, waiting, process = edithero_data.Env(options.dataset, "test", chains=ids), [], psutil.Process()
    for step in range(1, options.steps + 1):
        if not waiting:
            waiting = list(outputs[env.reset(seed=step)[1]["chain"]])
        env.step(fresh(waiting.pop(0), "Mesh"))
        if step % max(options.steps // 10, 1) == 0:
            print(f"after {step:,} steps: {process.memory_info().rss / 1e6:.0f} MB, {process.num_fds()} open files")


if __name__ == "__main__":
    main()
