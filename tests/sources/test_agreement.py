"""The import compares its own silhouettes and masks with pictures that other code drew."""

import shutil

import pytest
from click.testing import CliRunner
from sources.synthetic import CHAINS, draw_pictures, edit_json, write_release

from edithero_data import load
from edithero_data.cli import main
from edithero_data.sources.official import import_release

ID = CHAINS[0]


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    return draw_pictures(write_release(tmp_path_factory.mktemp("drawn"), [ID]))


@pytest.fixture
def release(drawn, tmp_path):
    return shutil.copytree(drawn, tmp_path / "release")


def test_the_right_convention_agrees_though_one_picture_is_another(release, tmp_path):
    renders = release / "data/renders" / ID
    shutil.copy(renders / "turn01/view1_heldout.png", renders / "turn00/view0_cond.png")
    summary = import_release(release, tmp_path / "out")
    found = summary.agreement[ID]
    assert summary.ok and not summary.warnings and "20 released pictures; they agree" in str(summary)
    assert found.silhouette_iou / found.pictures > 0.93
    assert found.mask_iou[0] / found.masks > 0.85 and found.mask_iou[0] > found.mask_iou[1] > found.mask_iou[2]


@pytest.mark.parametrize(
    ("convention", "diagnosis"),
    [
        ({"y_up": True}, "if frame_center is Y-up"),
        ({"clockwise": True}, "if the views follow each other clockwise"),
        ({"lens": 47}, "if the lens were 0.9"),
        ({"y_up": True, "lens": 70}, "no other reading"),
    ],
)
def test_another_convention_fails_loudly_every_time(release, tmp_path, convention, diagnosis):
    draw_pictures(release, **convention)
    for _ in range(2):
        result = CliRunner().invoke(main, ["import", str(release), "--out", str(tmp_path / "out")])
        assert result.exit_code == 1 and "THEY DISAGREE in 1 chains" in result.output and diagnosis in result.output
    assert not load(tmp_path / "out").renderers(ID)  # they would be given to methods with the wrong camera


def test_mask_pictures_of_other_parts_are_named(release, tmp_path):
    edit_json(
        release / "data/part_masks" / ID / "masks.json", lambda masks: masks["turns"][1].update(nodes=["slot_wheel"])
    )
    (warning,) = import_release(release, tmp_path / "out").warnings
    assert "mask pictures of turn 2 show other parts" in warning


def test_pictures_without_a_silhouette_are_not_called_checked(imported):
    assert "Cameras: NOT CHECKED" in str(imported)
