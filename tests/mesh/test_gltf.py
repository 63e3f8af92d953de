import io
import json
import os
import signal
import threading

import gltf_files
import numpy as np
import PIL.Image
import pytest
from gltf_files import TRIANGLE, add_accessor, primitive_of, triangle_gltf
from hypothesis import given, strategies as st
from toys import block, textured

from edithero_data import MeshError
from edithero_data.core.errors import MachineError
from edithero_data.core.helper_process import HelperProcess
from edithero_data.mesh import Image, Material, Mesh, Node, Primitive, Texture, limits, parse_mesh, to_glb
from edithero_data.mesh.gltf import draco


def parse(gltf):
    return parse_mesh(json.dumps(gltf).encode(), ".gltf")


def corners(gltf):
    positions, faces = parse(gltf).geometry
    return positions[faces]


@pytest.mark.parametrize(
    ("gltf", "expected"),
    [
        (gltf_files.interleaved(), [TRIANGLE]),
        (gltf_files.sparse(), [TRIANGLE * (1, 5, 1)]),
        (gltf_files.morphed(), [2 * TRIANGLE]),
        (gltf_files.skinned(), [TRIANGLE * (1, 4, 1)]),
        (gltf_files.instanced(), [TRIANGLE, TRIANGLE + (0, 0, 1)]),
        (gltf_files.draco(), [TRIANGLE]),
        (gltf_files.meshopt(), [TRIANGLE]),
        (triangle_gltf((TRIANGLE * -32768).astype(np.int16), normalized=True), [-TRIANGLE]),
        (triangle_gltf((TRIANGLE * 200).astype(np.uint8)), [200 * TRIANGLE]),
    ],
)
def test_ways_of_storing_positions(gltf, expected):
    np.testing.assert_allclose(corners(gltf), expected, atol=1e-4)


@pytest.mark.parametrize(("mode", "order"), [(5, [0, 1, 2, 3]), (6, [0, 1, 3, 2])])
def test_strips_and_fans_keep_their_winding(mode, order):
    gltf = triangle_gltf(np.float32([[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0]]))
    primitive_of(gltf).update(mode=mode, indices=add_accessor(gltf, np.uint16(order)))
    a, b, c = corners(gltf).transpose(1, 0, 2)
    assert np.cross(b - a, c - a).tolist() == [[0, 0, 1]] * 2


def test_the_default_scene_is_walked_from_its_own_nodes():
    gltf = gltf_files.interleaved()
    gltf["nodes"] = [
        {"children": [1], "translation": [100, 0, 0]},
        {"children": [2], "scale": [-1, 1, 1], "name": "mirror"},
        {"mesh": 0, "translation": [2, 0, 0], "rotation": [2**-0.5, 0, 0, 2**-0.5]},
        {"mesh": 0},
    ]
    gltf |= {"scenes": [{"nodes": [3]}, {"nodes": [1]}], "scene": 1}
    (node,) = parse(gltf).nodes
    np.testing.assert_allclose(node.bounds, [[-3, 0, 0], [-2, 0, 1]], atol=1e-6)
    a, b, c = corners(gltf)[0]
    np.testing.assert_allclose([np.cross(b - a, c - a), node.primitives[0].normals[0]], [[0, -1, 0]] * 2, atol=1e-6)
    assert node.parents == ("mirror",)


def test_vertex_colours_are_scaled_and_get_alpha():
    gltf = triangle_gltf()
    primitive_of(gltf)["attributes"]["COLOR_0"] = add_accessor(gltf, np.uint16(np.eye(3) * 65535), normalized=True)
    assert parse(gltf).primitives[0].colors.tolist() == [[1, 0, 0, 1], [0, 1, 0, 1], [0, 0, 1, 1]]


