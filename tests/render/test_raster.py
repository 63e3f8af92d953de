import hashlib
import io
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import PIL.Image
import pytest
from hypothesis import given, strategies as st
from toys import block, soup, subdivided

from edithero_data.core.errors import EditHeroError, MeshError
from edithero_data.mesh import Image, Material, Mesh, Node, Primitive, Texture, read_mesh
from edithero_data.mesh.material import CLAMP, MIRROR, REPEAT
from edithero_data.mesh.model import similarity
from edithero_data.mesh.srgb import linear_to_srgb
from edithero_data.render import Camera, Rig, buffers, get_renderer, over_white, thumbnail
from edithero_data.render.raster import packing, visibility

SQUARE = np.array([[-1, 1, 0], [-1, -1, 0], [1, -1, 0], [1, 1, 0]], float)
UVS = np.array([[0, 0], [0, 1], [1, 1], [1, 0]], float)
RED, GREEN, BLUE = (1, 0, 0, 1), (0, 1, 0, 1), (0, 0, 1, 1)
seeds = st.integers(0, 10**6)


def front(size=32):
    """A camera whose frame SQUARE fills exactly."""
    return Camera((0, 0, 2), (1, 0, 0), (0, 1, 0), (0, 0, 1), size, size, near=0.01)


def quad(corners=SQUARE, uvs=UVS, colors=None, **material):
    return Primitive(corners, [[0, 1, 2], [0, 2, 3]], Material(**{"unlit": True} | material), None, (uvs,), colors)


def draw(*primitives, camera=None):
    return get_renderer().render(Mesh((Node("a", primitives),)), [camera or front()])[0]


def texture(pixels, **options):
    return Texture(Image.from_pixels(np.asarray(pixels, np.uint8)), **options)


def cast(triangles, camera, offset=(0.5, 0.5)):
    """Brute-force ray casting: each pixel's nearest triangle, its depth, and the weights of its last two corners."""
    y, x = (np.indices((camera.size,) * 2) + np.array(offset[::-1])[:, None, None] - camera.size / 2) / camera.focal
    rays = (np.stack([x, -y, -np.ones_like(x)], -1) @ camera.pose[:3, :3].T)[:, :, None]
    a, b, c = np.moveaxis(np.float32(triangles).astype(float) - camera.eye, 1, 0)
    weights = np.stack([(np.cross(p, q) * rays).sum(-1) for p, q in ((b, c), (c, a), (a, b))], -1)
    depth = (np.cross(b, c) * a).sum(-1) / weights.sum(-1)
    weights /= weights.sum(-1, keepdims=True)
    depth[(weights < 0).any(-1) | (depth < camera.near)] = np.inf
    nearest = depth.argmin(-1)
    weights = np.take_along_axis(weights, nearest[..., None, None], 2)[:, :, 0]
    return np.where(np.isfinite(depth.min(-1)), nearest, -1), depth.min(-1), weights


@given(seeds, st.integers(17, 70), st.sampled_from([0.2, 1, 30]))
def test_buffers_and_coverage_match_ray_casting_with_clipping(seed, size, spread):
    random = np.random.default_rng(seed)
    triangles = random.normal(0, 0.5, (12, 1, 3)) + random.normal(0, spread, (12, 3, 3))
    mesh = Mesh(tuple(soup(triangle).nodes[0] for triangle in triangles))
    camera = replace(Camera.orbit((0, 0, 0), 2, *random.uniform(-180, 180, 2), size), near=0.5)
    slot, depth, _ = cast(triangles, camera)
    found = buffers(mesh, camera)
    assert (found.slot != slot).sum() <= 2  # a centre may lie on an edge, to within rounding
    same = found.slot == slot
    np.testing.assert_allclose(found.depth[same], depth[same], rtol=1e-3)
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    normals *= np.sign(((camera.eye - triangles[:, 0]) * normals).sum(1, keepdims=True))
    normals = np.vstack([normals / np.linalg.norm(normals, axis=1, keepdims=True), np.zeros(3)])
    np.testing.assert_allclose(found.normal[same], normals[slot[same]], atol=1e-3)
    covered = [cast(triangles, camera, at)[0] >= 0 for at in zip(visibility.SAMPLE_X, np.arange(0.125, 1, 0.25))]
    alpha = get_renderer().render(mesh, [camera])[0, ..., 3]
    assert (np.abs(alpha - 255 * np.mean(covered, 0)) > 1).sum() <= 3


