"""Walks one chain of a submission: which turns are delivered, and their meshes in the chain's frame."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TypedDict, TypeVar

import numpy as np

from edithero_data.core.cache import Cache
from edithero_data.core.once import once, remember
from edithero_data.dataset.chain import State
from edithero_data.geometry.frames import Boxes, parse_frame
from edithero_data.mesh import Mesh
from edithero_data.mesh.model import transform_points
from edithero_data.scoring.memo import Memo
from edithero_data.scoring.metrics.truth import Truth
from edithero_data.scoring.settings import Settings
from edithero_data.scoring.submission.files import OutputFile, with_readable_textures
from edithero_data.scoring.submission.frames import find_hints
from edithero_data.scoring.submission.layout import ChainFiles

Value = TypeVar("Value")


@dataclass(frozen=True)
class Undelivered:
    status: str  # missing, invalid or blocked
    reason: str


class Output:
    """P_t. Nothing is parsed or voxelized until a score needs it."""

    def __init__(self, truth: Truth, load: Callable[[], Mesh], digest: str, placement: object = None) -> None:
        self.truth, self._load, self.digest = truth, load, digest
        self.identity = [digest, placement]  # everything that decides `mesh`
        self.warning: str | None = None
        self.refused = False  # set by the scorer if it proves to be past a limit
        self.frames: dict[str, float] = {}  # frames that would raise its IoU a lot, and to what
        self._derived: dict[object, object] = {}

    def derived(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Something made from this mesh, such as its pictures: computed once, and freed with the output."""
        return remember(self._derived, key, compute)

    @once
    def mesh(self) -> Mesh:
        return self._load()

    @once
    def cells(self) -> np.ndarray:
        return self.truth.voxelize(self.mesh)


class TrueOutput(Output):
    """A true state standing in for an output: the start of a chain, a reset, or a baseline."""

    def __init__(self, truth: Truth, turn: int) -> None:
        super().__init__(truth, lambda: truth.chain.state(turn).mesh, truth.chain.state_hashes[turn])
        self.turn = turn

    @once
    def cells(self) -> np.ndarray:
        return self.truth["cells"][self.turn]


def baseline_outputs(truth: Truth, name: str, reset: bool) -> Iterator[Output | Undelivered]:
    return until_blocked(_true_outputs(truth, name, reset), len(truth.chain))


def _true_outputs(truth: Truth, name: str, reset: bool) -> Iterator[Output | Undelivered]:
    start = TrueOutput(truth, 0)
    for turn in range(1, len(truth.chain) + 1):
        output = TrueOutput(truth, turn) if name == "oracle" else TrueOutput(truth, turn - 1) if reset else start
        yield output if truth["triangles"][output.turn] else Undelivered("invalid", "the true state is empty")


def submitted_outputs(
    truth: Truth, files: ChainFiles | None, settings: Settings, memo: Memo | None = None
) -> Iterator[Output | Undelivered]:
    """One item per turn. The first undelivered turn blocks the rest."""
    return until_blocked(_read_outputs(truth, files, settings, memo or Memo(Cache(None))), len(truth.chain))


def _read_outputs(
    truth: Truth, files: ChainFiles | None, settings: Settings, memo: Memo
) -> Iterator[Output | Undelivered]:
    textures = settings.metrics != "geometry"
    earlier: list[np.ndarray] = []
    followed: dict[str, float] = {}
    for turn in range(1, len(truth.chain) + 1):
        if files is None or turn not in files.names:
            absent = files is None or not files.names
            yield Undelivered("missing", "the chain is not in the submission" if absent else "no file for this turn")
            break
        file = OutputFile(files.tree, files.names[turn])
        facts = memo.get(partial(_facts, file, textures), "file", file.digest)
        if facts["problem"]:
            yield Undelivered("invalid", f"{file.name}: {facts['problem']}")
            break
        true = np.array(memo.get(lambda: truth["boxes"].tolist(), "boxes"))
        box = np.array(facts["box"])
        since = (true[turn - 1], ()) if settings.reset else (true[0], tuple(earlier))
        boxes = Boxes(true[0], true[turn], box, *since)
        earlier.append(box)
        matrix = boxes.matrix(parse_frame(settings.frame))
        if not np.abs(transform_points(matrix, box)).max() <= np.finfo(np.float32).max:
            yield Undelivered("invalid", f"{file.name}: its coordinates overflow in the frame {settings.frame}")
            break
        load = partial(_placed, file, matrix, textures, truth.chain.state(turn) if settings.align else None)
        output = Output(truth, load, file.digest, [matrix.tolist(), turn if settings.align else None])
        output.warning = "; ".join(f"{file.name}: {warning}" for warning in facts["warnings"]) or None
        if not settings.align:
            find = partial(_find_hints, output, turn, file, boxes, followed, settings.reset)
            inputs = output.identity, [box.tolist() for box in boxes.earlier], followed
            output.frames, followed = memo.get(find, "frames", turn, *inputs)
        yield output


def until_blocked(outputs: Iterator[Output | Undelivered], turns: int) -> Iterator[Output | Undelivered]:
    """One item per turn: those of `outputs` until one is, or is later marked as, undelivered; then blocked ones."""
    for turn, output in enumerate(outputs, 1):
        yield output
        if isinstance(output, Undelivered) or output.refused:
            yield from [Undelivered("blocked", f"turn {turn} was not delivered")] * (turns - turn)
            return


class _Facts(TypedDict):
    """What the cache keeps of a file, so that a rerun need not parse it."""

    problem: str | None
    warnings: list[str]
    box: list[list[float]]


def _facts(file: OutputFile, textures: bool) -> _Facts:
    if file.problem:
        return _Facts(problem=file.problem, warnings=[], box=[])
    mesh = with_readable_textures(file.mesh) if textures else file.mesh
    return _Facts(problem=None, warnings=list(mesh.warnings), box=file.mesh.bounds.tolist())


def _placed(file: OutputFile, matrix: np.ndarray, textures: bool, target: State | None) -> Mesh:
    mesh = with_readable_textures(file.mesh) if textures else file.mesh
    mesh = mesh.transformed(matrix)
    if target is not None and target.slots:
        from edithero_data.scoring.submission.alignment import align

        mesh = mesh.transformed(align(mesh, target.mesh))
    return mesh


def _find_hints(
    output: Output, turn: int, file: OutputFile, boxes: Boxes, followed: dict[str, float], reset: bool
) -> tuple[dict[str, float], dict[str, float]]:
    with np.errstate(all="ignore"):  # absurd coordinates simply match no frame
        return find_hints(output.truth, turn, file.mesh, boxes, output.cells, followed, reset)
