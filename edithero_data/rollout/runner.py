"""Takes one chain through a method, turn by turn. This is the only place where the truth and a method meet."""

import shutil
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import xxhash

from edithero_data.core.errors import EditHeroError, MeshError
from edithero_data.core.files import write_bytes
from edithero_data.core.fingerprints import fingerprint
from edithero_data.dataset.chain import Chain, turn_file
from edithero_data.dataset.reader import Dataset
from edithero_data.dataset.storage.schema import OFFICIAL_RENDERER
from edithero_data.mesh import Mesh, Node, parse_mesh, read_mesh, to_glb
from edithero_data.mesh.model import Primitive, from_unit_cube, transform_points
from edithero_data.render.cameras import Camera
from edithero_data.rollout.faults import MethodError, SetupError, TemporaryError, classify, one_line
from edithero_data.rollout.ledger import Progress, TurnRecord
from edithero_data.rollout.method import TRUTH, Edit
from edithero_data.rollout.request import LOG, TRANSCRIPT, Request, Usage

WORK = ".work"
FIRST_PAUSE = 1.0  # seconds before a retry; each later pause is twice as long, up to a minute


@dataclass(frozen=True)
class Rules:
    """How turns are put to a method."""

    inputs: frozenset[str]  # of mesh, image, mask, operation and truth
    reset: bool
    unit_cube: bool
    aligned: bool
    retries: int


def work_folder(out: Path, id: str) -> Path:
    """A method sees this path, so it does not spell the id, whose family would give the operation away."""
    return out / WORK / fingerprint(id)[:16]


def check_outputs(out: Path, id: str, progress: Progress) -> None:
    """Later turns were made from these files, so a run cannot go on without them."""
    for turn in progress.turns:
        path = out / turn_file(id, turn.turn)
        if turn.checksum and not (path.is_file() and _checksum(path.read_bytes()) == turn.checksum):
            raise EditHeroError(f"{path} was changed or deleted. Delete its folder to run the chain anew.")


class Rollout:
    """One chain of a run. `finish` carries on from wherever an earlier one stopped."""

    def __init__(self, dataset: Dataset, id: str, out: Path, rules: Rules) -> None:
        self.dataset, self.chain, self.out, self.rules = dataset, dataset[id], out, rules
        self.work, self.progress = work_folder(out, id), Progress.read(out, id)
        self.renderer = _stored_renderer(dataset, self.chain) if "image" in rules.inputs else None
        self._last: Mesh | None = None  # the previous output, once it has been parsed

    def finish(self, edit: Edit) -> None:
        progress = self.progress
        if progress.finished:
            return
        self._note_images()
        self.work.mkdir(parents=True, exist_ok=True)
        retries = 0
        while not progress.finished:
            if len(progress.turns) == len(self.chain):
                progress.finished = True
                break
            try:
                self._turn(edit, len(progress.turns) + 1, retries)
                retries = 0
            except TemporaryError as error:
                if retries == self.rules.retries:
                    progress.waiting_for = one_line(f"turn {len(progress.turns) + 1}: {error}")
                    break
                time.sleep(min(FIRST_PAUSE * 2 ** min(retries, 10), 60))
                retries += 1
        progress.write(self.out, self.chain.id)
        if progress.finished:
            shutil.rmtree(self.work, ignore_errors=True)

    def _turn(self, edit: Edit, turn: int, retries: int) -> None:
        path = self.out / turn_file(self.chain.id, turn)
        folder = Path(tempfile.mkdtemp(prefix=f"turn{turn:02d}-", dir=self.work))
        try:
            request, to_chain = self._request(turn, folder)
            start, data = time.perf_counter(), None
            try:
                result = _attempt(edit, request)
                seconds = time.perf_counter() - start
                data = self._accept(result, turn, to_chain)
            except MethodError as error:
                seconds = time.perf_counter() - start
                self.progress.failure = {"turn": turn, "reason": one_line(str(error))}
                self.progress.finished = True
            finally:
                _keep(folder / LOG, path.with_suffix(".log"))
                _keep(folder / TRANSCRIPT, path.with_suffix(".transcript.json"))
            _forget(self._memory(turn))
            if data is None:
                path.unlink(missing_ok=True)  # an interrupted attempt may have left one
            else:
                write_bytes(path, data)
                if request.memory.is_dir():
                    request.memory.rename(self._memory(turn))
            self._record(turn, request.usage, seconds, retries, data)
            _forget(self._memory(turn - 1))
        finally:
            _forget(folder)

    def _record(self, turn: int, usage: Usage, seconds: float, retries: int, data: bytes | None) -> None:
        counts = int(usage.calls), int(usage.input_tokens), int(usage.output_tokens)
        seconds = round(seconds if usage.seconds is None else usage.seconds, 4)
        self.progress.turns.append(TurnRecord(turn, seconds, *counts, retries, _checksum(data) if data else None))
        self.progress.waiting_for = None
        self.progress.write(self.out, self.chain.id)

    def _request(self, turn: int, folder: Path) -> tuple[Request, np.ndarray | None]:
        """Write the turn's inputs. Also returns the (4, 4) matrix from the method's frame to the chain's, if any."""
        chain, inputs, edit = self.chain, self.rules.inputs, self.chain.turns[turn - 1]
        own = None if turn == 1 or self.rules.reset else self.out / turn_file(chain.id, turn - 1)
        if own is None:
            self._last = chain.state(turn - 1).mesh
        camera, to_chain, to_method = chain.camera.cameras()[0], None, np.eye(4)
        if self.rules.unit_cube:
            self._last = self._last or read_mesh(own or "")
            to_chain = from_unit_cube(self._last.bounds)
            to_method = np.linalg.inv(to_chain)
            camera = _moved(camera, to_method)
        request = Request(
            folder,
            turn,
            edit.instruction,
            tuple(earlier.instruction for earlier in chain.turns[: turn - 1]),
            camera,
            operation=edit.op if "operation" in inputs else None,
            mask=folder / "mask.glb" if "mask" in inputs else None,
        )
        if "mesh" in inputs and own is not None and to_chain is None:
            shutil.copyfile(own, request.mesh)
        elif "mesh" in inputs:
            assert self._last is not None
            request.mesh.write_bytes(to_glb(self._last.transformed(to_method)))
        if "image" in inputs:
            request.image.write_bytes(self._image(turn))
        if "truth" in inputs:
            (folder / TRUTH).write_bytes(to_glb(chain.state(turn).mesh.transformed(to_method)))
        if request.mask is not None:
            request.mask.write_bytes(to_glb(_mask(chain, turn).transformed(to_method)))
        if own is None:
            request.memory.mkdir()
        elif self._memory(turn - 1).is_dir():  # a copy, so that an interrupted turn cannot spoil it
            shutil.copytree(self._memory(turn - 1), request.memory, symlinks=True)
        else:
            raise EditHeroError(f"{self._memory(turn - 1)} is gone. Delete {own.parent} to run the chain anew.")
        return request, to_chain

    def _accept(self, result: Path, turn: int, to_chain: np.ndarray | None) -> bytes:
        """The method's file as a self-contained GLB in the chain's frame. Its bytes are kept where they can be."""
        if not result.is_file():
            raise MethodError(f"missing output: the method wrote no {result.name}")
        try:
            mesh, data = read_mesh(result), None
        except MeshError as error:
            raise MethodError(f"invalid output: {error.__cause__}") from error  # the cause does not name the file
        try:
            if self.rules.aligned:
                from edithero_data.scoring.submission.alignment import align

                to_chain = align(mesh, self.chain.state(turn).mesh)
            if to_chain is not None:
                with np.errstate(all="ignore"):  # an overflow is reported when the result is parsed
                    mesh = mesh.transformed(to_chain)
            elif result.suffix.lower() == ".glb":
                data = result.read_bytes()
            if data is None or (b'"uri"' in data and not _stands_alone(data)):
                data = to_glb(mesh)
                mesh = parse_mesh(data)  # a resumed run reads the file, and must see the very same mesh
        except MeshError as error:
            raise MethodError(f"invalid output: {error}") from error
        self._last = mesh
        return data

    def _image(self, turn: int) -> bytes:
        if self.renderer is not None:
            return next(r.image for r in self.dataset.renders(self.chain.id, turn, self.renderer) if r.view == 0)
        from edithero_data.render import get_renderer, to_png

        return to_png(get_renderer().render(self.chain.state(turn).mesh, self.chain.camera.cameras()[:1])[0])

    def _note_images(self) -> None:
        if "image" not in self.rules.inputs:
            return
        from edithero_data.render import get_renderer

        source = f"stored: {self.renderer}" if self.renderer else f"drawn: {get_renderer().id}"
        if self.progress.turns and self.progress.target_images != source:
            raise EditHeroError(
                f"The target images of {self.chain.id} were {self.progress.target_images}, and are now {source}. "
                f"Delete {self.out / self.chain.id} to run the chain anew."
            )
        self.progress.target_images = source

    def _memory(self, turn: int) -> Path:
        return self.work / f"memory{turn:02d}"


