"""Walks one chain of a submission: which turns are delivered, and their meshes in the chain's frame."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from typing import TypedDict, TypeVar

import numpy as np

from edithero_data.core.cache import Cache
from edithero_data.core.fingerprints import fingerprint
from edithero_data.core.once import once, remember
from edithero_data.core.parallel import in_order
from edithero_data.dataset.chain import State
from edithero_data.geometry.frames import Boxes, parse_frame
from edithero_data.geometry.voxels import Grid
from edithero_data.mesh import Mesh
from edithero_data.mesh.model import transform_points
from edithero_data.scoring.memo import Memo
from edithero_data.scoring.metrics.truth import Truth
from edithero_data.scoring.settings import Settings
from edithero_data.scoring.submission import colours
from edithero_data.scoring.submission.files import OutputFile, OutputObject, room_for, with_readable_textures
from edithero_data.scoring.submission.frames import find_hints
from edithero_data.scoring.submission.layout import ChainFiles

Value = TypeVar("Value")
ABSENT = "the chain is not in the submission"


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
        self.frames: dict[str, float] = {}  # the IoU that each frame hint gives it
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
    """One item per turn, for "noop", "oracle" or "remesh"."""
    return _until_blocked(_true_outputs(truth, name, reset), len(truth.chain))


def _true_outputs(truth: Truth, name: str, reset: bool) -> Iterator[Output | Undelivered]:
    start = TrueOutput(truth, 0)
    for turn in range(1, len(truth.chain) + 1):
        output = TrueOutput(truth, turn) if name != "noop" else TrueOutput(truth, turn - 1) if reset else start
        if not truth["triangles"][output.turn]:
            yield Undelivered("invalid", "the true state is empty")
        elif name == "remesh":
            yield Output(truth, partial(_remeshed, output), fingerprint(name, output.digest))
        else:
            yield output


def _remeshed(state: Output) -> Mesh:
    from edithero_data.geometry.remesh import remesh

    return remesh(state.mesh)


def submitted_outputs(
    truth: Truth, files: ChainFiles | None, settings: Settings, memo: Memo | None = None, threads: int = 1
) -> Iterator[Output | Undelivered]:
    """One item per turn. The first undelivered turn blocks the rest. `threads` read that many files ahead."""
    return _until_blocked(_read_outputs(truth, files, settings, memo or Memo(Cache(None)), threads), len(truth.chain))


def _until_blocked(outputs: Iterator[Output | Undelivered], turns: int) -> Iterator[Output | Undelivered]:
    for turn, output in enumerate(outputs, 1):
        yield output
        if isinstance(output, Undelivered):
            yield from [blocked_by(turn)] * (turns - turn)
            return


def blocked_by(turn: int) -> Undelivered:
    return Undelivered("blocked", f"turn {turn} was not delivered")


def _read_outputs(
    truth: Truth, files: ChainFiles | None, settings: Settings, memo: Memo, threads: int
) -> Iterator[Output | Undelivered]:
    if files is None or not files.names:
        yield Undelivered("missing", ABSENT)
        return
    present = list(takewhile(files.names.__contains__, range(1, len(truth.chain) + 1)))
    inspect = partial(_inspect, files, settings.metrics != "geometry", memo)
    frame, doubts = parse_frame(settings.frame), _ColourDoubts(settings, memo)
    earlier: list[np.ndarray] = []
    followed: dict[str, float] = {}
    for turn, (file, facts) in enumerate(in_order(inspect, present, threads), 1):
        if facts["problem"]:
            yield Undelivered("invalid", f"{file.name}: {facts['problem']}")
            return
        true = np.array(memo.get(lambda: truth["boxes"].tolist(), "boxes"))
        box = np.array(facts["box"])
        since = (true[turn - 1], ()) if settings.reset else (true[0], tuple(earlier))
        boxes = Boxes(true[0], true[turn], box, *since)
        earlier.append(box)
        matrix = boxes.matrix(frame)
        if not np.abs(transform_points(matrix, box)).max() <= np.finfo(np.float32).max:
            yield Undelivered("invalid", f"{file.name}: its coordinates overflow in the frame {settings.frame}")
            return
        load = partial(_placed, file, facts, matrix, settings, truth.chain.state(turn) if settings.align else None)
        output = Output(truth, load, file.digest, [matrix.tolist(), turn if settings.align else None])
        if warnings := [*doubts.about(turn, file, facts, output), *facts["warnings"]]:
            output.warning = f"{file.name}: {'; '.join(warnings)}"
        if not settings.align:
            find = partial(_find_hints, output, turn, file, boxes, followed, settings.reset)
            inputs = output.identity, [box.tolist() for box in boxes.earlier], followed
            output.frames, followed = memo.get(find, "frames", turn, *inputs)
        yield output
    if len(present) < len(truth.chain):
        yield Undelivered("missing", "no file for this turn")


class _Facts(TypedDict):
    """What the cache keeps of a file, so that a rerun need not parse it."""

    problem: str | None
    warnings: list[str]
    box: list[list[float]]
    uses: colours.SideFileUse | None
    vertex_colours: bool


class _ColourDoubts:
    """What shows only beside the true states or the other turns. Give it a chain's turns in order."""

    def __init__(self, settings: Settings, memo: Memo) -> None:
        self._with_colour, self._memo = settings.metrics != "geometry", memo
        self._side_files = colours.SideFiles()
        self._check_srgb = self._with_colour and settings.vertex_colors == "linear"

    def about(self, turn: int, file: OutputFile | OutputObject, facts: _Facts, output: Output) -> Iterator[str]:
        recoloured = bool(facts["uses"]) and self._with_colour and self._looks(colours.looks_recoloured, turn, output)
        op = output.truth.chain.turns[turn - 1].op
        if shared := self._side_files.warning(file.name, op, facts["uses"], recoloured):
            yield shared
        if self._check_srgb and file.linear_colours and facts["vertex_colours"]:
            self._check_srgb = False  # the first such turn is nearest to the truth, and speaks for the rest
            if self._looks(colours.looks_srgb, turn, output):
                yield f"{colours.LOOKS_SRGB}; pass --vertex-colors srgb"

    def _looks(self, test: Callable[[Mesh, Mesh, Grid], bool], turn: int, output: Output) -> bool:
        def compare() -> bool:
            return test(output.mesh, output.truth.chain.state(turn - 1).mesh, output.truth.grid)

        return self._memo.get(compare, test.__name__, turn, output.identity)


