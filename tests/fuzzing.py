"""Damaged mesh files, and what must hold for every one. Run as a program, it drives the same check with atheris:

NUMBA_BOUNDSCHECK=1 python tests/fuzzing.py -runs=100000 -seed=1 -timeout=10 -rss_limit_mb=2000
"""

import base64
import contextlib
import json
import random
import sys

if __name__ == "__main__":
    import atheris

    with atheris.instrument_imports(include=["edithero_data.mesh"]):
        import edithero_data.mesh.formats.obj
        import edithero_data.mesh.formats.ply  # noqa: F401

import gltf_files
import numpy as np
import trimesh
from toys import block, textured

from edithero_data import MeshError
from edithero_data.geometry import voxels
from edithero_data.geometry.neighbours import nearest
from edithero_data.geometry.sampling import sample_surface
from edithero_data.geometry.topology import open_loops
from edithero_data.mesh import parse_mesh, to_glb
from edithero_data.render import Rig, get_renderer
from edithero_data.scoring.submission.files import with_readable_textures

GRID = voxels.Grid.around(np.array([[-1.0, -1, -1], [1, 1, 1]]), -0.001)
CAMERAS = Rig((0, 0, 0), 3).cameras(24)[:1]
ODD_VALUES = [
    None, True, -1, 0, 1, 2, 3, 4, 5, 6, 0.5, 255, 65536, 2**31, 2**32, 2**63, 1e30, -1e308, "", "x", "data:",
    "../x", "VEC4", "MAT4", "SCALAR", "BLEND", "MASK", "INDICES", "TRIANGLES", "OCTAHEDRAL", 5120, 5121, 5123, 5125,
    5126, [], [0], [0, 0], [1, 1, 1], [0, 0, 0, 0], [1e38] * 3, [1e300] * 16, [[]], {}, {"index": 0},
]  # fmt: skip
ODD_WORDS = [np.float32(value).tobytes() for value in (np.nan, np.inf, 3e38, -3e38, 1e-45, 1e6, 0)] + [b"\xff" * 4]


def seed_files():
    image = "data:image/png;base64," + base64.b64encode(textured(0).base_color_texture.image.data).decode()
    fancy = gltf_files.triangle_gltf(image=image)
    moved = {"KHR_texture_transform": {"offset": [0, 1], "scale": [2, 2], "rotation": 1, "texCoord": 0}}
    fancy["materials"][0] |= {
        "alphaMode": "BLEND",
        "emissiveFactor": [1, 0, 0],
        "normalTexture": {"index": 0, "scale": 1},
    }
    fancy["materials"][0] |= {"emissiveTexture": {"index": 0, "extensions": moved}, "alphaCutoff": 0.5}
    fancy["nodes"] = [{"children": [1], "matrix": np.eye(4).ravel().tolist()}, {"mesh": 0, "rotation": [0, 0, 0, 1]}]
    gltf_files.primitive_of(fancy).update(mode=5, indices=gltf_files.add_accessor(fancy, np.uint32([0, 1, 2, 0])))
    gltf_files.primitive_of(fancy)["attributes"] |= {"COLOR_0": 0, "NORMAL": 0}
    makers = ("sparse", "interleaved", "morphed", "skinned", "instanced", "draco", "meshopt")
    files = [(".gltf", gltf) for gltf in (fancy, fancy, fancy, *(getattr(gltf_files, name)() for name in makers))]
    box = trimesh.Trimesh(*block().geometry)
    files += [(".glb", to_glb(block(material=textured(1)))), (".obj", box.export(file_type="obj").encode())]
    files += [
        (".obj", b"v 0 0 0 1 0 0\nv 2 0 0\nv 2 2 0\nv 1 .5 0\nv 0 2e0 0\nvt 0 1\nvn 0 0 1\nf 1/1/1 2/1 3//1 -2 5\n")
    ]
    files += [(".ply", box.export(file_type="ply", encoding=encoding)) for encoding in ("ascii", "binary")]
    return [*files, (".stl", box.export(file_type="stl"))]


SEEDS = seed_files()


def damage_bytes(data, choose):
    data = bytearray(data)
    at = choose(len(data) + 1)
    kind = choose(5)
    if kind == 0:
        del data[at : at + 1 + choose(len(data) + 1)]
    elif kind < 3:
        data[at // 4 * 4 : at // 4 * 4 + 4] = ODD_WORDS[choose(len(ODD_WORDS))]
    else:
        data[at : at + 1] = bytes([choose(256)]) if kind == 3 else str(ODD_VALUES[choose(len(ODD_VALUES))]).encode()
    return bytes(data)


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def damaged_file(choose):
    """(suffix, bytes). `choose(n)` gives a number below n."""
    suffix, seed = SEEDS[choose(len(SEEDS))]
    content = json.loads(json.dumps(seed)) if suffix == ".gltf" else seed
    for _ in range(1 + choose(3)):
        if suffix != ".gltf":
            content = damage_bytes(content, choose)
            continue
        options = list(places(content))
        encoded = [(holder, key) for holder, key in options if "base64," in str(holder[key])[:40] and key == "uri"]
        if encoded and choose(3) == 0:
            holder, key = encoded[choose(len(encoded))]
            head, _, body = holder[key].partition(",")
            holder[key] = f"{head},{base64.b64encode(damage_bytes(base64.b64decode(body), choose)).decode()}"
        elif options:
            holder, key = options[choose(len(options))]
            holder[key] = json.loads(json.dumps(ODD_VALUES[choose(len(ODD_VALUES))]))
            if choose(6) == 0:
                del holder[key]
    return suffix, json.dumps(content).encode() if suffix == ".gltf" else content


def survives(suffix, data):
    """True if the file is read and every kernel takes it, False if it is refused. Anything else is a bug."""
    try:
        mesh = parse_mesh(data, suffix)
    except MeshError:
        return False
    positions, faces = mesh.geometry
    assert np.isfinite(positions).all() and faces.min() >= 0 and faces.max() < len(positions)
    cells = voxels.voxelize(positions, faces, GRID)
    samples = sample_surface(positions, faces, 100, 0, GRID.origin, GRID.side)
    voxels.contains(cells, samples.points, 63)
    assert voxels.components(cells) <= voxels.count(cells) and open_loops(positions, faces) <= faces.size
    assert np.isfinite(
        [voxels.area_outside(positions, faces, GRID), *nearest(samples.points, samples.points[::2] / 2)]
    ).all()
    with contextlib.suppress(MeshError):
        assert get_renderer().render(with_readable_textures(mesh), CAMERAS).shape == (1, 24, 24, 4)
    return True


def guided(data):
    """Atheris's bytes make the choices, so that it can steer them towards new branches."""
    rest, spare = iter(data), random.Random(data)
    survives(*damaged_file(lambda n: (next(rest, spare.randrange(256)) << 8 | next(rest, spare.randrange(256))) % n))


if __name__ == "__main__":
    assert all(survives(suffix, json.dumps(seed).encode() if suffix == ".gltf" else seed) for suffix, seed in SEEDS)
    atheris.Setup(sys.argv, guided)
    atheris.Fuzz()
