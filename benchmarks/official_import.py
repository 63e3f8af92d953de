"""Times `edithero import` against a stand-in Hub that holds an invented release with the official counts.

    python benchmarks/official_import.py full [--scale 0.01] [--transfer 45] [--pixels 16] [--speed 5]
    python benchmarks/official_import.py single [--order shuffled] [--latency 2.6] [--speed 5]

The stand-in serves whole tars through Xet, binds links to ranges, limits resolves and answers after 0.5 s. Its meshes
and pictures are tiny, so that converting them is quick, and each file is padded with zeros. `single` pads to the
estimated real size, and runs at 10 MB/s. `full` pads to a share `--scale` of that, and sets the bandwidth so that the
bytes alone take `--transfer` seconds. Its hardest case is a transfer as long as the conversion.

With `--speed`, the stand-in's clock runs so many times faster. One chain then takes its CPU time, and `--speed` times
the rest. The chains run side by side, so that rest includes waits for a core, and errs on the long side.
Pictures of under 32 `--pixels` are not compared with our silhouettes, which halves the conversion.
"""

import argparse
import json
import os
import random
import statistics
import sys
import tarfile
import tempfile
import time
from bisect import bisect_right
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from hub import server
from sources.synthetic import TURNS, VIEWS, blob, glb, placed, pose, signatures

from edithero_data.mesh import parse_mesh
from edithero_data.render import Rig, edit_masks, get_renderer, to_png

NAME = "lab/release"
FAMILIES = {"A": 141, "M": 72, "R": 45, "P": 54, "G": 85, "X": 60}
EDITS, HOSTS, DONORS, HOST_PARTS = 2755, 252, 1500, 8
# 36 real states took 242 MiB with their pictures. How that divides, and the sizes of parts, are guesses.
STATE, RENDER, PART = 6_500_000, 120_000, 1_000_000
RIG = Rig((0.1, -0.2, 0.3), 3.0)
# The conversion is timed within the import, so that both see the same machine: all that follows the first wait for a
# download, less the waits.
TIME_CONVERSION = """
import atexit, pathlib, time
from edithero_data.sources.official.downloads import Downloads
marks, wait = [], Downloads.wait
def timed_wait(*arguments):
    marks.append(time.perf_counter())
    wait(*arguments)
    marks.append(time.perf_counter())
Downloads.wait = timed_wait
@atexit.register
def report():
    pathlib.Path("marks.json").write_text(str([*marks, time.perf_counter()]))
"""


