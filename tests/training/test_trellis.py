"""The TRELLIS export, read as its training code reads it."""

import csv
import json

import numpy as np
import PIL.Image
import pytest
import trimesh
from toys import cli, soup, toy_chain, toy_dataset

import edithero_data
from edithero_data.dataset.trellis.views import condition_cameras, feature_cameras
from edithero_data.dataset.writing.writer import DatasetWriter
from edithero_data.mesh import read_mesh


def write(folder, ops):
    writer = DatasetWriter(folder, "built", replace=True)
    writer.stage("a", *toy_chain("a", 0, ops, split="train"))
    writer.stage("b", *toy_chain("b", 1, ["add"]))
    return writer.commit()


def export(data, out, **options):
    return edithero_data.export(out, data=data, format="trellis", **{"views": 2, "workers": 1} | options)


def table(out):
    return list(csv.DictReader((out / "metadata.csv").read_text().splitlines()))


def edits(out):
    return [json.loads(line) for line in (out / "edits.jsonl").read_text().splitlines()]


def vertices(path):
    return np.asarray(trimesh.load(path, process=False).vertices)


def cells(out, id):
    return ((vertices(out / f"voxels/{id}.ply") + 0.5) * 64).astype(int)


def assert_inside_silhouette(points, camera, picture):
    """A cell's middle is at most half its diagonal from the surface."""
    alpha = np.asarray(PIL.Image.open(picture))[..., 3] > 0
    x, y, z = trimesh.transform_points(points, np.linalg.inv(camera["transform_matrix"])).T
    focal = len(alpha) / 2 / np.tan(camera["camera_angle_x"] / 2)
    u, v = len(alpha) / 2 + np.array([-x, y]) / z * focal
    rows, columns = np.nonzero(alpha)
    reach = focal / -z.max() * 0.9 / 64 + 1
    assert alpha[v.astype(int).clip(0, len(alpha) - 1), u.astype(int).clip(0, len(alpha) - 1)].mean() > 0.75
    assert [u.min(), u.max(), v.min(), v.max()] == pytest.approx(
        [columns.min(), columns.max(), rows.min(), rows.max()], abs=reach
    )


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    root = tmp_path_factory.mktemp("trellis")
    export(write(root / "data", ["add", "retexture"]), root / "out")
    return root / "out"


def test_cameras_project_the_voxels_into_the_pictures(out):
    assert table(out)[1]["captions"] == '["a: slab, tower0, tower1, tower2"]'
    assert len(table(out)) == 3 and {edit["chain"] for edit in edits(out)} == {"X/a_s0"}
    for row in table(out):
        id, points = row["sha256"], vertices(out / f"voxels/{row['sha256']}.ply")
        assert len(points) == int(row["num_voxels"]) and json.loads(row["captions"]) and not row["aesthetic_score"]
        for folder in (out / "renders" / id, out / "renders_cond" / id):
            transforms = json.loads((folder / "transforms.json").read_text())
            for frame in transforms["frames"]:
                assert_inside_silhouette(points, frame, folder / frame["file_path"])
        x, y, z = read_mesh(out / row["local_path"]).geometry[0].T
        placed = np.stack([x, -z, y], 1) * transforms["scale"] + transforms["offset"]
        assert placed == pytest.approx(vertices(out / "renders" / id / "mesh.ply"), abs=1e-6)
    for edit in edits(out):
        for state in ("source", "target"):
            assert_inside_silhouette(vertices(out / f"voxels/{edit[state]}.ply"), edit, out / edit[f"{state}_image"])


