"""Faults that users of other 3D scorers and loaders have reported. Those about one layer are tested with that layer."""

import fcntl
import json
import threading

import numpy as np
import pytest
from gltf_files import TRIANGLE, add_accessor, primitive_of, triangle_gltf
from toys import block, noop, oracle, sloppy, soup, submit

import edithero_data
from edithero_data import EditHeroError
from edithero_data.geometry.neighbours import nearest
from edithero_data.geometry.sampling import sample_surface
from edithero_data.mesh import Image, Material, Mesh, Node, Primitive, Texture, parse_mesh, to_glb
from edithero_data.mesh.gltf import draco
from edithero_data.render import Rig, get_renderer
from edithero_data.scoring.metrics.surface import both_ways, distance_scores

SQUARE = np.array([[(0, 0, 0), (1, 0, 0), (1, 1, 0)], [(0, 0, 0), (1, 1, 0), (0, 1, 0)]])


def points(mesh, seed, count=20_000):
    return sample_surface(*mesh.geometry, count, seed).points


def drawn(mesh):
    """The opaque pixels of view 0, after a trip through a file."""
    mesh = parse_mesh(to_glb(mesh))
    image = get_renderer().render(mesh, Rig.around([mesh]).cameras(64)[:1])[0].astype(int)
    return image[image[..., 3] == 255, :3]


def test_a_result_says_what_lies_behind_its_numbers(toys, tmp_path):
    summary = edithero_data.score(submit(toys, tmp_path, sloppy), data=toys).summary
    assert (summary["protocol"]["id"], summary["protocol"]["samples"]) == ("edithero-2", 20_000)
    assert summary["chains"] == {chain.id: chain.hash for chain in toys} and summary["renderer"] == get_renderer().id


def test_results_on_different_chains_are_not_compared(toys, tmp_path):
    run = submit(toys, tmp_path, noop)
    whole, part = (edithero_data.score(run, data=toys, metrics="geometry", family=family) for family in (None, "X"))
    with pytest.raises(EditHeroError, match="chain"):
        edithero_data.report.compare(whole, part)


def test_chamfer_is_the_unsquared_mean_of_both_directions():
    scores = distance_scores(*both_ways(points(soup(SQUARE), 1), points(soup(SQUARE + (0, 0, 0.1)), 2)))
    assert scores["chamfer"] == pytest.approx(0.1, abs=2e-4) and scores["fscore"] == 0


def test_a_mesh_against_itself_has_the_documented_floor():
    assert distance_scores(*both_ways(points(block(), 1), points(block(), 2)))["chamfer"] == pytest.approx(
        0.0087, abs=2e-4
    )


def test_hidden_surfaces_count(toys, tmp_path):
    def stuffed(chain, turn):
        return Mesh((*oracle(chain, turn).nodes, block("inner", (3, 0.05, 1), (3, 1, 0.7))))

    assert (
        edithero_data.score(submit(toys, tmp_path, stuffed), data=toys, metrics="geometry").summary["means"]["iou"]
        < 0.9
    )


def test_many_queries_around_a_dense_cloud():
    around = np.random.default_rng(0).normal(size=(100_000, 3))
    around *= 3 / np.linalg.norm(around, axis=1, keepdims=True)
    exact = np.linalg.norm(np.maximum(np.abs(around) - 0.5, 0), axis=1)
    np.testing.assert_allclose(nearest(around, points(block(), 1, 100_000)), exact, atol=0.02)


def test_every_colour_source_shows_when_they_are_mixed():
    blue = Texture(Image.from_pixels(np.full((2, 2, 3), (0, 0, 255), np.uint8)))
    cube = block().primitives[0]
    nodes = (
        block("factor", at=(0, 1.5, 0), material=Material((1, 0, 0, 1))),
        Node("vertex", (Primitive(cube.positions, cube.faces, colors=np.tile([0, 1, 0, 1], (8, 1))),)),
        Node(
            "tiled",
            (
                Primitive(
                    cube.positions - (0, 1.5, 0), cube.faces, Material(base_color_texture=blue), uvs=(4 * cube.uvs[0],)
                ),
            ),
        ),
    )
    pixels = np.sort(drawn(Mesh(nodes)), axis=1), drawn(Mesh(nodes)).argmax(1)
    assert np.bincount(pixels[1][pixels[0][:, 2] > pixels[0][:, 1] + 60], minlength=3).min() > 80


def test_vertex_colours_without_a_material():
    gltf = triangle_gltf(TRIANGLE[:, ::-1].copy())
    primitive_of(gltf)["attributes"]["COLOR_0"] = add_accessor(gltf, np.float32([[1, 0, 0]] * 3))
    red, green, _ = drawn(parse_mesh(json.dumps(gltf).encode(), ".gltf")).mean(0)
    assert red > green + 80


def test_stray_alpha_makes_holes_only_where_the_material_says_so():
    texels = np.full((4, 4, 4), 255, np.uint8)
    texels[1, 1, 3] = 0
    texture = Texture(Image.from_pixels(texels), nearest=True)
    sheet = SQUARE.reshape(-1, 3)

    def covered(mode):
        material = Material(base_color_texture=texture, alpha_mode=mode)
        return len(
            drawn(
                Mesh(
                    (
                        Node(
                            "sheet", (Primitive(sheet[:, ::-1], [[0, 1, 2], [3, 4, 5]], material, uvs=(sheet[:, :2],)),)
                        ),
                    )
                )
            )
        )

    assert covered("BLEND") < covered("OPAQUE") == len(drawn(soup(SQUARE[..., ::-1])))


def test_an_absent_decoder_is_named_and_not_blamed_on_the_file(monkeypatch, tmp_path):
    import gltf_files

    (tmp_path / "DracoPy.py").write_text("raise ModuleNotFoundError(\"No module named 'DracoPy'\")")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr(draco, "_local", threading.local())
    with pytest.raises(EditHeroError, match="DracoPy") as caught:
        parse_mesh(json.dumps(gltf_files.draco()).encode(), ".gltf")
    assert not isinstance(caught.value, edithero_data.MeshError)


def test_scoring_needs_no_file_locks(toys, tmp_path, monkeypatch):
    for name in ("flock", "lockf"):
        monkeypatch.setattr(fcntl, name, None)
    result = edithero_data.score(submit(toys, tmp_path / "run", sloppy), data=toys, out=tmp_path / "out")
    assert result.summary["coverage"]["turns_delivered"] == 12
