"""The files of one TRELLIS asset, which is a state in a frame, and of one edit between two assets."""

import hashlib
import io
import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edithero_data.core.files import write_bytes, write_json
from edithero_data.dataset.chain import Chain
from edithero_data.dataset.reader import Dataset
from edithero_data.dataset.training.pictures import edit_pictures
from edithero_data.dataset.training.voxels import cube_cells, keep_masks, leaves_cube
from edithero_data.dataset.trellis.views import CONDITION_VIEWS, condition_cameras, feature_cameras
from edithero_data.geometry.frames import parse_frame
from edithero_data.mesh import Mesh
from edithero_data.render import Camera, get_renderer, to_png

GRID, COARSE = 64, 16
_EDIT_FILES = ("source.png", "target.png", "mask.png", "keep.npz", "edit.json")


@dataclass(frozen=True)
class Writer:
    """Writes one asset or edit at a time, from any process. Each one's last file marks it as whole."""

    dataset: Dataset
    folder: Path
    views: int
    frame: str | None  # None fits the box around the whole chain

    def asset_id(self, chain_id: str, turn: int, state: int) -> str:
        """Covers all that the files depend on. `state` is `turn - 1` for the edit's source, or `turn`."""
        chain = self.dataset.listing(chain_id)
        fitted = chain.box if self.frame is None else chain.state_hashes[self._fitted_state(turn)]
        return _digest(chain.state_hashes[state], self.frame, fitted, self.views, get_renderer().id)

    def edit_id(self, chain_id: str, turn: int) -> str:
        assets = [self.asset_id(chain_id, turn, state) for state in (turn - 1, turn)]
        return _digest(chain_id, self.dataset.listing(chain_id).hash, turn, assets)

    def has_asset(self, id: str) -> bool:
        return (self.folder / "renders" / id / "transforms.json").exists() and self._voxel_file(id).exists()

    def edit_file(self, chain_id: str, turn: int) -> Path:
        return self.folder / "edits" / self.edit_id(chain_id, turn) / "edit.json"

    def voxel_count(self, id: str) -> int:
        with self._voxel_file(id).open("rb") as file:
            return next(int(line.split()[2]) for line in file if line.startswith(b"element vertex"))

    def write_asset(self, job: tuple[str, int, int]) -> None:
        id, chain = self.asset_id(*job), self.dataset[job[0]]
        state, matrix = chain.state(job[2]), self._from_chain(chain, job[1])
        mesh, random = state.mesh.transformed(matrix), np.random.RandomState(int(id[:8], 16))
        write_bytes(self.folder / "raw" / f"{id}.glb", state.to_glb())
        write_bytes(self._voxel_file(id), _ply((cube_cells(mesh, GRID).coords + 0.5) / GRID - 0.5))
        write_bytes(self.folder / "renders" / id / "mesh.ply", _ply(*mesh.geometry))
        cameras = {
            "renders_cond": condition_cameras(min(self.views, CONDITION_VIEWS), random),
            "renders": feature_cameras(self.views, random),
        }
        for name, views in cameras.items():
            folder, frames = self.folder / name / id, []
            for number, camera in enumerate(views):
                write_bytes(folder / f"{number:03}.png", to_png(get_renderer().render(mesh, [camera])[0]))
                frames.append({"file_path": f"{number:03}.png", **_described(camera)})
            placing = {"aabb": [[-0.5] * 3, [0.5] * 3], "scale": matrix[0, 0], "offset": matrix[:3, 3].tolist()}
            write_json(folder / "transforms.json", {**placing, "frames": frames})

    def write_edit(self, job: tuple[str, int]) -> bool:
        """False, with nothing written, if a state leaves the cube."""
        chain, turn = self.dataset[job[0]], job[1]
        states, matrix = [chain.state(turn - 1).mesh, chain.state(turn).mesh], self._from_chain(chain, turn)
        placed = [mesh.transformed(matrix) for mesh in states]
        if any(map(leaves_cube, placed)):
            return False
        file, camera, edit = self.edit_file(*job), chain.camera.cameras()[0], chain.turns[turn - 1]
        pictures = edit_pictures(self.dataset, chain, turn, states, [camera])
        contents = [*(to_png(views[0]) for views in pictures), _keep_file(placed, chain.changed_slots(turn))]
        for name, data in zip(_EDIT_FILES, contents):
            write_bytes(file.with_name(name), data)
        paths = [f"edits/{file.parent.name}/{name}" for name in _EDIT_FILES]
        description = {
            "chain": chain.id,
            "turn": turn,
            "op": edit.op,
            "instruction": edit.instruction,
            "source": self.asset_id(chain.id, turn, turn - 1),
            "target": self.asset_id(chain.id, turn, turn),
            **dict(zip(("source_image", "target_image", "edit_mask", "keep_masks"), paths)),
            **_described(camera.transformed(matrix)),
        }
        write_json(file, description)
        return True

    def remove(self, name: str) -> None:
        """Delete the files that were written for `renders/<id>` or `edits/<id>`, and their folders if then empty."""
        kind, _, id = name.partition("/")
        if kind == "edits":
            folders = [self.folder / name]
            files = [self.folder / name / file for file in reversed(_EDIT_FILES)]
        else:
            folders = [self.folder / "renders" / id, self.folder / "renders_cond" / id]
            files = [self._voxel_file(id), self.folder / "raw" / f"{id}.glb", folders[0] / "mesh.ply"]
            for folder in folders:
                files += [folder / "transforms.json", *folder.glob("[0-9][0-9][0-9].png")]
        for file in files:
            file.unlink(missing_ok=True)
        for folder in folders:
            with suppress(OSError):
                folder.rmdir()

    def _fitted_state(self, turn: int) -> int:
        return 0 if parse_frame(str(self.frame)).rescaling == "start-cube" else turn - 1

    def _from_chain(self, chain: Chain, turn: int) -> np.ndarray:
        if self.frame is None:
            return parse_frame("z-up+unit-cube").from_chain(np.reshape(chain.box, (2, 3)))
        return parse_frame(self.frame).from_chain(chain.state(self._fitted_state(turn)).mesh.bounds)

    def _voxel_file(self, id: str) -> Path:
        return self.folder / "voxels" / f"{id}.ply"


