"""Writing again loses nothing of the user's, and leaves nothing that is out of date."""

import zipfile
from pathlib import Path

import pytest
from hypothesis import given, strategies as st
from toys import block, cli, toy_chain

import edithero_data
from edithero_data import EditHeroError
from edithero_data.dataset.card import dataset_card
from edithero_data.dataset.card_notes import Card, with_edits
from edithero_data.dataset.export_record import RECORD
from edithero_data.dataset.records import Part
from edithero_data.dataset.writing import writer as writing
from edithero_data.mesh import to_glb

NOTES = "## Our notes\n\nMade for the café study.\n\n```python\nimport edithero_data\n```\n"


def write(folder, *batches, origin="built", **options):
    writer = writing.DatasetWriter(folder, origin, **options)
    for number, batch in enumerate(batches):
        writer.stage(str(number), *batch)
    return writer.commit()


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_edits_of_the_card_survive(tmp_path, newline):
    write(tmp_path, toy_chain("a", 0))
    card = tmp_path / "README.md"
    text = card.read_text("utf-8")
    assert "license: other\nlicense_name: unknown\n" in text
    text = text.replace("license: other", "license: cc0-1.0\nlanguage: [en]").replace("## Use", "Ask us.\n\n## Use")
    card.write_text(
        text.replace("# Edit chains in the EditHero format", "# Ours") + NOTES, "utf-8-sig", newline=newline
    )
    for seed in (1, 2):
        data = write(tmp_path, toy_chain(f"b{seed}", seed))
    text = card.read_text("utf-8")
    assert all(text.count(kept) == 1 for kept in (NOTES, "Ask us.\n\n## Use", "\n# ", "\n# Ours", "\n| Chains | "))
    header = Card.read(card).header
    assert (header["license"], header["language"], "license_name" in header) == ("cc0-1.0", ["en"], False)
    assert "| Chains | 3 |" in text and NOTES in dataset_card(data, "user/name") and edithero_data.verify(data).ok


def test_notes_outlive_a_starter_set_but_its_licence_does_not(tmp_path):
    write(tmp_path, toy_chain("a", 0), origin="starter")
    with (tmp_path / "README.md").open("a", encoding="utf-8") as card:
        card.write(NOTES)
    write(tmp_path, toy_chain("b", 1), origin="official")
    text = (tmp_path / "README.md").read_text("utf-8")
    assert NOTES in text and "license: other" in text and "starter" not in text and "CC0" not in text


def test_notes_on_a_card_of_the_first_release_survive(tmp_path):
    texts = []
    for notes in ("", NOTES):
        with zipfile.ZipFile(Path(__file__).parents[1] / "formats/version1.zip") as archive:
            archive.extractall(tmp_path / str(len(notes)))
        card = next((tmp_path / str(len(notes))).rglob("edithero.json")).with_name("README.md")
        card.write_text(card.read_text("utf-8") + notes, "utf-8")
        data = write(card.parent, origin=edithero_data.load(card.parent).origin, replace=True)
        texts.append(Card.read(card))
    assert texts[0].checksums().lines == texts[0].generated.lines and "edits" in data.manifest["files"]
    assert texts[1].lines == texts[0].lines + NOTES.splitlines()


@given(*[st.lists(st.sampled_from(["", "a", "b", "c"]), max_size=8)] * 2, st.lists(st.integers(0, 8), max_size=4))
def test_added_lines_are_kept_in_order_whatever_else_changes(old, new, places):
    edited = list(old)
    for number, place in enumerate(places):
        edited.insert(place, f"note {number}")
    original = Card({}, old).checksums()
    merged = with_edits(Card({}, new), Card({}, edited), original).lines
    assert [line for line in merged if "note" in line] == [line for line in edited if "note" in line]
    assert with_edits(Card({}, old), Card({}, edited), original).lines == edited
    assert with_edits(Card({}, new), Card({}, old), original).lines == new


