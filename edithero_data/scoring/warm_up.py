"""Shortens a first run, by compiling some of the scoring kernels on a second core.

Numba compiles one kernel at a time in a process. So another process scores a toy turn, beginning with the scores that
come last here. Each finds in the cache what the other has finished.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from edithero_data.core.cache import Cache
from edithero_data.core.jit import is_first_run
from edithero_data.dataset.chain import Change, Turn, make_chain
from edithero_data.mesh import Mesh, Node, shapes
from edithero_data.mesh.model import similarity
from edithero_data.render.cameras import Rig
from edithero_data.scoring.keys import GEOMETRY_KEYS
from edithero_data.scoring.metrics.truth import Truth
from edithero_data.scoring.settings import Settings
from edithero_data.scoring.submission.delivery import Output, TrueOutput
from edithero_data.scoring.turn_scores import TurnScorer

_PROGRAM = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as module; module.score_a_toy()"


@contextmanager
def compiling_ahead(workers: int) -> Iterator[None]:
    """Does nothing with one worker, or after the first run. The other process ends with the block."""
    if workers == 1 or not is_first_run():
        yield
        return
    # Whatever goes wrong there, this process compiles the kernel itself and reports its own errors.
    command, nowhere = [sys.executable, "-c", _PROGRAM, *map(str, sys.path)], subprocess.DEVNULL
    with subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere) as process:
        try:
            yield
        finally:
            process.kill()


def score_a_toy() -> None:
    """A ball is added to a box. The output's ball is a little off, so that it has to be fitted."""
    box, ball = Node("box", (shapes.box(1, 1, 1),)), Node("ball", (shapes.sphere(0.4),))
    ball = ball.transformed(similarity(1, (0, 1, 0)))
    parts = {node.digest: node for node in (box, ball)}
    chain = make_chain(
        id="A/toy_s0",
        host="toy",
        family="A",
        turns=[Turn("add", "Add a ball.", ("ball",))],
        log=[Change(turn, "add", node.name, node.digest) for turn, node in enumerate((box, ball))],
        camera=Rig.around([Mesh((box, ball))]),
        load_part=parts.__getitem__,
    )
    truth, mesh = Truth(chain), Mesh((box, ball.transformed(similarity(1.1, (0.1, 0, 0)))))
    scorer, output = TurnScorer(truth, Settings(), Cache(None)), Output(truth, lambda: mesh, "toy")
    for keys in (["overall"], GEOMETRY_KEYS, None):
        scorer.scores(1, output, TrueOutput(truth, 0), keys)