def test_a_pair_shares_one_frame_and_its_masks_say_what_is_kept(out):
    edit = edits(out)[0]
    source, target, masks = cells(out, edit["source"]), cells(out, edit["target"]), np.load(out / edit["keep_masks"])
    keep, before = masks["mask_keep_slat"] == 1, set(map(tuple, source))
    assert set(map(tuple, target[keep])) <= before < set(map(tuple, target)) and 0.5 < keep.mean() < 1
    coarse = set(map(tuple, target[keep] // 4)) - set(map(tuple, target[~keep] // 4))
    assert set(map(tuple, np.argwhere(masks["mask_keep_ss"]))) == coarse and masks["mask_keep_ss"].shape == (16,) * 3


@pytest.mark.slow
def test_the_voxels_are_open3ds(out):
    o3d = pytest.importorskip("open3d")
    for id in (row["sha256"] for row in table(out)):
        mesh = o3d.io.read_triangle_mesh(str(out / "renders" / id / "mesh.ply"))
        mesh.vertices = o3d.utility.Vector3dVector(np.clip(np.asarray(mesh.vertices), -0.5 + 1e-6, 0.5 - 1e-6))
        assert open3d_cells(o3d, mesh) == cells(out, id).tolist()


@pytest.mark.slow
def test_they_are_open3ds_where_triangles_graze_cells():
    o3d, random = pytest.importorskip("open3d"), np.random.default_rng(0)
    for _ in range(400):  # corners on cells' walls, or a hair off the middle ones, as on a symmetric model
        corners = random.integers(-2, 3, (3, 3)) / 16 + random.choice([0, 1e-17, -1e-16, 1e-13, -1e-11], (3, 3))
        corners = np.where(random.random((3, 3)) < 0.3, random.uniform(-0.12, 0.12, (3, 3)), corners).astype(np.float32)
        mesh = o3d.geometry.TriangleMesh(o3d.utility.Vector3dVector(corners), o3d.utility.Vector3iVector([[0, 1, 2]]))
        assert open3d_cells(o3d, mesh) == edithero_data.mesh_to_voxels(soup(corners))[0].tolist()


def open3d_cells(o3d, mesh):
    grid = o3d.geometry.VoxelGrid.create_from_triangle_mesh_within_bounds(mesh, 1 / 64, (-0.5,) * 3, (0.5,) * 3)
    return sorted(voxel.grid_index.tolist() for voxel in grid.get_voxels())


def test_views_follow_the_toolkit():
    random = np.random.RandomState(0)
    eyes = np.array([camera.eye for camera in feature_cameras(150, random)])
    assert np.linalg.norm(eyes, axis=1) == pytest.approx(2) and (eyes[:, 2] > 0).mean() == pytest.approx(0.75, abs=0.01)
    for camera in condition_cameras(24, random):
        assert 10 <= np.degrees(camera.fov) <= 70 and camera.pose[2, 1] > 0 < np.linalg.det(camera.pose)
        assert np.linalg.norm(camera.eye) * np.sin(camera.fov / 2) == pytest.approx(3**0.5 / 2)


def test_it_resumes_and_drops_what_is_outdated(tmp_path):
    out, options = tmp_path / "out", {"views": 1, "frame": "z-up+start-cube+margin=0.1"}
    data = write(tmp_path / "data", ["add", "retexture"])
    first, second, last = export(data, out, **options)
    lost, untouched = (second / "transforms.json").read_bytes(), (first / "000.png").stat().st_mtime_ns
    (second / "transforms.json").unlink()
    (last / "mine.txt").write_text("mine")
    header, *rows = (out / "metadata.csv").read_text().splitlines()
    (out / "metadata.csv").write_text("\n".join([f"{header},latent", *(f"{row},True" for row in rows)]))
    assert export(write(tmp_path / "data", ["add"]), out, **options) == [first, second]
    assert ((second / "transforms.json").read_bytes(), (first / "000.png").stat().st_mtime_ns) == (lost, untouched)
    assert [path.name for path in last.iterdir()] == ["mine.txt"] and len(list(out.glob("edits/*"))) == 1
    assert [row["latent"] for row in table(out)] == ["True"] * 2 and len(list(out.glob("voxels/*"))) == 2


def test_a_second_selection_adds_to_the_tables_but_no_other_split_or_dataset_does(tmp_path):
    writer, out = DatasetWriter(tmp_path / "data", "built"), tmp_path / "out"
    for seed, (name, split) in enumerate({"a": "train", "b": "train", "c": "validation"}.items()):
        writer.stage(name, *toy_chain(name, seed, ["add"], split=split))
    export(writer.commit(), out, chains="X/b_s0", views=1)
    header, *rows = (out / "metadata.csv").read_text().splitlines()
    (out / "metadata.csv").write_text("\n".join([f"{header},latent", *(f"{row},True" for row in rows)]))
    moved = (tmp_path / "data").rename(tmp_path / "moved")
    export(moved, out, chains="X/a_s0", views=1)
    with pytest.raises(edithero_data.EditHeroError, match="holds train chains"):
        export(moved, out, split="validation")
    with pytest.raises(edithero_data.EditHeroError, match="holds chains of the dataset"):
        export(toy_dataset(tmp_path / "other", 1), out, split="test")
    assert [edit["chain"] for edit in edits(out)] == ["X/a_s0", "X/b_s0"]
    assert [row["latent"] for row in table(out)] == ["", "", "True", "True"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--chain", "X/b_s0"], "is a test chain"),
        (["--frame", "unit-cube"], "Z-up"),
        (["--frame", "z-up+scale=0.5+unit-cube"], "Every edit leaves the cube"),
    ],
)
def test_refusals(out, tmp_path, arguments, message):
    assert (
        message
        in cli("export", "--format", "trellis", "--data", out.parent / "data", "--out", tmp_path, *arguments).output
    )


@pytest.mark.slow
def test_workers_and_ray_write_the_same_files(out, tmp_path, cluster):
    def contents(folder):
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*") if path.is_file()}

    for name, options in {"workers": {"workers": 2}, "ray": {"ray": cluster.address}}.items():
        export(out.parent / "data", tmp_path / name, **options)
        assert contents(tmp_path / name) == contents(out)