@given(st.integers(0, 1000), st.sampled_from(["PNG", "JPEG", "WEBP"]))
def test_writing_is_deterministic_and_loses_nothing(seed, format):
    def make():
        random = np.random.default_rng(seed)
        image = Image.from_pixels(random.integers(0, 255, (5, 3, 3), np.uint8), format)
        texture = Texture(image, 1, (33071, 33648), True, (0.1, 0.2), random.random(), (2, 3))
        fancy = Material(
            (*random.random(4),), 0.1, 0.2, (0.3, 0.2, 0.1), 4, *[texture] * 4, 0.5, texture, 0.6, "MASK", 0.3
        )
        arrays = [random.random((9, width)) for width in (3, 3, 2, 2, 4)]
        primitive = Primitive(arrays[0], random.integers(0, 9, (5, 3)), fancy, arrays[1], tuple(arrays[2:4]), arrays[4])
        plain = block("a", material=Material(unlit=True, double_sided=True, base_color_texture=Texture(image)))
        return Mesh((Node("名前", (primitive, *plain.primitives)), plain)), image

    mesh, image = make()
    data = to_glb(mesh)
    assert data == to_glb(make()[0]) and data.count(image.data) == 1
    read = parse_mesh(data)
    assert [(n.name, n.digest) for n in read.nodes] == [(n.name, n.digest) for n in mesh.nodes]
    assert [p.material for p in read.primitives] == [p.material for p in mesh.primitives]
    assert "pixels" not in vars(read.primitives[0].material.base_color_texture.image)


def test_hashes_are_the_same_on_every_machine():
    pose = np.array([[0.3, -0.7, 0.1, 5], [0.7, 0.3, 0.2, -1], [0.1, 0.2, -0.9, 0.3], [0, 0, 0, 1]])
    node = parse(gltf_files.interleaved()).nodes[0].transformed(pose)
    assert node.digest == "abfde9de2b743c37358b90bac8dae7e2"


def nested(depth):
    return triangle_gltf() | {"nodes": [*({"children": [i + 1]} for i in range(depth)), {"mesh": 0}]}


def doubling():
    return triangle_gltf() | {"nodes": [*({"children": [i + 1, i + 1]} for i in range(60)), {"mesh": 0}]}


def crowd():
    gltf = triangle_gltf(np.zeros((3000, 3), np.float32))
    return gltf | {"nodes": [{"mesh": 0}] * 30_000, "scenes": [{"nodes": list(range(30_000))}]}


@pytest.mark.parametrize(
    ("gltf", "message"),
    [
        (nested(limits.NODE_DEPTH), "levels of nodes"),
        (triangle_gltf() | {"nodes": [{"children": [0]}]}, "cycle"),
        (doubling(), "too many nodes"),
        (crowd(), "too many triangles"),
        (gltf_files.instanced(limits.PRIMITIVES + 1), "too many primitives"),
        (triangle_gltf(count=4), "past the end"),
        (triangle_gltf(byteOffset=-4), "an index or a count"),
        (triangle_gltf() | {"nodes": [{"mesh": -1}]}, "an index or a count"),
        (triangle_gltf() | {"nodes": [{"mesh": 0, "scale": [1e300] * 3}]}, "non-finite"),
        (triangle_gltf() | {"extensionsRequired": ["ACME_geometry"]}, "ACME_geometry"),
        (triangle_gltf() | {"buffers": [{"uri": "http://127.0.0.1:9/a.bin"}]}, "a.bin is missing"),
    ],
)
def test_refusals_name_the_cause(gltf, message):
    with pytest.raises(MeshError, match=message):
        parse(gltf)


def test_an_oversized_texture_is_refused_before_decoding():
    out = io.BytesIO()
    PIL.Image.new("1", (16385, 16384)).save(out, "PNG")
    with pytest.raises(MeshError, match="too many pixels"):
        _ = Image(out.getvalue()).pixels
    assert textured(0).base_color_texture.image.pixels.shape == (4, 4, 4)


def test_a_texture_above_the_drawn_size_is_reduced(monkeypatch):
    monkeypatch.setattr(limits, "TEXTURE_PIXELS", 16)
    pixels = np.random.default_rng(0).integers(0, 256, (4, 3, 4), np.uint8)
    image = Image.from_pixels(pixels.repeat(2, 0).repeat(2, 1))
    assert image.reduced and image.pixel_count == 12 and np.array_equal(image.pixels, pixels)


def signal_the_decoder(monkeypatch, fates):
    call = HelperProcess.call

    def signalled(self, function, *arguments, **limit):
        if function == "decode" and fates:
            os.kill(self._process.pid, fates.pop())
        return call(self, function, *arguments, **limit)

    monkeypatch.setattr(HelperProcess, "call", signalled)