@given(seeds, st.booleans())
def test_a_surface_has_no_cracks_and_no_overlaps(seed, on_samples):
    from scipy.spatial import Delaunay

    points = np.random.default_rng(seed).uniform(-1, 1, (300, 2))
    points = np.vstack([(points * 128).round() / 128 if on_samples else points, 1.5 * SQUARE[:, :2]])
    glass = Material(base_color=(1, 0, 0, 0.4), alpha_mode="BLEND", unlit=True)
    image = draw(Primitive(np.pad(points, ((0, 0), (0, 1))), Delaunay(points).simplices, glass))
    assert (image == [255, 0, 0, 102]).all()


def test_attributes_are_perspective_correct():
    corners, colors = np.array([[-3, -1, 1], [3, -1, 1], [0, 3, -9]]), np.array([RED, GREEN, BLUE], float)
    image = draw(Primitive(corners, [[0, 1, 2]], Material(unlit=True), colors=colors), camera=front(64))
    inside = image[..., 3] == 255
    expected = 255 * linear_to_srgb(cast(corners[None], front(64))[2][inside])
    assert inside.sum() > 500 and np.abs(image[inside, :3] - expected).max() <= 1


def test_every_srgb_level_survives_a_texture():
    pixels = np.random.default_rng(0).permuted(np.tile(np.arange(256), (3, 1)), axis=1).T.reshape(16, 16, 3)
    np.testing.assert_array_equal(
        draw(quad(base_color_texture=texture(pixels, nearest=True)), camera=front(16))[..., :3], pixels
    )


@pytest.mark.parametrize("size", [64, 250, 257])
def test_minified_textures_average_light(size):
    checks = np.indices((size, size)).sum(0) % 2 * 255
    image = draw(quad(base_color_texture=texture(np.dstack([checks] * 3))), camera=front(23))
    assert np.abs(image[..., :3].astype(int) - 188).max() <= 1


def test_magnified_textures_are_interpolated_unless_nearest():
    ramp = [[[0] * 3, [255] * 3]]
    row = draw(quad(base_color_texture=texture(ramp, wrap=(CLAMP, CLAMP))))[2, :, 0]
    assert np.abs(row - 255 * linear_to_srgb(np.clip((np.arange(32) + 0.5) / 16 - 0.5, 0, 1))).max() < 0.7
    assert draw(quad(base_color_texture=texture(ramp, nearest=True)))[2, :, 0].tolist() == [0] * 16 + [255] * 16


@pytest.mark.parametrize(("mode", "padding"), [(REPEAT, "wrap"), (CLAMP, "edge"), (MIRROR, "symmetric")])
def test_wrap_modes_and_transforms(mode, padding):
    pixels = np.random.default_rng(1).integers(0, 256, (4, 4, 3))
    tiled = texture(pixels, wrap=(mode, mode), nearest=True, scale=(3, 3), offset=(-1, -1))
    expected = np.pad(pixels, ((4, 4), (4, 4), (0, 0)), padding)
    np.testing.assert_array_equal(draw(quad(base_color_texture=tiled), camera=front(48))[1::4, 1::4, :3], expected)
    turned = replace(tiled, rotation=np.pi / 2, offset=(-1, 2))
    np.testing.assert_array_equal(
        draw(quad(base_color_texture=turned), camera=front(48))[1::4, 1::4, :3], np.rot90(expected, -1)
    )


def test_each_map_reads_its_own_uv_set():
    halves = [[[255, 0, 0], [0, 0, 255]]]
    glowing = quad(unlit=False, base_color=(0, 0, 0, 1), emissive=(1, 1, 1), emissive_texture=texture(halves, uv_set=1))
    image = draw(replace(glowing, uvs=(UVS, 1 - UVS)))
    assert image[5, 8, 2] > 250 > 100 > image[5, 8, 0]


def test_alpha_modes():
    fading = texture([[[255, 0, 0, 60], [255, 0, 0, 200]]], nearest=True)
    for mode, expected in (("OPAQUE", [255, 255]), ("MASK", [0, 255]), ("BLEND", [60, 200])):
        assert draw(quad(base_color_texture=fading, alpha_mode=mode))[5, [2, 29], 3].tolist() == expected
    assert draw(quad(colors=np.full((4, 4), 0.2), alpha_mode="BLEND"))[5, 5, 3] == 51


@given(st.permutations(range(4)))
def test_layers_blend_from_front_to_back_in_any_order(order):
    near, far = (1, 0, 0, 0.5), (0, 1, 0, 0.5)
    layers = [
        quad(SQUARE + [0, 0, z], base_color=color, alpha_mode="BLEND")
        for z, color in ((0.2, near), (0.1, far), (-1, near))
    ]
    layers.append(quad(base_color=BLUE))
    assert draw(*(layers[i] for i in order))[16, 16].tolist() == [188, 137, 137, 255]


