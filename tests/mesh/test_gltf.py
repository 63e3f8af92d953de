import io
import json
import os
import signal

import gltf_files
import numpy as np
import PIL.Image
import pytest
from gltf_files import TRIANGLE, add_accessor, primitive_of, triangle_gltf
from hypothesis import given, strategies as st
from toys import block, textured

from edithero_data import MeshError
from edithero_data.mesh import Image, Material, Mesh, Node, Primitive, Texture, limits, parse_mesh, to_glb
from edithero_data.mesh.gltf import decoders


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
    PIL.Image.new("1", (8193, 8192)).save(out, "PNG")
    with pytest.raises(MeshError, match="too many pixels"):
        _ = Image(out.getvalue()).pixels
    assert textured(0).base_color_texture.image.pixels.shape == (4, 4, 4)


@pytest.mark.parametrize("fate", [signal.SIGSEGV, signal.SIGSTOP])
def test_a_decoder_that_crashes_or_stalls_costs_one_file(monkeypatch, fate):
    parse(gltf_files.draco())
    helper = decoders._local.helper
    call = helper.call
    with monkeypatch.context() as patch:
        patch.setattr(limits, "DECODER_SECONDS", 0.5)
        patch.setattr(helper, "call", lambda *job, **limit: os.kill(helper._process.pid, fate) or call(*job, **limit))
        with pytest.raises(MeshError, match="crashed or stalled the draco decoder"):
            parse(gltf_files.draco())
    assert parse(gltf_files.draco()).triangle_count == 1
