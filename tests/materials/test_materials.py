import pickle
from dataclasses import replace

import numpy as np
import PIL.Image
import pytest
from hypothesis import given, strategies as st

from edithero_data.core.errors import EditHeroError
from edithero_data.engine.materials import FINISHES, Finish, finish_from_image, finishes_from_folder, retexture
from edithero_data.mesh import Node, parse_mesh, shapes, to_glb
from edithero_data.mesh.model import Mesh

CUBE = Node("cube", (shapes.box(1, 1, 1),))


def corners(node, field="positions"):
    return np.concatenate([getattr(p, field)[p.faces] for p in node.primitives])


def test_finishes_are_many_and_distinct():
    assert len({finish.image(0).digest for finish in FINISHES.values()}) == len(FINISHES) >= 20
    assert FINISHES["glossy red paint"].color[0] > 0.7 > 0.25 > FINISHES["glossy red paint"].color[2]
    assert FINISHES["red-and-white stripes"].adjective == "red-and-white striped"


@pytest.mark.parametrize("name", FINISHES)
def test_a_finish_is_seeded_and_tiles(name):
    draw = FINISHES[name].source
    assert np.array_equal(draw(3), pickle.loads(pickle.dumps(draw))(3))
    assert not np.array_equal(draw(3), draw(4))
    pixels = np.array([draw(seed) for seed in range(4)], float)
    for axis in (1, 2):
        steps = np.abs(pixels - np.roll(pixels, 1, axis)).mean((0, 3 - axis, 3))
        assert steps[0] <= 1.3 * steps[1:].max()  # the seam is no sharper than the pattern's own edges


@given(st.tuples(*[st.integers(0, 359)] * 3), st.sampled_from(list(FINISHES)))
def test_retexturing_keeps_triangles_and_normals(turn, name):
    solids = [shapes.smoothed(shapes.place(s, turn=turn)) for s in (shapes.torus(1, 0.3), shapes.box(1, 2, 3, 0.1))]
    solids[0] = replace(solids[0], colors=np.zeros((len(solids[0].positions), 4)))
    before = Node("thing", tuple(solids))
    after = parse_mesh(to_glb(Mesh((retexture(before, name, 1, 0.5),)))).nodes[0]
    assert np.array_equal(corners(before), corners(after))
    assert np.allclose(corners(before, "normals"), corners(after, "normals"), atol=1e-6)
    for p in after.primitives:
        assert p.colors is None
        assert p.material.base_color_texture.image == FINISHES[name].image(1)
        (a, b, c), (s, t, u) = p.positions[p.faces].transpose(1, 0, 2), p.uvs[0][p.faces].transpose(1, 0, 2)
        covered = np.abs(np.linalg.det(np.stack([t - s, u - s], 1))) * 0.5**2
        assert (covered / np.linalg.norm(np.cross(b - a, c - a), axis=1) > 0.44).all()  # never smeared


def test_a_users_picture_is_named_upright_and_keeps_its_shape(tmp_path):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6  # stored sideways
    PIL.Image.new("RGB", (2048, 1024), "blue").save(tmp_path / "blue_velvet.JPG", exif=exif)
    PIL.Image.new("RGBA", (4, 4), (0, 0, 0, 0)).save(tmp_path / "clear.png")
    (tmp_path / "notes.txt").touch()
    velvet, clear = finishes_from_folder(tmp_path)
    assert velvet.name == "blue velvet"
    assert velvet.image(0).pixels.shape[:2] == (1024, 512)
    assert clear.color == (1, 1, 1)
    assert np.ptp(retexture(CUBE, velvet, scale=1).primitives[0].uvs[0], axis=0).tolist() == [1, 0.5]


def test_a_users_generator_gets_the_seed():
    finish = Finish("fog", lambda seed: np.full((8, 8, 3), seed, np.uint8))
    assert retexture(CUBE, finish, 200).primitives[0].material.base_color_texture.image.pixels[0, 0, 0] == 200


def test_bad_input_names_its_cause(tmp_path):
    with pytest.raises(EditHeroError, match="holds no pictures"):
        finishes_from_folder(tmp_path)
    (tmp_path / "a.png").write_text("not a picture")
    with pytest.raises(EditHeroError, match="a.png cannot be a finish"):
        finish_from_image(tmp_path / "a.png")
    with pytest.raises(EditHeroError, match="'fog' returned float64"):
        retexture(CUBE, Finish("fog", lambda seed: np.zeros((8, 8, 3))))
    with pytest.raises(EditHeroError, match="light oak"):
        retexture(CUBE, "oak")
    with pytest.raises(EditHeroError, match="positive length"):
        retexture(CUBE, "light oak", scale=0)