def test_only_the_nearest_layers_are_kept():
    sheets = [quad(SQUARE + [0, 0, z / 100], base_color=(1, 0, 0, 0.05), alpha_mode="BLEND") for z in range(40)]
    assert draw(*sheets)[16, 16, 3] == round(255 * (1 - 0.95**visibility.LAYERS))


@given(seeds)
def test_coincident_faces_show_one_winner_whatever_their_order(seed):
    random = np.random.default_rng(seed)
    tilt = similarity(1, random.normal(0, 0.1, 3))
    tilt[:3, :3] = Camera.orbit((0, 0, 0), 1, 270 + random.uniform(-60, 60), random.uniform(-50, 50)).pose[:3, :3]
    palette = texture([[[255, 0, 0], [0, 255, 0]]], nearest=True)
    twins = [quad(uvs=np.full((4, 2), u), base_color_texture=palette) for u in (0.25, 0.75)]
    wall, decal = (
        [quad(base_color=RED), quad(np.roll(SQUARE, 1, 0), base_color=GREEN)],
        quad(SQUARE * 0.3, base_color=BLUE),
    )
    for faces in (twins, wall, [*wall, decal]):
        faces = [face.transformed(tilt) for face in faces]
        image = draw(*faces)
        np.testing.assert_array_equal(image, draw(*(replace(face, faces=face.faces[::-1]) for face in faces[::-1])))
    inside = draw(faces[-1])[..., 3] == 255
    assert (image[inside] == [0, 0, 255, 255]).all()
    assert len(np.unique(draw(*faces[:2]).reshape(-1, 4)[image[..., 3].ravel() > 0, :3], axis=0)) == 1


def test_a_sheet_with_two_faces_shows_the_one_that_faces_the_camera():
    sheet = quad(base_color=RED), quad(SQUARE[::-1], base_color=GREEN)
    assert draw(*sheet)[16, 9].tolist() == [255, 0, 0, 255]
    assert draw(*sheet, camera=Camera.orbit((0, 0, 0), 2, 90, 0, 32))[16, 9].tolist() == [0, 255, 0, 255]


@pytest.mark.parametrize("scale", [1e-4, 1, 1e4])
def test_scale_winding_and_triangulation_do_not_matter(scale):
    cube = Mesh((block(material=Material()),))
    other = subdivided(cube).transformed(similarity(scale))
    other = soup(other.geometry[0][other.geometry[1][:, ::-1]])
    a, b = (over_white(get_renderer().render(m, Rig.around([m]).cameras(64))).astype(int) for m in (cube, other))
    assert np.abs(a - b).mean() < 0.05


@pytest.mark.parametrize("roughness", [0, 0.5, 1])
def test_metals_are_never_black(roughness):
    mesh = Mesh((block(material=Material(roughness=roughness)),))
    images = get_renderer().render(
        mesh, [Rig.around([mesh]).camera(a, e, 32) for a in (0, 35, 70) for e in (-60, 0, 25)]
    )
    assert images[images[..., 3] > 0][:, :3].min() > 100


def test_the_metal_map_equals_the_same_factors():
    mapped = draw(quad(unlit=False, base_color=RED, metallic_roughness_texture=texture([[[9, 51, 204]]])))
    np.testing.assert_array_equal(mapped, draw(quad(unlit=False, base_color=RED, roughness=0.2, metallic=0.8)))


@pytest.mark.parametrize(("texel", "normal"), [((204, 128, 230), (0.6, 0, 0.8)), ((128, 204, 230), (0, 0.6, 0.8))])
def test_a_normal_map_equals_the_same_normals(texel, normal):
    mapped = draw(quad(unlit=False, normal_texture=texture([[texel]]))).astype(int)
    assert np.abs(mapped - draw(replace(quad(unlit=False), normals=[normal] * 4))).max() <= 1
    assert np.abs(mapped - draw(quad(unlit=False))).max() > 10