@pytest.mark.parametrize(
    ("fate", "kind"), [(signal.SIGSEGV, MeshError), (signal.SIGSTOP, MachineError), (signal.SIGKILL, MachineError)]
)
def test_only_a_repeated_crash_of_the_decoder_is_blamed_on_the_file(monkeypatch, fate, kind):
    signal_the_decoder(monkeypatch, [fate, fate])
    monkeypatch.setattr(limits, "DECODER_SECONDS", 0.1)
    with pytest.raises(kind, match="Draco decoder"):
        parse(gltf_files.draco())


def test_a_killed_decoder_is_tried_again(monkeypatch):
    signal_the_decoder(monkeypatch, [signal.SIGKILL])
    assert parse(gltf_files.draco()).triangle_count == 1


def test_a_decoder_short_of_the_machines_memory_is_not_blamed_on_the_file(monkeypatch, tmp_path):
    (tmp_path / "DracoPy.py").write_text("def decode(data): raise MemoryError('std::bad_alloc')")
    (tmp_path / "sitecustomize.py").write_text("import resource; resource.setrlimit(resource.RLIMIT_AS, (2**31, -1))")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr(draco, "_local", threading.local())
    with pytest.raises(MachineError, match="Memory ran out"):
        parse(gltf_files.draco())


def test_nan_normals_and_their_bounds_only_give_a_warning():
    gltf = triangle_gltf()
    primitive_of(gltf)["attributes"]["NORMAL"] = normals = add_accessor(gltf, np.full((3, 3), np.nan, np.float32))
    gltf["accessors"][normals]["min"] = [float("nan")] * 3
    assert "normals are NaN" in parse(gltf).warnings[0]


GOLD = [1, 0.766, 0.336]


def material_of(spec, *pictures):
    gltf = triangle_gltf()
    images = [{"bufferView": gltf_files.add_view(gltf, picture.data)} for picture in pictures]
    gltf |= {"materials": [spec], "images": images, "textures": [{"source": i} for i in range(len(images))]}
    primitive_of(gltf)["material"] = 0
    return parse(gltf).primitives[0].material


def test_a_specular_metal_becomes_metallic_and_paint_keeps_its_colour():
    def old(diffuse, **fields):
        return {"extensions": {"KHR_materials_pbrSpecularGlossiness": {"diffuseFactor": [*diffuse, 1], **fields}}}

    converted = {
        "pbrMetallicRoughness": {"baseColorFactor": [0, 0, 0, 1], "metallicFactor": 0},
        "extensions": {"KHR_materials_ior": {"ior": 1000}, "KHR_materials_specular": {"specularColorFactor": GOLD}},
    }
    for gold in (material_of(old([0, 0, 0], specularFactor=GOLD)), material_of(converted)):
        assert (*gold.base_color, gold.metallic) == pytest.approx((*GOLD, 1, 1), abs=0.01)
    paint = material_of(old([0.8, 0, 0]))
    assert (paint.base_color, paint.metallic) == ((0.8, 0, 0, 1), 0)

    maps = [Image.from_pixels(np.uint8([row])) for row in ([[0, 0, 0], [200, 0, 0]], [[255, 226, 156], [56, 56, 56]])]
    both = material_of(old([1, 1, 1], diffuseTexture={"index": 0}, specularGlossinessTexture={"index": 1}), *maps)
    assert both.base_color_texture.image.pixels[0, :, :3].tolist() == [[255, 226, 156], [200, 0, 0]]
    assert both.metallic_roughness_texture.image.pixels[0, :, 2].tolist() == [255, 0]


def test_avif_is_drawn_and_handed_on_as_png():
    import pillow_avif  # noqa: F401

    picture = Image.from_pixels(np.full((8, 8, 3), (200, 30, 90), np.uint8), "AVIF")
    image = material_of({"emissiveTexture": {"index": 0}}, picture).emissive_texture.image
    assert image.data.startswith(b"\x89PNG") and np.abs(image.pixels.astype(int) - (200, 30, 90, 255)).max() <= 3
