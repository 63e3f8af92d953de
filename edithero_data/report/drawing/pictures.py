"""Draws a chain's true states, each method's outputs, and the changes that it made."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from edithero_data.core.errors import EditHeroError
from edithero_data.dataset.chain import Chain
from edithero_data.mesh import Mesh
from edithero_data.render.cameras import Camera
from edithero_data.render.raster.renderer import Buffers, RasterRenderer, buffers
from edithero_data.report.drawing.changes import KINDS, Changes, Marks, Surface, find_changes
from edithero_data.report.drawing.outputs import ScoredFiles, ScoredOutputs
from edithero_data.scoring.metrics.truth import Truth
from edithero_data.scoring.submission.delivery import Output, TrueOutput

log = logging.getLogger(__name__)

UNREADABLE = "No picture: the file could not be read or drawn."
NO_INPUT = "No changes are marked: the previous turn's file is gone or has changed."
PLAIN = "#e4e6ea"  # of a surface without a mark
_COLORS = np.array([list(bytes.fromhex(color[1:])) for color in (PLAIN, *KINDS.values())], np.float32)


class Drawing:
    """One mesh, and what has been drawn of it."""

    def __init__(self, mesh: Mesh, chain: Chain) -> None:
        self.mesh, self.surface = mesh, Surface(mesh, chain)
        self._pictures: dict[Camera, np.ndarray] = {}
        self._buffers: dict[Camera, Buffers] = {}

    def picture(self, camera: Camera) -> np.ndarray:
        """(H, W, 4) uint8."""
        if camera not in self._pictures:
            self._pictures[camera] = RasterRenderer().render(self.mesh, [camera])[0]
        return self._pictures[camera]

    def marked(self, camera: Camera, marks: Marks | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each pixel's (H, W) depth and kind of mark, and its (H, W, 3) shaded colour."""
        if camera not in self._buffers:
            self._buffers[camera] = buffers(self.mesh, camera)
        seen = self._buffers[camera]
        kinds = np.zeros(seen.depth.shape, np.uint8)
        y, x = np.nonzero(np.isfinite(seen.depth))
        if marks is not None:
            kinds[y, x] = marks.at(camera.eye + pixel_rays(camera, x + 0.5, y + 0.5) * seen.depth[y, x, None])
        light = (0.75 * np.array(camera.back) + 0.6 * np.array(camera.up) - 0.28 * np.array(camera.right)).astype("f4")
        colors = np.zeros((*kinds.shape, 3), np.uint8)
        colors[y, x] = _COLORS[kinds[y, x]] * (0.62 + 0.38 * np.maximum(seen.normal[y, x] @ light, 0))[:, None]
        return seen.depth, kinds, colors


@dataclass(frozen=True, eq=False)
class Attempt:
    """One method at one turn. An undelivered turn has neither an output nor a note."""

    turn: "DrawnTurn"
    input: Drawing | None = None
    output: Drawing | None = None
    note: str | None = None  # why a delivered turn lacks one of them

    @cached_property
    def changes(self) -> Changes | None:
        if self.input is None or self.output is None:
            return None
        meshes = self.turn.before, self.turn.target, self.input, self.output
        return find_changes(self.turn.op, self.turn.slots, *(drawing.surface for drawing in meshes))

    def picture(self, camera: Camera) -> np.ndarray | None:
        return None if self.output is None else self.output.picture(camera)

    def changes_picture(self, camera: Camera) -> np.ndarray | None:
        """(H, W, 4) uint8: the output in grey with its marks, and in stripes what it lacks.

        Stripes never cover a mark, so a misplaced part stays in sight beside the place where it belongs.
        """
        if self.changes is None or self.output is None:
            return None
        depth, kinds, colors = self.output.marked(camera, self.changes.output)
        alpha = np.isfinite(depth) * np.uint8(255)
        for drawing, marks in ((self.input, self.changes.input), (self.turn.target, self.changes.target)):
            if drawing is not None and marks is not None:
                its_depth, its_kinds, its_colors = drawing.marked(camera, marks)
                shown = (its_kinds > 0) & (its_depth < depth) & (kinds == 0)
                stripes = np.add(*np.nonzero(shown)) // max(camera.size // 110, 2) % 2 == 0
                colors[shown] = np.where(stripes[:, None], its_colors[shown], its_colors[shown] * 0.4 + 150)
                alpha[shown] = 255
        return np.dstack([colors, alpha])