def _inspect(files: ChainFiles, textures: bool, memo: Memo, turn: int) -> tuple[OutputFile | OutputObject, _Facts]:
    file = files.open(turn)
    file.recall(memo)
    return file, memo.get(partial(_facts, file, textures), "file", file.digest)


def _facts(file: OutputFile | OutputObject, textures: bool) -> _Facts:
    if file.problem:
        problem = file.problem
        if file.by_trimesh and file.side_files:
            problem += f"; it reads {file.side_files[0]}, and {colours.OVERWRITTEN}"
        return _Facts(problem=problem, warnings=[], box=[], uses=None, vertex_colours=False)
    with room_for(file.mesh):
        mesh = with_readable_textures(file.mesh) if textures else file.mesh
    uses = None
    if file.side_files:
        looks = fingerprint(sorted({primitive.material.digest for primitive in mesh.primitives}))
        uses = colours.SideFileUse(names=list(file.side_files), looks=looks, by_trimesh=file.by_trimesh)
    box, tinted = file.mesh.bounds.tolist(), colours.has_vertex_colours(mesh)
    return _Facts(problem=None, warnings=list(mesh.warnings), box=box, uses=uses, vertex_colours=tinted)


def _placed(
    file: OutputFile | OutputObject, facts: _Facts, matrix: np.ndarray, settings: Settings, target: State | None
) -> Mesh:
    # With no warning, every texture is known to decode.
    mesh = with_readable_textures(file.mesh) if facts["warnings"] and settings.metrics != "geometry" else file.mesh
    if settings.vertex_colors == "srgb" and file.linear_colours:
        mesh = colours.from_srgb(mesh)
    mesh = mesh.transformed(matrix)
    if target is not None and target.slots:
        from edithero_data.scoring.submission.alignment import align

        mesh = mesh.transformed(align(mesh, target.mesh))
    return mesh


def _find_hints(
    output: Output, turn: int, file: OutputFile | OutputObject, boxes: Boxes, followed: dict[str, float], reset: bool
) -> tuple[dict[str, float], dict[str, float]]:
    with np.errstate(all="ignore"):  # absurd coordinates simply match no frame
        return find_hints(output.truth, turn, file.mesh, boxes, output.cells, followed, reset)
