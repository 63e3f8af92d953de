"""Files that load, but cannot be scored as the method meant them. `check` and `score` say the same of each."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from toys import cli, oracle, soup, submit

import edithero_data
from edithero_data.mesh import Material, Mesh, Node, to_glb
from edithero_data.mesh.colour import surface_colours
from edithero_data.mesh.srgb import srgb_to_linear
from edithero_data.render.raster import visibility
from edithero_data.scoring import in_memory
from edithero_data.scoring.turn_scores import TurnScorer

FIRST = "G/toy1_s0"


def warnings_of(folder, data, **options):
    found = edithero_data.check(folder, data=data, chains=FIRST, **options)
    scored = edithero_data.score(folder, data=data, chains=FIRST, **options).turns
    assert found.turns == scored.select(list(found.turns[0])).to_pylist()
    assert found.ok == (scored["warning"].null_count == 4 and not found.undelivered)
    return [row["warning"] for row in found.turns]


def test_an_overwritten_material_file_is_named(toys, tmp_path):
    (tmp_path / FIRST).mkdir(parents=True)
    for turn in range(1, 5):
        toys[FIRST].state(turn).to_trimesh().export(tmp_path / FIRST / f"turn{turn:02}.obj")
    assert all("shares material.mtl with turn01.obj" in text for text in warnings_of(tmp_path, toys)[1:])


def test_so_are_the_overwritten_buffers_of_a_gltf(toys, tmp_path):
    (tmp_path / FIRST).mkdir(parents=True)
    for turn, faces in enumerate([np.arange(30), np.arange(3)], 1):
        trimesh.Trimesh(np.eye(30, 3), faces.reshape(-1, 3), process=False).export(
            tmp_path / FIRST / f"turn{turn}.gltf"
        )
    (problem,) = edithero_data.check(tmp_path, data=toys, chains=FIRST).problems
    assert "turn 1, is invalid" in problem and "overwrote" in problem


@pytest.mark.parametrize(("materials", "warned"), [("abbb", "----"), ("aaaa", "-!--"), ("baaa", "-!!!")])
def test_a_material_file_shared_on_purpose_is_not(toys, tmp_path, materials, warned):
    """Unless the retexture at turn 2 changes no material, or turn 1 has lost the host's texture, which is `a`."""
    (tmp_path / FIRST).mkdir(parents=True)
    slab = oracle(toys[FIRST], 0).primitives[0]
    (tmp_path / FIRST / "a.png").write_bytes(slab.material.base_color_texture.image.data)
    (tmp_path / FIRST / "all.mtl").write_text("newmtl a\nmap_Kd a.png\nnewmtl b\nKd 0 1 0\n")
    lines = [f"v {x} {y} {z}\nvt {u} {1 - v}" for x, y, z, u, v in np.hstack([slab.positions, slab.uvs[0]])]
    lines += [f"f {a}/{a} {b}/{b} {c}/{c}" for a, b, c in slab.faces + 1]
    for turn, material in enumerate(materials, 1):
        (tmp_path / FIRST / f"turn{turn:02}.obj").write_text(f"mtllib all.mtl\nusemtl {material}\n" + "\n".join(lines))
    assert "".join("!" if text else "-" for text in warnings_of(tmp_path, toys)) == warned


def test_a_ply_that_lost_its_texture_is_named(toys, tmp_path):
    (tmp_path / FIRST).mkdir(parents=True)
    toys[FIRST].state(1).to_trimesh().export(tmp_path / FIRST / "turn01.ply")
    assert "UVs but names no texture" in warnings_of(tmp_path, toys)[0]


def painted(chain, turn, encode):
    """The true state with each triangle's colour on its corners."""
    mesh = oracle(chain, turn)
    (flat,) = soup(mesh.geometry[0][mesh.geometry[1]]).primitives
    faces = np.arange(mesh.triangle_count, dtype=np.int32)
    rgb = surface_colours(mesh.primitives, faces, np.full((len(faces), 3), 1 / 3)).repeat(3, 0) / 255
    colours = np.column_stack([encode(rgb), np.ones(len(rgb))])
    return Mesh((Node("painted", (replace(flat, material=Material(metallic=0), colors=colours),)),))


def test_srgb_vertex_colours_are_noticed_and_can_be_read_as_such(toys, tmp_path):
    right = submit([toys[FIRST]], tmp_path / "linear", lambda chain, turn: painted(chain, turn, srgb_to_linear))
    pale = submit([toys[FIRST]], tmp_path / "srgb", lambda chain, turn: painted(chain, turn, np.array))
    assert not any(warnings_of(right, toys)) and not any(warnings_of(pale, toys, vertex_colors="srgb"))
    assert "--vertex-colors srgb" in warnings_of(pale, toys)[0]
    means = [
        edithero_data.score(folder, data=toys, chains=FIRST, vertex_colors=kind).summary["means"]["psnr"]
        for folder, kind in ((right, "linear"), (pale, "srgb"), (pale, "linear"))
    ]
    assert means[1] == pytest.approx(means[0], abs=0.01) and means[2] < means[0] - 3
    (pale / FIRST / "turn01.glb").write_bytes(to_glb(oracle(toys[FIRST], 1)))  # vertex colours may come later
    assert "--vertex-colors srgb" in warnings_of(pale, toys)[1]
    (pale / "run.json").write_text('{"vertex_colors": "srgb"}')
    assert not any(warnings_of(pale, toys))


def test_so_are_those_of_a_mesh_in_memory(toys, monkeypatch):
    said, chain = [], toys[FIRST]
    monkeypatch.setattr(in_memory, "_coloured", itertools.count())
    monkeypatch.setattr(in_memory, "_say_once", said.append)
    right, pale = (painted(chain, 1, encode) for encode in (srgb_to_linear, np.array))
    misread = edithero_data.score_turn(chain, 1, pale)["overall"]
    assert 'vertex_colors="srgb"' in said[0]
    expected = edithero_data.score_turn(chain, 1, right)["overall"]
    assert (
        misread < edithero_data.score_turn(chain, 1, pale, vertex_colors="srgb")["overall"] == pytest.approx(expected)
    )


def test_colours_from_0_to_255_fail_the_check(toys, tmp_path):
    submit([toys[FIRST]], tmp_path, lambda chain, turn: painted(chain, turn, lambda rgb: 255 * srgb_to_linear(rgb)))
    outcome = cli("check", tmp_path, "--data", toys.folder, "--chain", FIRST)
    assert outcome.exit_code == 1 and "from 0 to 255" in outcome.output


@pytest.mark.parametrize(("count", "limit"), [(300, 5), pytest.param(200_000, None, marks=pytest.mark.slow)])
def test_check_refuses_what_score_cannot_draw(toys, tmp_path, monkeypatch, count, limit):
    if limit:
        monkeypatch.setattr(visibility, "OVERDRAW", limit)
    low, high = np.reshape(toys[FIRST].box, (2, 3))
    submit([toys[FIRST]], tmp_path, oracle)
    spanning = soup(np.random.default_rng(0).uniform(low, high, (count, 3, 3)))
    (tmp_path / FIRST / "turn02.glb").write_bytes(to_glb(spanning))
    warnings_of(tmp_path, toys)
    monkeypatch.setattr(TurnScorer, "scores", None)  # the refusal is cached
    found = edithero_data.check(tmp_path, data=toys, chains=FIRST)
    assert [row["status"] for row in found.turns] == ["delivered", "invalid", "blocked", "blocked"]
