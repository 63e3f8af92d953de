"""The protocol's invariants, and its definitions against a plain restatement."""

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings, strategies as st
from scipy import ndimage
from scipy.spatial import cKDTree
from toys import block, noop, oracle, sloppy, soup, subdivided, submit, toy_dataset

import edithero_data
from edithero_data.geometry import voxels
from edithero_data.mesh import Mesh
from edithero_data.scoring.api import score_baseline
from edithero_data.scoring.keys import BASELINE_KEYS, VOXEL_KEYS
from edithero_data.scoring.metrics.truth import Truth

# The fixed turns make sure that every key is defined somewhere.
edits = st.lists(st.sampled_from(["add", "replace", "retexture"]), max_size=2).map(
    lambda ops: ["retexture", "add", *ops, "remove"]
)


def score(folder, data, **options):
    return edithero_data.score(folder, data=data, **{"metrics": "geometry", "cache": False, **options})


def defined(result, key):
    return set(result.turns[key].drop_null().to_pylist())


@settings(max_examples=4)
@given(st.integers(0, 1000), edits)
def test_noop_and_oracle(tmp_path_factory, seed, ops):
    folder = tmp_path_factory.mktemp("invariants")
    data = toy_dataset(folder / "data", 1, ops, seed)
    still = score(submit(data, folder / "noop", noop), data, metrics="image")
    perfect = score(submit(data, folder / "oracle", oracle), data, metrics="image")
    for key in ("overall", "edit_score", "holes", "displacement", "outside"):
        assert defined(still, key) == {0}, key
    for key in ("CC_prev", "CC_0", "AC_prev", "AC_0"):
        assert defined(still, key) == {1}, key
    for key in ("overall", "IF", "edit_score", "CC_prev", "CC_0", "iou", "iou_edit", "iou_unchanged"):
        assert defined(perfect, key) == {1}, key
    assert defined(still, "IF") == defined(still, "AF") == {0} and defined(perfect, "AF") == {1}
    assert all(still.turns[key].is_valid() == perfect.turns[key].is_valid() for key in ("overall", "edit_score"))
    for name, result in (("noop", still), ("oracle", perfect)):
        assert all(result.turns[key] == perfect.turns[f"{name}_{key}"] for key in BASELINE_KEYS)
        assert score_baseline(name, data=data).summary["means"] == result.summary["means"]


def test_deleting_the_part_is_no_retexture(toys, tmp_path):
    def delete(chain, turn):
        named = chain.turns[turn - 1].slots if turn == 2 else ()
        return Mesh(tuple(node for node in oracle(chain, turn).nodes if node.name not in named))

    result = score(submit(toys, tmp_path, delete), toys, metrics="image")
    assert result.summary["counts"]["AF"] == 3 and result.summary["means"]["AF"] < 0.05


@settings(max_examples=10)
@given(st.lists(st.integers(0, 4), min_size=3, max_size=3).filter(any))
def test_leaving_turns_out_never_raises_a_strict_mean(toys, tmp_path_factory, kept):
    folder = tmp_path_factory.mktemp("strict")
    limit = dict(zip(toys.ids(), kept))
    whole = score(submit(toys, folder / "whole", sloppy), toys).summary
    part = score(submit(toys, folder / "part", lambda c, t: sloppy(c, t) if t <= limit[c.id] else None), toys).summary
    assert part["coverage"] == {
        "turns": 12,
        "turns_delivered": sum(kept),
        "chains": 3,
        "chains_completed": kept.count(4),
    }
    assert all(part["strict"][key] <= value + 1e-12 for key, value in whole["strict"].items())
    assert part["strict_counts"]["edit_score"] == 9
    assert (part["strict"]["iou"] < whole["strict"]["iou"]) == (sum(kept) < 12)


@pytest.mark.parametrize("form", ["subdivided", "reordered", "obj", "ply", "stl"])
def test_voxel_scores_do_not_depend_on_the_form(toys, tmp_path, form):
    expected = score(submit(toys, tmp_path / "plain", sloppy), toys).turns.select(VOXEL_KEYS)

    def reordered(mesh):
        positions, faces = mesh.geometry
        return soup(np.random.default_rng(0).permutation(positions[faces])[:, ::-1])

    change = subdivided if form == "subdivided" else reordered
    folder = submit(toys, tmp_path / "other", lambda chain, turn: change(sloppy(chain, turn)))
    for path in list(folder.rglob("*.glb")) if len(form) == 3 else ():
        trimesh.load_mesh(path, process=False).export(path.with_suffix(f".{form}"))
        path.unlink()
    assert score(folder, toys).turns.select(VOXEL_KEYS) == expected and expected["iou"].null_count == 0