class PaddedTar:
    """A tar whose padding takes no memory. It has what the stand-in needs of `bytes`."""

    def __init__(self) -> None:
        self.starts, self.pieces, self.end, self.folders = [], [], 0, set()

    def add(self, name: str, data: bytes, size: float = 0) -> None:
        for folder in reversed(Path(name).parents[:-3]):
            if folder not in self.folders:
                self.folders.add(folder)
                self._append(str(folder), tarfile.DIRTYPE, b"", 0)
        self._append(name, tarfile.REGTYPE, data, max(int(size), len(data)))

    def _append(self, name: str, kind: bytes, data: bytes, size: int) -> None:
        info = tarfile.TarInfo(name)
        info.type, info.size = kind, size
        self.starts += [self.end, self.end + 512]
        self.pieces += [info.tobuf(tarfile.GNU_FORMAT), data]
        self.end += 512 + -(-size // 512) * 512

    def __len__(self) -> int:
        return self.end + 1024

    def __getitem__(self, span: slice) -> bytes:
        start, stop, _ = span.indices(len(self))
        out = bytearray(stop - start)
        for index in range(bisect_right(self.starts, start) - 1, bisect_right(self.starts, stop)):
            offset = self.starts[index] - start
            piece = self.pieces[index][max(-offset, 0) : len(out) - offset]
            out[max(offset, 0) : max(offset, 0) + len(piece)] = piece
        return bytes(out)


def longest_chain(pixels: int) -> tuple[list[bytes], list[list[bytes]], list[list[bytes]]]:
    """The states, renders and masks of 30 turns. Every chain is a beginning of it."""
    states = [{"slot_body": blob(0), "slot_wheel": placed(blob(1), pose(0.4, (1, 0, 0)))}]
    for turn in range(30):
        op, _, _, (slot,) = TURNS[turn % 4]
        place = pose(0.4, (0, 1, 0) if op == "add" else (1, 0, 0))
        new = blob(0, 50 + turn) if op == "retexture" else placed(blob(10 + turn), place)
        states.append(
            {name: mesh for name, mesh in (states[-1] | {slot: new}).items() if (op, name) != ("remove", slot)}
        )
    files = [glb(state) for state in states]
    meshes, cameras = [parse_mesh(file) for file in files], RIG.cameras(pixels)
    renders = [[to_png(image) for image in get_renderer().render(mesh, cameras)] for mesh in meshes]
    masks = [edit_masks(meshes[turn], meshes[turn + 1], TURNS[turn % 4][3], cameras) for turn in range(30)]
    return files, renders, [[], *([to_png(mask) for mask in views] for views in masks)]


def release(scale: float, shuffled: bool, pixels: int = 64) -> tuple[dict[str, bytes | PaddedTar], list[str]]:
    rng = random.Random(0)
    ids = [f"{family}/{rng.getrandbits(32):08x}_s0" for family, count in FAMILIES.items() for _ in range(count)]
    lengths = dict.fromkeys(ids, 3) | dict.fromkeys(ids[-6:], 30)
    while sum(lengths.values()) < EDITS:
        lengths[rng.choice(ids[:-6])] += 1
    ids = rng.sample(ids, len(ids)) if shuffled else sorted(ids)
    states, renders, masks = longest_chain(pixels)
    checks, part = [signatures(state) for state in states], glb({"part": blob(2)})
    files: dict = {}
    index = []

    def add(path: str, data: object, size: float = 0) -> None:
        tar = files.setdefault("data/" + "/".join(path.split("/")[:2]) + ".tar", PaddedTar())
        tar.add(f"data/{path}", data if isinstance(data, bytes) else json.dumps(data).encode(), size * scale)

    for number, id in enumerate(ids):
        turns, host = [TURNS[turn % 4] for turn in range(lengths[id])], f"host{number % HOSTS}"
        weight = rng.lognormvariate(-0.5, 1)  # some hosts are far heavier than others; the mean is 1
        ops, texts, _, named = map(list, zip(*turns))
        index.append({"chain": id, "host_uid": host, "n_turns": len(turns), "operations": ops, "instructions": texts})
        add(f"part_masks/{id}/masks.json", {"turns": [{"nodes": nodes} for nodes in named]})
        for turn in range(len(turns) + 1):
            add(f"states/{id}/turn{turn:02d}.glb", states[turn], STATE * weight)
            for name, image in zip(VIEWS, renders[turn]):
                add(f"renders/{id}/turn{turn:02d}/{name}", image, RENDER)
            for name, image in zip(VIEWS, masks[turn]):
                add(f"part_masks/{id}/turn{turn:02d}/edit_{name}", image)
        donor = {"added_oid": f"donor{rng.randrange(DONORS)}", "added_pid": 0}
        records = [{"turn": t + 1, "op": op, "glb_node": named[t][0], **donor} for t, op in enumerate(ops)]
        add(f"recipes/{id}/place_report.json", records)
        add(f"recipes/{id}/turn00_manifest.json", {"host_oid": host, "nodes": {"slot_body": {"pids": ["0"]}}})
        add(f"recipes/{id}/checks.json", {f"turn{turn:02d}": checks[turn] for turn in range(len(turns) + 1)})
        for turn in range(2, len(turns) + 1, 4):
            add(f"recipes/{id}/retex/turn{turn:02d}_slot_body.glb", part, PART)
    for name in [
        *(f"host{n}/{pid}" for n in range(HOSTS) for pid in range(HOST_PARTS)),
        *(f"donor{n}/0" for n in range(DONORS)),
    ]:
        add(f"parts/partverse_xl/{name}.glb", part, PART)
    files["data/chains.json"] = json.dumps(index).encode()
    files["data/cameras.json"] = json.dumps(dict.fromkeys(ids, {"frame": vars(RIG)})).encode()
    return files, ids


def stand_in(home: Path, files: dict, bandwidth: float, latency: float) -> server.Hub:
    home.mkdir()
    hub = server.Hub(home)
    hub.add(NAME, files)
    hub.latency, hub.bandwidth, hub.page, hub.xet = latency, bandwidth, 1000, True
    return hub


def timed(hub: server.Hub, code: str, *arguments: object) -> tuple[float, float]:
    """Seconds on the clock and on a CPU."""
    start = time.perf_counter()
    process = hub.start(code, *arguments)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, output[-2000:]
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime


def full(work: Path, scale: float, transfer: float, latency: float, pixels: int) -> None:
    files = {path: data[:] for path, data in release(scale, False, pixels)[0].items()}
    size = sum(map(len, files.values()))
    hub = stand_in(work / "hub", files, size / transfer, latency)
    seconds, _ = timed(hub, TIME_CONVERSION + server.UNHURRIED_CLI, "import", NAME)
    spans = [end - start for start, end in pairwise(json.loads((hub.home / "marks.json").read_text()))]
    waits, conversion = spans[::2], sum(spans[1::2])
    print(f"start and exit {seconds - sum(spans):.1f} s; waits for tars {' '.join(f'{s:.1f}' for s in waits)} s")
    print(f"{size / 1e6:.0f} MB in {len(files)} files; transfer {transfer:.1f} s, conversion {conversion:.1f} s")
    print(f"import {seconds:.1f} s, {seconds / max(transfer, conversion):.2f} of the longer; {hub.resolves} resolves")


def single(work: Path, shuffled: bool, count: int, latency: float, speed: float) -> None:
    files, ids = release(1, shuffled)
    print(f"{sum(map(len, files.values())) / 2**30:.1f} GiB in {len(files)} files")

    def one(id: str) -> float:
        hub = stand_in(
            work / id[2:], files, 10e6 * speed, latency / speed
        )  # each with its own line, and an empty cache
        wall, cpu = timed(hub, server.UNHURRIED_CLI, "import", NAME, "--chain", id)
        seconds = cpu + speed * (wall - cpu)
        sent = sum(hub.sent.values()) / 1e6
        print(
            f"{id}: {seconds:.0f} s, {len(hub.requests)} requests, {hub.resolves} resolves, {sent:.0f} MB", flush=True
        )
        return seconds

    with ThreadPoolExecutor(count) as pool:
        times = list(pool.map(one, random.Random(1).sample(sorted(ids), count)))
    print(f"median {statistics.median(times):.0f} s, longest {max(times):.0f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["full", "single"])
    parser.add_argument("--scale", type=float, default=0.01)
    parser.add_argument("--transfer", type=float, default=45)
    parser.add_argument("--order", choices=["sorted", "shuffled"], default="sorted")
    parser.add_argument("--chains", type=int, default=9)
    parser.add_argument("--latency", type=float, default=0.5)
    parser.add_argument("--speed", type=float, default=1)
    parser.add_argument("--pixels", type=int, default=64)
    options = parser.parse_args()
    hash_of = server._sha
    server._sha = lambda data: hash_of(data if isinstance(data, bytes) else str(id(data)).encode())
    with tempfile.TemporaryDirectory() as folder:
        if options.what == "full":
            full(Path(folder), options.scale, options.transfer, options.latency / options.speed, options.pixels)
        else:
            single(Path(folder), options.order == "shuffled", options.chains, options.latency, options.speed)
