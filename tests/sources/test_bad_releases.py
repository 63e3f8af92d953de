import io
import json
import os
import struct
import tarfile

import PIL.Image
import pytest
from click.testing import CliRunner
from hypothesis import given, strategies as st
from sources.synthetic import CHAINS, contents, edit_json, pack, png

from edithero_data import EditHeroError, load
from edithero_data.cli import main
from edithero_data.scoring.api import score_baseline
from edithero_data.sources.official import headers, import_release
from edithero_data.sources.official.archives import Archive, DamagedArchive
from edithero_data.sources.official.stores import FolderStore

BAD = CHAINS[2]


def entry(**changes):
    return lambda data: edit_json(data / "chains.json", lambda index: index[2].update(changes))


def cut(path, size=100):
    return lambda data: os.truncate(data / path, size)


def cut_tar(kind, member):
    def spoil(data):
        pack(data.parent)
        with tarfile.open(data / kind / "X.tar") as tar:
            offset = tar.getmember(f"data/{kind}/{BAD}/{member}").offset_data
        os.truncate(data / kind / "X.tar", offset + 50)

    return spoil


def link_texture(data):
    path = data / "states" / BAD / "turn01.glb"
    glb = path.read_bytes()
    end = 20 + int.from_bytes(glb[12:16], "little")
    spec = json.loads(glb[20:end])
    spec["images"][0] = {"uri": "wood.png"}
    text = json.dumps(spec).encode()
    path.write_bytes(
        glb[:8] + struct.pack("<II4s", 20 + len(text) + len(glb[end:]), len(text), b"JSON") + text + glb[end:]
    )


FAULTS = {
    "turn02.glb is missing": lambda data: (data / "states" / BAD / "turn02.glb").unlink(),
    "turn03.glb: truncated": cut(f"states/{BAD}/turn03.glb"),
    "there is a turn05.glb": lambda data: (data / "states" / BAD / "turn05.glb").write_bytes(b"x"),
    "wood.png is missing": link_texture,
    "turn counts disagree: n_turns 5": entry(n_turns=5),
    "do not have the expected form": entry(instructions=4),
    "turn 1 has no instruction": entry(instructions=[""] * 4),
    "no complete camera": lambda data: edit_json(data / "cameras.json", lambda cameras: cameras.pop(BAD)),
    "lists it twice": lambda data: edit_json(data / "chains.json", lambda index: index.append(index[2])),
    "data/states/X.tar is truncated": cut_tar("states", "turn00.glb"),
}


def recipe(change, name="place_report"):
    return lambda data: edit_json(data / "recipes" / BAD / f"{name}.json", change)


def masks(change):
    return lambda data: edit_json(data / "part_masks" / BAD / "masks.json", lambda masks: change(masks["turns"]))


def unknown_words_and_no_recipe(data):
    entry(operations=["attach", "finish", "swap", "drop"])(data)
    (data / "recipes" / BAD / "place_report.json").unlink()


