"""OBJ and PLY files, against Blender's importers."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from mesh.generated_files import write_obj, write_ply

from edithero_data.mesh import read_mesh

FILES = int(os.environ.get("EDITHERO_BLENDER_FILES", 100))
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif("EDITHERO_BPY_PYTHON" not in os.environ, reason="set EDITHERO_BPY_PYTHON to a Python with bpy"),
]


def corners(mesh):
    """The rows that blender_surfaces.py saves."""
    rows = []
    for p in mesh.primitives:
        m, texture, count = p.material, p.material.base_color_texture, len(p.positions)
        uvs, colour = p.uvs[0] if p.uvs else np.tile([0, 1], (count, 1)), m.base_color[:3]
        if texture:
            uvs, colour = (
                uvs @ texture.uv_matrix[:, :2].T + texture.uv_matrix[:, 2],
                texture.image.pixels[-1, 0, :3] / 255,
            )
        look = [*colour, m.base_color[3], m.roughness, m.metallic, *np.multiply(m.emissive, m.emissive_strength)]
        tints = np.ones((count, 3)) if p.colors is None else p.colors[:, :3]
        rows.append(np.hstack([p.positions, tints, uvs * [1, -1] + [0, 1], np.tile(look, (count, 1))])[p.faces.ravel()])
    return np.vstack(rows)


def moments(rows):
    """The integrals over the surface of the product of every two values. They do not depend on the triangulation."""
    triangles = rows.reshape(len(rows) // 3, 3, -1)
    normals = np.cross(triangles[:, 1, :3] - triangles[:, 0, :3], triangles[:, 2, :3] - triangles[:, 0, :3])
    areas = np.linalg.norm(normals, axis=1)
    facing = np.column_stack([normals / (areas[:, None] + 1e-12), np.ones(len(areas))])
    middles = np.dstack([(triangles + np.roll(triangles, 1, 1)) / 2, np.repeat(facing[:, None], 3, 1)])
    return np.einsum("t,tci,tcj->ij", areas, middles, middles)


def blender(script, files, folder):
    (folder / "files.txt").write_text("\n".join(map(str, files)))
    command = [os.environ["EDITHERO_BPY_PYTHON"], Path(__file__).with_name(script), folder / "files.txt"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]


def assert_all_agree(files, folder, agree):
    blender("blender_surfaces.py", files, folder)
    pairs = ((path, corners(read_mesh(path)), np.load(f"{path}.npy")) for path in files)
    different = [str(path) for path, ours, theirs in pairs if ours.shape != theirs.shape or not agree(ours, theirs)]
    print(f"{len(files) - len(different)} of {len(files)} files agree")
    assert not different


def test_generated_files_read_as_in_blender(tmp_path):
    files = []
    for seed in range(FILES):
        (tmp_path / str(seed)).mkdir()
        files.append((write_ply if seed % 2 else write_obj)(np.random.default_rng(seed), tmp_path / str(seed)))
    assert_all_agree(files, tmp_path, lambda ours, theirs: np.allclose(moments(ours), moments(theirs), 1e-3, 2e-3))
    assert all("names no texture" in warning for path in files for warning in read_mesh(path).warnings)


def test_so_do_its_own_exports_of_artists_models(shared, tmp_path):
    def agree(ours, theirs):
        """In units of the model's size and area."""
        size = np.ones(ours.shape[1])
        size[:3] = np.abs(theirs[:, :3]).max()
        mine, true = moments(ours / size), moments(theirs / size)
        return np.allclose(mine / true[-1, -1], true / true[-1, -1], 1e-3, 1e-3)

    models = [path for path in sorted((shared / "assets").rglob("*.glb")) if path.stat().st_size < 200_000]
    blender("blender_exports.py", np.random.default_rng(0).permutation(models)[: FILES // 10], tmp_path)
    assert_all_agree(sorted([*tmp_path.glob("*/a.obj"), *tmp_path.glob("*/a.ply")]), tmp_path, agree)