def _keep_file(states: list[Mesh], changed: set[str]) -> bytes:
    source, target = (cube_cells(mesh, GRID, changed) for mesh in states)
    source_keep, target_keep = keep_masks(source, target)
    coarse = np.zeros((COARSE,) * 3, np.uint8)
    for coords, value in ((target.coords, 1), (source.coords[~source_keep], 0), (target.coords[~target_keep], 0)):
        coarse[tuple(coords.T // (GRID // COARSE))] = value
    out = io.BytesIO()
    np.savez_compressed(out, mask_keep_ss=coarse, mask_keep_slat=target_keep.astype(np.uint8))
    return out.getvalue()


def _described(camera: Camera) -> dict[str, object]:
    return {"camera_angle_x": camera.fov, "transform_matrix": camera.pose.tolist()}


def _ply(points: np.ndarray, faces: np.ndarray | None = None) -> bytes:
    lines = ["ply", "format binary_little_endian 1.0", f"element vertex {len(points)}"]
    lines += [f"property float {axis}" for axis in "xyz"]
    body = points.astype("<f4").tobytes()
    if faces is not None:
        lines += [f"element face {len(faces)}", "property list uchar int vertex_indices"]
        rows = np.empty(len(faces), [("count", "u1"), ("corners", "<i4", 3)])
        rows["count"], rows["corners"] = 3, faces
        body += rows.tobytes()
    return "\n".join([*lines, "end_header", ""]).encode() + body


def _digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()