@given(seeds)
def test_wild_values_are_safe(seed):
    random = np.random.default_rng(seed)

    def wild(*shape):
        odd = random.choice([np.nan, np.inf, -np.inf, 3e38, -3e38, 1e9, 1e-40, 0, 2], shape)
        return np.where(random.random(shape) < 0.25, odd, random.normal(size=shape))

    def picture():
        pixels = random.integers(0, 256, (*random.integers(1, 9, 2), 4))
        wrap, (x, y, rotation) = tuple(random.choice([REPEAT, CLAMP, MIRROR, 7], 2)), wild(3)
        return texture(pixels, uv_set=int(random.integers(3)), wrap=wrap, scale=(x, y), rotation=rotation)

    maps = [picture() for _ in range(4)]
    material = Material(tuple(wild(4)), *wild(2), tuple(wild(3)), *wild(1), *maps, *wild(1))
    material = replace(material, alpha_mode=str(random.choice(["OPAQUE", "MASK", "BLEND"])), alpha_cutoff=wild(1)[0])
    primitive = Primitive(
        wild(30, 3), random.integers(0, 30, (60, 3)), material, wild(30, 3), (wild(30, 2),), wild(30, 4)
    )
    camera = front(int(random.integers(1, 40)))
    image = draw(primitive, quad(base_color=GREEN), camera=camera)
    assert (image[..., 3] == 255).all()
    np.testing.assert_array_equal(image, draw(quad(base_color=GREEN), primitive, camera=camera))
    assert buffers(Mesh((Node("a", (primitive,)),)), camera).slot.max() <= 0


def test_limits_are_refused(monkeypatch):
    monkeypatch.setattr(visibility, "OVERDRAW", 1)
    with pytest.raises(MeshError, match="overlapping"):
        draw(*[quad()] * 400)
    assert (draw(quad(SQUARE * 0.1))[0, 0] == 0).all()  # nothing of the refused mesh is left behind
    monkeypatch.setattr(packing, "TEXELS", 20)
    with pytest.raises(MeshError, match="texture"):
        draw(quad(base_color_texture=texture(np.zeros((8, 8, 3)))))
    with pytest.raises(EditHeroError, match="4096"):
        draw(quad(), camera=front(5000))


def test_an_empty_mesh_is_blank():
    assert not get_renderer().render(Mesh(()), [front()]).any()
    assert (buffers(Mesh(()), front()).slot == -1).all()


def test_threads_and_pickles_draw_the_same():
    meshes = [soup(np.random.default_rng(seed).normal(0, 0.4, (200, 3, 3))) for seed in range(12)]
    renderer = pickle.loads(pickle.dumps(get_renderer()))
    with ThreadPoolExecutor(4) as pool:
        images = list(pool.map(lambda mesh: renderer.render(mesh, [front(200)]), meshes))
    np.testing.assert_array_equal(images, [get_renderer().render(mesh, [front(200)]) for mesh in meshes])


def test_the_id_pins_the_pixels():
    """If this fails, cached renders and published scores no longer match: raise the renderer's id."""
    pixels = np.arange(37 * 61 * 4).reshape(37, 61, 4) * 7919 % 251
    maps = [texture(pixels, scale=(scale, 1)) for scale in (0.3, 1, 2, 5)]
    glass = Material((1, 0.5, 0.25, 1), 0.75, 0.5, (0.25, 0, 0), 1, *maps, alpha_mode="BLEND")
    mesh = Mesh((block(material=glass), block("b", (0.5, 2, 0.5)), block("c", at=(0.5, -1, 0), material=Material())))
    images = get_renderer().render(mesh, Rig((0, 0, 0), 3).cameras(96))
    assert (get_renderer().id, hashlib.sha256(images).hexdigest()[:16]) == ("raster-1", "068159af1db8f76a")


def test_over_white_matches_pillow():
    value, alpha = np.indices((256, 256), np.uint8)
    image = np.dstack([value, 255 - value, value, alpha])
    page = PIL.Image.new("RGB", (256, 256), "white")
    page.paste(PIL.Image.fromarray(image), mask=PIL.Image.fromarray(alpha))
    np.testing.assert_array_equal(over_white(image), page)


def test_a_thumbnail_frames_the_mesh():
    image = np.array(PIL.Image.open(io.BytesIO(thumbnail(Mesh((block(size=(0.01,) * 3, at=(5, 5, 5)),)), 48))))
    assert image.shape == (48, 48, 4) and 0.3 < (image[..., 3] > 0).mean() < 0.7


def test_encodings_of_one_colour_look_alike(shared):
    mesh = read_mesh(shared / "gltf-samples/TextureEncodingTest/glTF-Binary/TextureEncodingTest.glb")
    spheres = [Mesh((node,)) for node in mesh.nodes if node.triangle_count > 100]
    means = np.array(
        [over_white(get_renderer().render(s, Rig.around([s]).cameras(32)[:1])).mean((0, 1, 2)) for s in spheres]
    )
    assert means.shape == (12, 3) and np.ptp(means.reshape(3, 4, 3), axis=1).max() < 1