@dataclass(frozen=True, eq=False)
class DrawnTurn:
    op: str
    slots: tuple[str, ...]
    before: Drawing
    target: Drawing

    @cached_property
    def edited(self) -> Mesh:
        """The named slots, before and after."""
        nodes = tuple(node for state in (self.before, self.target) for node in state.mesh.nodes)
        return Mesh(tuple(node for node in nodes if node.name in self.slots) or nodes)


class ChainPictures:
    """Ask for a chain's turns in order: it then reads and draws each file once."""

    def __init__(self, chain: Chain, deliveries: list[ScoredFiles]) -> None:
        self._chain, self._truth = chain, Truth(chain)
        self._methods = [ScoredOutputs(self._truth, delivery) for delivery in deliveries]
        self._drawings: dict[str, Drawing] = {}

    def turn(self, turn: int) -> tuple[DrawnTurn, list[Attempt]]:
        """The truth, and each method's attempt."""
        recent, self._drawings = self._drawings, {}

        def drawing(output: Output) -> Drawing:
            key = str(output.identity)
            if key not in self._drawings:
                self._drawings[key] = recent.get(key) or Drawing(output.mesh, self._chain)
            return self._drawings[key]

        edit = self._chain.turns[turn - 1]
        truth = DrawnTurn(edit.op, edit.slots, *(drawing(TrueOutput(self._truth, state)) for state in (turn - 1, turn)))

        def attempt(method: ScoredOutputs) -> Attempt:
            if method.delivery.digests[turn - 1] is None:
                return Attempt(truth)
            previous = None if turn == 1 or method.delivery.settings.reset else method.find(turn - 1)
            output = method.find(turn)
            if isinstance(output, str):
                return Attempt(truth, note=output)
            if isinstance(previous, str):
                return Attempt(truth, None, drawing(output), NO_INPUT)
            return Attempt(truth, truth.before if previous is None else drawing(previous), drawing(output))

        attempts = []
        for method in self._methods:
            try:
                attempts.append(attempt(method))
            except (EditHeroError, OSError) as error:
                log.warning("%s, turn %d has no picture: %s", self._chain.id, turn, error)
                attempts.append(Attempt(truth, note=UNREADABLE))
        return truth, attempts


def pixel_rays(camera: Camera, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """(N, 3) steps from the eye through these places in the picture, each to a depth of 1."""
    across, down = (np.array([x, y]) - camera.size / 2) / camera.focal
    return np.outer(across, camera.right) - np.outer(down, camera.up) - camera.back


def framing(camera: Camera, points: np.ndarray, margin: float) -> Camera:
    """The camera turned and zoomed on the spot, so that (N, 3) points fill its view but for a share `margin`."""
    for _ in range(2):  # turning changes how they project
        seen = camera.project(points)[:, :2]
        back = -pixel_rays(camera, *(seen.min(0) + seen.max(0)) / 2)[0]
        right = np.cross(camera.up, back)
        back, right = back / np.linalg.norm(back), right / np.linalg.norm(right)
        x, y, z = (tuple(axis.tolist()) for axis in (right, np.cross(back, right), back))
        zoom = (1 - margin) * camera.size / max(np.ptp(seen, axis=0).max(), 1.0)
        camera = replace(camera, right=x, up=y, back=z, focal=float(camera.focal * zoom))
    return camera


def state_points(meshes: list[Mesh]) -> np.ndarray:
    """(N, 3) vertices that stand for these meshes when a camera is fitted."""
    primitives = dict.fromkeys(p for mesh in meshes for p in mesh.primitives)
    return np.concatenate([p.positions[p.faces.ravel()[:: 1 + len(p.faces) // 5000]] for p in primitives])