def test_a_broken_header_stops_the_write_and_is_not_overwritten(tmp_path):
    write(tmp_path, toy_chain("a", 0))
    (tmp_path / "README.md").write_text("---\ntags: [oops\n---\nMine")
    with pytest.raises(EditHeroError, match="README.md is not valid YAML"):
        write(tmp_path, toy_chain("b", 1))
    assert len(edithero_data.load(tmp_path)) == 1 and (tmp_path / "README.md").read_text().endswith("Mine")


@pytest.mark.parametrize("replaced", [False, True])
def test_a_crash_beside_the_manifest_is_noticed_and_mended(tmp_path, monkeypatch, replaced):
    old = write(tmp_path, toy_chain("a", 0)).manifest["files"]["chains"]["test"][0]
    with (tmp_path / "README.md").open("a", encoding="utf-8") as card:
        card.write(NOTES)

    def crash(*arguments, real=writing.write_json):
        if replaced:
            real(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(writing, "write_json", crash)
        write(tmp_path, toy_chain("b", 1))
    assert old not in (tmp_path / "README.md").read_text("utf-8")
    assert "load_dataset cannot find them" in cli("verify", tmp_path).output
    data = write(tmp_path)
    text = (tmp_path / "README.md").read_text("utf-8")
    assert len(data) == 2 and edithero_data.verify(data).ok and NOTES in text and text.count("\n| Chains | ") == 1
    assert len(list(tmp_path.glob("*/*.parquet"))) == len(writing.dataset_files(data))


@pytest.mark.parametrize("others", [[], [Part.of(block(size=(1, 7, 9)), source="free")]])
def test_the_library_drops_parts_that_have_moved_to_test(tmp_path, others):
    chain, parts = toy_chain("a", 0)
    write(tmp_path / "data", (None, [*parts, *others]))
    command = ("library", "--data", tmp_path / "data", "--out", tmp_path / "parts")
    assert cli(*command).exit_code == 0
    mine = tmp_path / "parts/a" / f"{'0' * 32}.glb"
    mine.write_bytes(parts[0].glb)
    write(tmp_path / "data", (chain, parts))
    assert cli(*command).exit_code == (0 if others else 1)
    assert {path.stem for path in tmp_path.glob("parts/*/*.glb")} == {mine.stem, *(part.id for part in others)}
    assert len((tmp_path / "parts/index.jsonl").read_text().splitlines()) == len(others)


@pytest.mark.parametrize("recorded", [True, False])
def test_an_export_drops_only_its_own_outdated_files(tmp_path, recorded):
    data, out = tmp_path / "data", tmp_path / "states"
    edithero_data.export(out, data=write(data, toy_chain("a", 0), toy_chain("b", 1)))
    (out / "X/a_s0/turn09.glb").write_bytes(b"mine")
    if recorded:
        (out / "X/a_s0/turn03.glb").write_bytes(to_glb(block()))
    else:
        (out / RECORD).unlink()
    write(data, toy_chain("a", 0, ["add"]), replace=True)
    edithero_data.export(out, data=data, chains="X/b_s0" if recorded else "X/a_s0")
    assert sorted(int(path.stem[4:]) for path in out.glob("X/a_s0/*")) == ([0, 1, 3, 9] if recorded else [0, 1, 9])
    assert len(list(out.glob("X/b_s0/*"))) == 5


def test_rendering_again_drops_the_pictures_of_dropped_turns(tmp_path):
    for ops in (["add", "remove", "add"], ["add"]):
        data = write(tmp_path / "data", toy_chain("a", 0, ops), replace=True)
        assert cli("render", "X/a_s0", "--data", data.folder, "--size", 8, "--out", tmp_path / "out").exit_code == 0
        (tmp_path / "out/turn02/mine.png").touch()
    assert [path.name for path in tmp_path.glob("out/turn0[23]/*")] == ["mine.png"]