def _attempt(edit: Edit, request: Request) -> Path:
    try:
        result = edit(request)
    except (MethodError, TemporaryError, SetupError):
        raise
    except (Exception, SystemExit) as error:
        raise classify(error) from error
    request.memory.mkdir(exist_ok=True)  # a method may have tidied it away
    return result


def _stored_renderer(dataset: Dataset, chain: Chain) -> str | None:
    """The renderer whose stored pictures cover the chain, with the authors' first and our default last."""
    places = dataset.render_places.get(chain.id, {})
    whole = [name for name, turns in places.items() if turns.keys() >= set(range(1, len(chain) + 1))]
    return min(whole, key=lambda name: (name != OFFICIAL_RENDERER, name.startswith("raster"), name), default=None)


def _mask(chain: Chain, turn: int) -> Mesh:
    """The named parts before and after the edit, as bare geometry: no names and no materials."""
    named = chain.turns[turn - 1].slots
    nodes = [node for t in (turn - 1, turn) for node in chain.state(t).mesh.nodes if node.name in named]
    return Mesh((Node("mask", (Primitive(*Mesh(tuple(dict.fromkeys(nodes))).geometry),)),))


def _moved(camera: Camera, matrix: np.ndarray) -> Camera:
    """The camera that sees a mesh scaled and shifted by `matrix` as this one saw the original."""
    x, y, z = transform_points(matrix, np.array([camera.eye]))[0].tolist()
    return replace(camera, eye=(x, y, z), near=camera.near * float(matrix[0, 0]))


def _stands_alone(glb: bytes) -> bool:
    """Whether it needs no file beside it."""
    try:
        return not parse_mesh(glb, verbatim=True).warnings
    except MeshError:
        return False


def _keep(source: Path, target: Path) -> None:
    if source.is_file():
        write_bytes(target, source.read_bytes())
    else:
        target.unlink(missing_ok=True)


def _forget(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)


def _checksum(data: bytes) -> str:
    return xxhash.xxh3_64_hexdigest(data)
