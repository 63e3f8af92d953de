"""Shortens a first run, by compiling some of the scoring kernels on a second core.

Numba compiles one kernel at a time in a process. So once this one has to compile any, another process scores a toy
turn, beginning with the scores that come last here. Each finds in the cache what the other has finished.
"""

import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from numba.core import event

from edithero_data.core.cache import Cache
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
_watching = threading.Lock()


@contextmanager
def compiling_ahead(workers: int) -> Iterator[None]:
    """Does nothing with one worker, or while no kernel is compiled. The other process ends with the block."""
    with ExitStack() as stack:
        if workers > 1 and _watching.acquire(blocking=False):  # an outer block serves those inside it
            stack.callback(_watching.release)
            starter = _Starter()
            stack.callback(starter.stop)
            stack.enter_context(event.install_listener("numba:compile", starter))
        yield


class _Starter(event.Listener):
    """Numba calls it under its compiler's lock."""

    process: subprocess.Popen[bytes] | None = None

    def on_start(self, compilation: event.Event) -> None:
        if self.process is None:
            # Whatever goes wrong there, this process compiles the kernel itself and reports its own errors.
            nowhere = subprocess.DEVNULL
            command = [sys.executable, "-c", _PROGRAM, *map(str, sys.path)]
            self.process = subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere)

    def on_end(self, compilation: event.Event) -> None:
        pass

    def stop(self) -> None:
        if self.process is not None:
            self.process.kill()
            self.process.wait()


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