def test_keys_equal_a_plain_restatement(toys, tmp_path):
    def damaged(chain, turn):
        speck = block("speck", (0.1, 0.1, 0.1), (1.5, 2.5, 0.7 + turn / 10))
        sheet = soup([[(2, 0, 0.5), (3, 0, 0.5), (2.5, 0, 1.5)]]).nodes[0]
        return Mesh((*sloppy(chain, turn).nodes, speck, sheet, block("far", at=(50, 0, 0))))

    chain = toys[toys.ids()[0]]
    truth = Truth(chain)
    rows = score(submit(toys, tmp_path, damaged), toys, chains=chain.id).turns.to_pylist()

    def dense(mesh):
        return voxels.to_dense(voxels.voxelize(*mesh.geometry, truth.grid))

    previous = start = dense(noop(chain, 0))
    edited = np.zeros_like(start)
    for turn, row in enumerate(rows, 1):
        named = [n for t in (turn - 1, turn) for n in oracle(chain, t).nodes if n.name in chain.turns[turn - 1].slots]
        edit = ndimage.maximum_filter(dense(Mesh(tuple(named))), 3, mode="constant")
        edited |= edit
        mesh = damaged(chain, turn)
        output = dense(mesh)
        assert row["CC_0"] == (output & start & ~edited).sum() / ((output | start) & ~edited).sum()
        shift = np.argwhere(output & ~edit).mean(0) - np.argwhere(previous & ~edit).mean(0)
        assert row["displacement"] == pytest.approx(np.linalg.norm(shift) / 63)
        assert (row["holes"], row["loose_pieces"]) == (1, 2)
        assert row["outside"] == pytest.approx(6 / trimesh.Trimesh(*mesh.geometry).area)
        points = truth.sample(mesh, 1).points, truth.sample(oracle(chain, turn), 2).points
        distances = [cKDTree(other).query(own)[0] for own, other in (points, points[::-1])]
        cells = [np.floor(p.astype(float) * 63).astype(int) for p in points]
        inside = [((c >= 0) & (c < 64)).all(1) & edit[tuple(c.clip(0, 63).T)] for c in cells]
        for region, masks in (("", [..., ...]), ("_edit", inside), ("_unchanged", [~flags for flags in inside])):
            there, back = (d[mask] for d, mask in zip(distances, masks))
            precision, recall = (there <= 0.01).mean(), (back <= 0.01).mean()
            assert row[f"fscore{region}"] == pytest.approx(2 * precision * recall / (precision + recall), abs=1e-3)
            assert row[f"chamfer{region}"] == pytest.approx((there.mean() + back.mean()) / 2, rel=1e-5)
            assert row[f"hd95{region}"] == pytest.approx(max(np.percentile(d, 95) for d in (there, back)), rel=1e-5)
        previous = output


def test_a_region_with_one_side_sampled_or_none():
    from edithero_data.scoring.metrics.surface import distance_scores

    some, none = np.float32([0.001, 0.003]), np.float32([])
    assert distance_scores(none, some) == pytest.approx({"fscore": 0, "chamfer": 0.002, "hd95": 0.0029})
    assert set(distance_scores(none, none).values()) == {None}


def test_reset_scores_against_the_true_previous_state(toys, tmp_path):
    submit(toys, tmp_path, lambda chain, turn: oracle(chain, turn - 1))
    assert min(defined(score(tmp_path, toys), "CC_prev")) < 1
    (tmp_path / "run.json").write_text('{"mode": "reset", "method": "lazy"}')
    result = score(tmp_path, toys)
    assert (result.name, result.summary["track"], result.summary["counts"]["IF"]) == ("lazy", "reset", 9)
    assert defined(result, "CC_prev") == {1}
    assert defined(result, "IF") == {0} and all(result.turns[key] == result.turns[f"noop_{key}"] for key in VOXEL_KEYS)


def test_summary_follows_from_the_rows(tmp_path):
    data = toy_dataset(tmp_path / "data", 8)
    result = score(
        submit(data, tmp_path / "run", lambda c, t: None if (c.host, t) == ("toy0", 3) else sloppy(c, t)), data
    )
    frame, summary = result.turns.to_pandas(), result.summary
    assert summary["means"]["IF"] == pytest.approx(frame.IF.mean()) and summary["counts"]["IF"] == frame.IF.count()
    assert summary["strict"]["edit_score"] == pytest.approx(frame.edit_score.sum() / 24)
    for name, group in (("op", "replace"), ("family", "G"), ("turn", 3), ("length", 4)):
        assert summary["breakdowns"][name][str(group)]["means"]["iou"] == pytest.approx(
            frame[frame[name] == group].iou.mean()
        )
    assert summary["breakdowns"]["end_state"]["final"]["turns_delivered"] == 7
    low, high = summary["intervals"]["means"]["iou"]
    assert low < summary["means"]["iou"] < high <= 1
    assert score(tmp_path / "run", data, family="X").summary["intervals"]["means"]["iou"] is None
