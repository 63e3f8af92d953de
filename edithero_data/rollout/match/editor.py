"""`match`: finds what changed in the target image, and then removes, repaints, or retrieves and poses a part."""

import logging
from collections.abc import Iterator, Sequence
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
from edithero_data.mesh.model import IDENTITY
from edithero_data.rollout.match.candidates import Candidate, plain_solids
from edithero_data.rollout.match.evidence import Outline, Support
from edithero_data.rollout.match.fitting import PartFit
from edithero_data.rollout.match.library import PartSearch, test_twins, train_parts
from edithero_data.rollout.match.locate import edited_nodes, owners
from edithero_data.rollout.match.memory import Memory
from edithero_data.rollout.match.paint import repaint
from edithero_data.rollout.match.twins import carried, mirror_planes, reflection
from edithero_data.rollout.match.view import Light, View
from edithero_data.rollout.match.words import POSITIONS, read_instruction
from edithero_data.rollout.method import Edit, Limits, Method
from edithero_data.rollout.request import LOG, Request

log = logging.getLogger(__name__)

RETRIEVED = 12
NAMED, OLD, PAIRED = 0.1, -0.05, 0.1  # the merit of a retrieved part, of the old one, and of a mirrored pair
MIN_PIXELS = 12  # of a region that a part is fitted to
MAX_RISK = 0.06  # the misfit, as a share of the whole silhouette
MIN_FIT = 0.4  # the IoU of outlines below which no part is better than this one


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
            for number in picked:
                self.memory.shelve(self.mesh.nodes[number])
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
        whole = _main_piece(self.changed, False)
        if whole.sum() < MIN_PIXELS:
            return self.mesh
        support, planes = Support(self.mesh, self.asked.standing), mirror_planes(self.mesh)
        fits = [self._fitted(self.view, support, whole, whole, [IDENTITY], planes=planes)]
        if self.asked.new.plural:
            one = _main_piece(whole, True)
            fits += [self._fitted(self.view, support, whole, one, [IDENTITY, reflection(*plane)]) for plane in planes]
        parts, _, iou = max(fits, key=lambda fit: fit[1] + PAIRED * len(fit[0]))
        if not self._trusted(iou, whole):
            return self.mesh
        return self._joined(self.mesh, parts, [[]] * len(parts), self.changed)

    def _fitted(
        self,
        scene: View,
        support: Support,
        whole: np.ndarray,
        one: np.ndarray,
        copies: list[np.ndarray],
        old: Node | None = None,
        planes: Sequence[tuple[int, float]] = (),
    ) -> tuple[list[Node], float, float]:
        """A part for the region `one` and its copies, which fill `whole`; their worth, and their outline's IoU."""
        outline = Outline(scene, whole, copies)
        part, worth = PartFit(outline, support, one, old, planes).best(plain_solids(), self._candidates(old))
        return [part.transformed(copy) for copy in copies], worth, outline.fit_of(part)[0]

    def _trusted(self, fit: float, region: np.ndarray) -> bool:
        """A large part that fits badly would spoil more than it mends, for the rest of the chain."""
        share = region.sum() / max((self.target[..., 3] > 127).sum(), 1)
        self.notes.append(f"outline IoU of {fit:.2f} on {share:.2f} of the picture")
        return bool(fit >= MIN_FIT and (1 - fit) * share <= MAX_RISK)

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
        centre = rest.nodes[0].bounds.mean(0)
        copies = [carried(olds[0], old, centre) for old in olds]
        fitted, _, fit = self._fitted(scene, Support(rest, False), _main_piece(whole, False), region, copies, olds[0])
        parts = fitted if self._trusted(fit, whole) else olds
        places = [[word for word in self.memory.label(old.name) if word in POSITIONS] for old in olds]
        return self._joined(rest, parts, places, whole)

    def _candidates(self, old: Node | None) -> list[Candidate]:
        """Library parts, the model's own parts of that name, and the part that is replaced."""
        wanted = self.asked.new
        found = [replace(each, merit=NAMED) for each in self.search.find(wanted, RETRIEVED)] if self.search else []
        own = [node for node in self.mesh.nodes if wanted.likeness(self.memory.label(node.name)) >= 0.6]
        found += map(Candidate.of, own[:2])
        return found if old is None else [*found, replace(Candidate.of(old), merit=OLD)]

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
