"""`match`: finds what changed in the target image, and then removes, repaints, or retrieves and poses a part."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from scipy import ndimage

from edithero_data.core.files import PathLike
from edithero_data.core.fingerprints import fingerprint
from edithero_data.dataset.reader import Dataset, load
from edithero_data.mesh import Image, Mesh, Node, read_mesh, to_glb
from edithero_data.mesh.shapes import box, cylinder
from edithero_data.rollout.match.fitting import (
    Option,
    Outline,
    fit_part,
    mirror_planes,
    plane_of_addition,
    plane_of_replacement,
)
from edithero_data.rollout.match.library import PartSearch, test_twins, train_parts
from edithero_data.rollout.match.locate import edited_nodes, owners
from edithero_data.rollout.match.memory import Memory
from edithero_data.rollout.match.paint import repaint
from edithero_data.rollout.match.view import Light, View
from edithero_data.rollout.match.words import POSITIONS, read_instruction
from edithero_data.rollout.method import Edit, Limits, Method
from edithero_data.rollout.request import LOG, Request

log = logging.getLogger(__name__)

RETRIEVED = 4
MIN_PIXELS = 12  # of a region that a part is fitted to
MAX_RISK = 0.04  # the misfit, as a share of the whole silhouette
MIN_FIT = 0.4  # the IoU of outlines below which no part is better than this one
_SOLIDS = Node("box", (box(1, 1, 1),)), Node("cylinder", (cylinder(0.5, 1),))


@dataclass
class Match(Method):
    """The baseline that needs no learning: it compares the target image with its input, and retrieves parts.

    Args:
        library: The dataset whose train parts it may use: by default the one that is run, and with False none.

    Example:
        edithero_data.run(edithero_data.Match(library="mine"), out="runs/match")
    """

    library: PathLike | Dataset | Literal[False] | None = None
    barred: frozenset[str] = field(default=frozenset(), repr=False)  # ids of train parts that it must not use

    name, built_in = "match", True

    def prepared(self, dataset: Dataset) -> "Match":
        if self.library is False:
            return self
        library = dataset if self.library is None else load(self.library)
        barred = test_twins(library, dataset)
        if barred:
            log.info("Leaving out %d library parts that equal test parts of %s.", len(barred), dataset.location.name)
        if len(barred) == len(train_parts(library)):
            log.info("%s has no train parts, so match has no library. Name one with --library.", library.location.name)
        return Match(library, barred)

    def settings(self) -> dict[str, Any]:
        parts = train_parts(self.library) if isinstance(self.library, Dataset) else []
        ids = [part["id"] for part in parts if part["id"] not in self.barred]
        return {"library_parts": len(ids), "library": fingerprint(ids)[:16]}

    @contextmanager
    def open(self, limits: Limits) -> Iterator[Edit]:
        search = PartSearch(self.library, self.barred) if isinstance(self.library, Dataset) else None
        yield lambda request: _Turn(request, search).play()


class _Turn:
    def __init__(self, request: Request, search: PartSearch | None) -> None:
        self.request, self.search, self.memory = request, search, Memory(request.memory)
        self.asked, self.mesh = read_instruction(request.instruction), read_mesh(request.mesh)
        self.view, self.target = View(self.mesh, request.camera), Image(request.image.read_bytes()).pixels
        self.light = self.memory.light or Light.fit(self.view, self.target)
        # The last target is a better "before" than a render, since it has none of this editor's earlier mistakes.
        self.before = self.light.relit(self.view) if self.memory.picture is None else self.memory.picture
        self.changed = self.light.differences(self.before, self.target)
        self.notes: list[str] = []

    def play(self) -> Path:
        operation = self.asked.operation or self._guess()
        covering = operation == "replace"
        picked = (
            [] if operation == "add" else edited_nodes(self.view, self.memory, self.changed, self.asked.old, covering)
        )
        self.notes.append(f"{operation}: {', '.join(self.mesh.nodes[number].name for number in picked)}")
        if operation == "retexture":
            # Unchanged pixels count too: white stripes on a part that was white.
            mesh = self._painted(self.mesh, picked, self.changed | np.isin(owners(self.view, self.memory), picked))
        elif operation == "remove":
            mesh = self._without(picked)
        elif picked:
            mesh = self._replaced(picked)
        else:
            mesh = self._restored() or self._added()
        self.request.output.write_bytes(to_glb(mesh if mesh.nodes else self.mesh))
        self.memory.save(self.request.image, self.light)
        (self.request.folder / LOG).write_text("\n".join(self.notes) + "\n", "utf-8")
        return self.request.output

    def _guess(self) -> str:
        """The operation, from how the silhouette changed."""
        was, now = self.before[..., 3] > 127, self.target[..., 3] > 127
        gained, lost = ((a & ~b & self.changed).sum() > MIN_PIXELS for a, b in ((now, was), (was, now)))
        if gained or lost:
            return "replace" if gained and lost else "add" if gained else "remove"
        return "retexture" if edited_nodes(self.view, self.memory, self.changed, self.asked.old, False) else "add"

    def _painted(self, mesh: Mesh, numbers: list[int], where: np.ndarray) -> Mesh:
        return repaint(mesh, numbers, self.request.camera, self.target, where, self.light) if numbers else mesh

    def _without(self, picked: list[int]) -> Mesh:
        for number in picked:
            self.memory.shelve(self.mesh.nodes[number])
        return Mesh(tuple(node for number, node in enumerate(self.mesh.nodes) if number not in picked))

    def _restored(self) -> Mesh | None:
        """The mesh with earlier parts back in their places, if that is what the picture shows."""
        memory, present = self.memory, {node.name for node in self.mesh.nodes}
        latest = {name: number for number, name in enumerate(memory.shelved) if name not in present}
        named = [number for name, number in latest.items() if self.asked.new.likeness(memory.label(name)) >= 0.6]
        if not named or not self.changed.any():
            return None
        outline = Outline(self.view, self.changed)
        fits = {node: outline.fit_of(node) for node in map(memory.unshelve, named)}
        back = sorted((node for node, (_, inside) in fits.items() if inside > 0.7), key=lambda node: -fits[node][0])
        back = back if self.asked.new.plural else back[:1]
        if sum(fits[node][0] for node in back) < 0.6:
            return None
        self.notes.append(f"put back {', '.join(node.name for node in back)}")
        return Mesh((*self.mesh.nodes, *back))

    def _added(self) -> Mesh:
        region = _main_piece(self.changed, self.asked.new.plural)
        if region.sum() < MIN_PIXELS:
            return self.mesh
        outline = Outline(self.view, region)
        plane = plane_of_addition(outline)
        part, fit = fit_part(outline, plane, self._options(), None)
        if not self._trusted(fit, region):
            return self.mesh
        parts = [part]
        if self.asked.new.plural and not plane.standing:
            parts += self._partner(part)
        return self._joined(self.mesh, parts, [[]] * len(parts), self.changed)

    def _trusted(self, fit: float, region: np.ndarray) -> bool:
        """A large part that fits badly would spoil more than it mends, for the rest of the chain."""
        share = region.sum() / max((self.target[..., 3] > 127).sum(), 1)
        self.notes.append(f"outline IoU of {fit:.2f} on {share:.2f} of the picture")
        return bool(fit >= MIN_FIT and (1 - fit) * share <= MAX_RISK)

    def _partner(self, part: Node) -> list[Node]:
        """The other of a pair: its mirror image across the host, if the picture allows one."""
        outline = Outline(View(Mesh((*self.mesh.nodes, part)), self.request.camera), self.changed)
        low, high = part.bounds
        planes = [(axis, at) for axis, at in mirror_planes(self.mesh) if not low[axis] < at < high[axis]]
        twins = [part.transformed(_reflection(*plane)) for plane in planes]
        fits = [outline.fit_of(twin) for twin in twins]
        return [twin for twin, fit in zip(twins, fits) if fit == max(fits, key=sum) and fit[1] > 0.5][:1]

    def _replaced(self, picked: list[int]) -> Mesh:
        olds, slots = [self.mesh.nodes[number] for number in picked], owners(self.view, self.memory)
        rest = self._without(picked)
        if not rest.nodes:
            return self.mesh
        scene, was = View(rest, self.request.camera), np.isin(slots, picked)
        # Where the old part was, the new one shows wherever the picture is not just what lay behind.
        filled = self.light.differences(self.light.relit(scene), self.target) & (self.target[..., 3] > 127)
        whole = region = np.where(was, filled, self.changed & (self.target[..., 3] > 127))
        if len(olds) > 1 and was.any():
            nearest = ndimage.distance_transform_edt(~was, return_distances=False, return_indices=True)
            region = whole & (slots[tuple(nearest)] == picked[0])
        region = _main_piece(region, False)
        if region.sum() < MIN_PIXELS:
            return self.mesh
        outline = Outline(scene, region)
        options = [*self._options(), Option(olds[0], -0.15)]
        part, fit = fit_part(outline, plane_of_replacement(outline, olds[0]), options, olds[0])
        centre = rest.nodes[0].bounds.mean(0)
        fitted = [part.transformed(_carried(olds[0], old, centre)) for old in olds]
        parts = fitted if self._trusted(fit, whole) else olds
        places = [[word for word in self.memory.label(old.name) if word in POSITIONS] for old in olds]
        return self._joined(rest, parts, places, whole)

    def _options(self) -> list[Option]:
        """Library parts, the model's own parts of that name, and plain solids for when neither fits."""
        wanted = self.asked.new
        found = self.search.find(wanted, RETRIEVED) if self.search else []
        own = [node for node in self.mesh.nodes if wanted.likeness(self.memory.label(node.name)) >= 0.6][:2]
        return [
            *(Option(node, -0.01 * rank) for rank, node in enumerate(found)),
            *(Option(node, 0.0) for node in own),
            *(Option(node, -0.03) for node in _SOLIDS),
        ]

    def _joined(self, mesh: Mesh, parts: list[Node], places: list[list[str]], region: np.ndarray) -> Mesh:
        """Add and paint the parts, and remember what they were called and where the real ones showed."""
        names = [f"turn{self.request.turn:02d}_{number}" for number in range(len(parts))]
        pixels = np.flatnonzero(region)
        centres = self.request.camera.project(np.array([part.bounds.mean(0) for part in parts]))
        rows, columns = np.divmod(pixels, self.request.camera.size)
        nearest = np.hypot(columns - centres[:, :1], rows - centres[:, 1:2]).argmin(0)
        for number, name in enumerate(names):
            self.memory.labels[name] = [*places[number], *self.asked.new.words]
            self.memory.outlines[name] = pixels[nearest == number].tolist()
        joined = Mesh((*mesh.nodes, *(replace(part, name=name) for part, name in zip(parts, names))))
        return self._painted(joined, list(range(len(mesh.nodes), len(joined.nodes))), region)


def _main_piece(region: np.ndarray, alone: bool) -> np.ndarray:
    """The region less its specks, or with `alone` its largest piece."""
    labels, count = ndimage.label(region, np.ones((3, 3)))
    sizes = np.bincount(labels[region], minlength=count + 1)
    kept: np.ndarray = sizes >= max(sizes.max() * (1.0 if alone else 0.1), 1)
    return kept[labels]


def _reflection(axis: int, plane: float) -> np.ndarray:
    matrix = np.eye(4)
    matrix[axis, axis], matrix[axis, 3] = -1, 2 * plane
    return matrix


def _carried(source: Node, target: Node, centre: np.ndarray) -> np.ndarray:
    """The (4, 4) move from one part's place to its sibling's, mirrored if they lie on opposite sides of `centre`."""
    a, b = source.bounds.mean(0), target.bounds.mean(0)
    signs = np.where((a - centre) * (b - centre) < 0, -1.0, 1.0)
    signs[1] = 1
    matrix = np.diag([*signs, 1.0])
    matrix[:3, 3] = b - signs * a
    return matrix