# By the warning that each must give, if any.
OPTIONAL_FAULTS = {
    "": entry(operations=["Add", "material", "swap", "remove"]),  # the recipe knows what a swap is
    "unknown operation 'finish'; its states show 'retexture'": unknown_words_and_no_recipe,
    "unknown operation 'melt'": recipe(lambda records: records.append({"op": "melt", "turn": 2, "slot": "body"})),
    "place_report.json has 9 turns": recipe(lambda records: records[3].update(turn=9)),
    "its recipe does not have the expected form": recipe(lambda records: records[0].update(transform=[1, 2])),
    "checks.json is not valid JSON": cut(f"recipes/{BAD}/checks.json"),
    "checks.json does not have the expected form": recipe(lambda checks: checks.update(turn01=3), "checks"),
    "data/recipes/X.tar is truncated": cut_tar("recipes", "checks.json"),
    "1 Chinese instructions for 4 turns": entry(instructions_zh=["旗"]),
    "masks.json has 3 turns": masks(list.pop),
    "names 'slot_ghost' in turn 1": masks(lambda turns: turns[0]["nodes"].append("slot_ghost")),
    "data/part_masks/X.tar is truncated": cut_tar("part_masks", "masks.json"),
    "turn01/view0_cond.png is not a whole PNG": cut(f"renders/{BAD}/turn01/view0_cond.png"),
    "edit_view0_cond.png is not a whole PNG": cut(f"part_masks/{BAD}/turn01/edit_view0_cond.png", 40),
    "data/renders/X.tar is truncated": cut_tar("renders", "turn04/view3_heldout.png"),
    "Its captions were left out": cut("captions/captions_qwen3.json"),
    "ATTRIBUTION.csv is not UTF-8": lambda data: (data.parent / "ATTRIBUTION.csv").write_bytes(b"\xff\xfe"),
    "left out data/parts/hy3d/maker/0.glb": cut("parts/hy3d/maker/0.glb"),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_bad_chain_is_named_and_the_rest_are_imported(release, tmp_path, cause):
    FAULTS[cause](release / "data")
    result = CliRunner().invoke(main, ["import", str(release), "--out", str(tmp_path / "out")])
    (line,) = [line for line in result.output.splitlines() if line.startswith("Not imported")]
    assert result.exit_code == 1 and BAD in line and cause in line
    assert load(tmp_path / "out").ids() == list(CHAINS[:2])


@pytest.mark.parametrize("warning", OPTIONAL_FAULTS)
def test_optional_data_never_costs_or_changes_a_chain(release, imported, tmp_path, warning):
    OPTIONAL_FAULTS[warning](release / "data")
    summary = import_release(release, tmp_path / "out", chains=BAD)
    assert summary.ok and summary.dataset[BAD].hash == imported.dataset[BAD].hash
    assert warning in "\n".join(summary.warnings) and bool(warning) == bool(summary.warnings)


@pytest.mark.slow
def test_a_texture_above_8192_squared_is_kept_whole_and_can_be_scored(release, tmp_path):
    link_texture(release / "data")
    PIL.Image.new("L", (8200, 8200), 90).save(texture := release / "data/states" / BAD / "wood.png")
    summary = import_release(release, tmp_path / "out", chains=BAD)
    assert summary.ok and not summary.texture_mismatches
    assert texture.read_bytes() in summary.dataset[BAD].state(1).to_glb()
    assert score_baseline("oracle", data=summary.dataset).summary["means"]["psnr"] == 60


def test_a_texture_beside_its_state_is_embedded(release, tmp_path):
    link_texture(release / "data")
    (release / "data/states" / BAD / "wood.png").write_bytes(png(5))
    assert png(5) in import_release(pack(release), tmp_path / "out", chains=BAD).dataset[BAD].state(1).to_glb()


def test_a_held_out_view_never_stands_in_for_a_missing_one(release, tmp_path):
    (release / "data/renders" / BAD / "turn01/view0_cond.png").unlink()
    summary = import_release(release, tmp_path / "out", chains=BAD)
    assert summary.dataset.renders(BAD, 1, "official-cycles") == [] and "view0_cond.png" in summary.warnings[0]
    assert "0 of these chains have the release's pictures of every turn" in str(summary)


def test_names_in_the_release_never_become_paths(release, tmp_path):
    ids = ["../escaped", "X/../../escaped", str(tmp_path / "escaped"), "X/..\\escaped"]
    edit_json(release / "data/chains.json", lambda index: index.extend(index[0] | {"chain": id} for id in ids))
    with tarfile.open(pack(release) / "data/states/A.tar", "a") as tar:
        for name in ids:
            tar.addfile(tarfile.TarInfo(f"{name}/turn00.glb"))
    before = contents(tmp_path)
    summary = import_release(release, tmp_path / "out")
    assert summary.failures.keys() == set(ids) and summary.chains == list(CHAINS)
    assert {name: data for name, data in contents(tmp_path).items() if not name.startswith("out/")} == before


def test_folders_that_are_not_a_release_or_not_ours_are_refused(original, imported, tmp_path):
    with pytest.raises(EditHeroError, match="no data/chains.json. Name the folder above"):
        import_release(original / "data", tmp_path / "out")
    with pytest.raises(EditHeroError, match="edithero dataset already"):
        import_release(imported.dataset.folder, tmp_path / "out")
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(EditHeroError, match="not a dataset folder"):
        import_release(original, tmp_path)


def test_an_lfs_pointer_is_named(release, tmp_path):
    (pack(release) / "data/states/A.tar").write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(EditHeroError, match="None of the 1 selected(.|\n)*A.tar is a Git LFS pointer"):
        import_release(release, tmp_path / "out", family="A")


class FarStore(FolderStore):
    """A folder whose tars are searched as if each read were a request."""

    def is_local(self, path):
        return False


@given(
    st.dictionaries(st.tuples(st.sampled_from("abcde"), st.text("xé", min_size=1, max_size=120)), st.integers(0, 9000)),
    st.sampled_from([tarfile.GNU_FORMAT, tarfile.PAX_FORMAT]),
    st.just("abcdef") | st.permutations("abcdef"),
    st.none() | st.floats(0, 1),
    st.sampled_from([(FolderStore, True), (FarStore, False), (FarStore, True), (FarStore, True)]),
)
def test_a_tar_gives_a_whole_folder_or_an_error(tmp_path_factory, sizes, format, order, share, reading):
    folder, (kind, adjacent) = tmp_path_factory.mktemp("tar"), reading
    files = {
        key: (repr(key).encode() * sizes[key])[: sizes[key]] for key in sorted(sizes, key=lambda k: order.index(k[0]))
    }
    with tarfile.open(folder / "t.tar", "w", format=format) as tar:
        for key, data in files.items():
            info = tarfile.TarInfo("./" + "/".join(key))
            info.size = len(data)
            tar.addfile(info, io.BytesIO(data))
        end = tar.offset
    if share is not None:
        os.truncate(folder / "t.tar", int(share * end))
    store = kind(folder)
    with pytest.MonkeyPatch.context() as patch:  # so that even these few members are bisected, and walked in lanes
        patch.setattr(headers, "_TINY", 0)
        patch.setattr(headers, "_SHORT_WALK", 1)
        archive = Archive(store, "t.tar", store.stat("t.tar"))
        for wanted in "dafbec":
            try:
                found = archive.take(f"{wanted}/", bool, adjacent)
            except DamagedArchive:
                assert share is not None
            else:
                assert found == {name: data for (parent, name), data in files.items() if parent == wanted}
