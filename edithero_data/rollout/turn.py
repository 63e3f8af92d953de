"""One turn: what a method is given, and what its answer means. This is the only place where it meets the truth."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edithero_data.core.errors import MeshError, check_choice
from edithero_data.core.fingerprints import fingerprint
from edithero_data.dataset.chain import Chain
from edithero_data.dataset.reader import Dataset, Names, as_names
from edithero_data.dataset.storage.schema import OFFICIAL_RENDERER
from edithero_data.geometry.frames import parse_method_frame
from edithero_data.mesh import Image, Mesh, Node, as_mesh, parse_mesh, read_mesh, to_glb
from edithero_data.mesh.model import IDENTITY, Primitive
from edithero_data.render.cameras import Camera
from edithero_data.rollout.faults import MethodError
from edithero_data.rollout.request import IMAGE, IMAGE_MASK, MASK, MESH, SOURCE_IMAGE, TRUTH, Request

EXTRAS = ("mask", "operation")
PLAIN_INPUTS = frozenset({"mesh", "image", "source_image"})  # every other input is privileged


@dataclass(frozen=True)
class Rules:
    """How turns are put to a method."""

    inputs: frozenset[str]  # of PLAIN_INPUTS, EXTRAS and "truth"
    method_frame: str = "chain"
    reset: bool = False
    aligned: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        names = dict.fromkeys(map(str, parse_method_frame(self.method_frame)))
        object.__setattr__(self, "method_frame", ":".join(names))  # one spelling, by which runs are compared


@dataclass(frozen=True)
class Answer:
    """A method's valid output, in the chain's frame."""

    mesh: Mesh
    glb: bytes | None = None  # a self-contained file of exactly that mesh, if one is at hand

    def stored(self) -> "Answer":
        """With its file. The mesh is read back from it, since a resumed run must see the very same one."""
        if self.glb is not None:
            return self
        glb = to_glb(self.mesh)
        return Answer(parse_mesh(glb), glb)


def extra_inputs(give: Names) -> frozenset[str]:
    for name in as_names(give):
        check_choice("extra input", name, EXTRAS)
    return frozenset(as_names(give))


class OpenTurn:
    """A turn that waits for its answer. The runner, `Env` and the MCP server all play through it.

    `previous` is the method's last answer, or None to start from the true previous state. `folder` must exist.
    """

    def __init__(
        self, dataset: Dataset, chain: Chain, number: int, previous: Answer | None, rules: Rules, folder: Path
    ) -> None:
        self.dataset, self.chain, self.number, self.rules = dataset, chain, number, rules
        self.previous = previous or Answer(chain.state(number - 1).mesh)
        self.camera = chain.camera.cameras()[0]
        given, returned = parse_method_frame(rules.method_frame)
        self.to_method = given.from_chain(self._box(given.rescaling))
        self.to_chain = returned.to_chain(self._box(returned.rescaling))
        edit = chain.turns[number - 1]
        self.request = Request(
            folder,
            number,
            edit.instruction,
            tuple(earlier.instruction for earlier in chain.turns[: number - 1]),
            self.camera.transformed(self.to_method),
            operation=edit.op if "operation" in rules.inputs else None,
            mask=folder / MASK if "mask" in rules.inputs else None,
            seed=int(fingerprint(str(rules.seed), chain.id, number), 16) % 2**31,
        )

    def files(self) -> dict[str, Callable[[], bytes]]:
        """The name of each input file, and the function that makes it."""
        files: dict[str, dict[str, Callable[[], bytes]]] = {
            "mesh": {MESH: self._mesh},
            "image": {IMAGE: self._image},
            "source_image": {SOURCE_IMAGE: self._source_image},
            "mask": {MASK: self._mask, IMAGE_MASK: self._image_mask},
            "truth": {TRUTH: lambda: self._glb(self.chain.state(self.number).mesh)},
        }
        return {name: make for kind in files if kind in self.rules.inputs for name, make in files[kind].items()}

    def accept(self, output: object) -> Answer:
        """What a method returned, in the chain's frame. None stands for the file `request.output`.

        Raises MethodError if it is missing or invalid, and MeshTypeError if it is of a type that holds no mesh.
        """
        output = self.request.output if output is None else output
        answer = _read(Path(output)) if isinstance(output, str | os.PathLike) else _convert(output)
        to_chain = self.to_chain
        if self.rules.aligned:
            from edithero_data.scoring.submission.alignment import align

            to_chain = align(answer.mesh, self.chain.state(self.number).mesh)
        if np.array_equal(to_chain, IDENTITY):
            return answer
        with np.errstate(all="ignore"):
            mesh = answer.mesh.transformed(to_chain)
        if not all(np.isfinite(primitive.positions).all() for primitive in mesh.primitives):
            raise MethodError("invalid output: its coordinates overflow in the chain's frame")
        return Answer(mesh)

    def _box(self, rescaling: str) -> np.ndarray:
        if not rescaling:  # the frame ignores the box, which takes a good part of a step to measure
            return np.zeros((2, 3))
        return (self.previous.mesh if rescaling == "unit-cube" else self.chain.state(0).mesh).bounds

    def _glb(self, mesh: Mesh) -> bytes:
        return to_glb(mesh.transformed(self.to_method))

    def _mesh(self) -> bytes:
        if self.previous.glb is not None and np.array_equal(self.to_method, IDENTITY):
            return self.previous.glb
        return self._glb(self.previous.mesh)

    def _image(self) -> bytes:
        return self._stored_image() or _draw(self.chain.state(self.number).mesh, self.camera)

    def _stored_image(self) -> bytes | None:
        renderer = stored_renderer(self.dataset, self.chain)
        if renderer is None:
            return None
        return next(r.image for r in self.dataset.renders(self.chain.id, self.number, renderer) if r.view == 0)

    def _source_image(self) -> bytes:
        from edithero_data.scoring.submission.files import with_readable_textures

        try:
            return _draw(with_readable_textures(self.previous.mesh), self.camera)
        except MeshError:  # past the renderer's limits, which scoring reports for the turn that made it
            return Image.from_pixels(np.zeros((self.camera.size, self.camera.size, 4), np.uint8)).data

    def _mask(self) -> bytes:
        """The named parts before and after the edit, as bare geometry: no names and no materials."""
        named = self.chain.turns[self.number - 1].slots
        nodes = dict.fromkeys(node for mesh in self._true_pair() for node in mesh.nodes if node.name in named)
        return self._glb(Mesh((Node("mask", (Primitive(*Mesh(tuple(nodes)).geometry),)),)))

    def _image_mask(self) -> bytes:
        from edithero_data.render.masks import edit_masks

        before, after = self._true_pair()
        mask = edit_masks(before, after, self.chain.turns[self.number - 1].slots, [self.camera])[0]
        return Image.from_pixels(mask * np.uint8(255)).data

    def _true_pair(self) -> Iterable[Mesh]:
        return [self.chain.state(turn).mesh for turn in (self.number - 1, self.number)]


def stored_renderer(dataset: Dataset, chain: Chain) -> str | None:
    """The renderer whose stored pictures cover the chain, with the authors' first and our default last."""
    places = dataset.render_places.get(chain.id, {})
    whole = [name for name, turns in places.items() if turns.keys() >= set(range(1, len(chain) + 1))]
    return min(whole, key=lambda name: (name != OFFICIAL_RENDERER, name.startswith("raster"), name), default=None)


def _draw(mesh: Mesh, camera: Camera) -> bytes:
    from edithero_data.render import get_renderer, to_png

    return to_png(get_renderer().render(mesh, [camera])[0])


def _read(path: Path) -> Answer:
    if not path.is_file():
        raise MethodError(f"missing output: the method wrote no {path.name}")
    try:
        mesh = read_mesh(path)
    except MeshError as error:
        raise MethodError(f"invalid output: {error.__cause__}") from error  # the cause does not name the file
    return _with_file(mesh, path.read_bytes()) if path.suffix.lower() == ".glb" else Answer(mesh)


def _convert(output: object) -> Answer:
    try:
        mesh = as_mesh(output)  # type: ignore[arg-type]  # it names a wrong type itself
    except MeshError as error:
        raise MethodError(f"invalid output: {error}") from error
    return _with_file(mesh, output) if isinstance(output, bytes) else Answer(mesh)


def _with_file(mesh: Mesh, glb: bytes) -> Answer:
    """Keep the method's own bytes, unless they need a file beside them."""
    try:
        alone = glb.startswith(b"glTF") and (b'"uri"' not in glb or not parse_mesh(glb, verbatim=True).warnings)
    except MeshError:
        alone = False
    return Answer(mesh, glb if alone else None)
