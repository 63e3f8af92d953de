"""What an import calls its data, and what it does to a folder that is in use."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from sources.synthetic import CHAINS, contents, edit_json
from toys import toy_chain

from edithero_data import EditHeroError, load
from edithero_data.core.files import write_json
from edithero_data.dataset.writing.writer import DatasetWriter
from edithero_data.sources.official import import_release, release as layout


@pytest.fixture
def authors(monkeypatch):
    """Makes the invented release pass for the authors'."""
    for name, value in {"CHAINS": 3, "TURNS": 12, "SAMPLE_CHAIN": CHAINS[0]}.items():
        monkeypatch.setattr(layout, name, value)


def test_other_data_in_the_layout_is_not_called_official(imported):
    assert imported.dataset.origin == "imported" and "not the authors' release" in str(imported)
    assert "not the EditHero paper's data" in (imported.dataset.folder / "README.md").read_text("utf-8")


def test_the_authors_index_is_official_and_takes_no_other_chains(release, tmp_path, authors):
    assert import_release(release, tmp_path / "out", chains=CHAINS[0]).dataset.origin == "official"
    edit_json(release / "data/chains.json", lambda index: index.pop(0))
    with pytest.raises(EditHeroError, match="never mixed"):
        import_release(release, tmp_path / "out")


def test_what_the_first_release_mislabelled_is_extended_and_relabelled(original, tmp_path):
    import_release(original, tmp_path, chains=CHAINS[0])
    edit_json(tmp_path / "edithero.json", lambda old: old.update(origin="official", written_by="edithero 0.1.0"))
    summary = import_release(original, tmp_path, chains=CHAINS[:2])
    assert summary.dataset.origin == "imported" and summary.unchanged == [CHAINS[0]]


def test_a_starter_set_is_replaced_only_if_nobody_has_reviewed_it(original, tmp_path):
    writer = DatasetWriter(tmp_path, "starter")
    writer.stage("a", *toy_chain("a", 1))
    writer.commit()
    history = tmp_path / ".review/chains/a.json"
    verdicts = [{"status": "flagged", "note": "floats", "problems": []}]
    write_json(
        history, {"chain": "X/a_s0", "entries": [{"action": "flag", "turn": 1, "version": "v", "verdicts": verdicts}]}
    )
    before = contents(tmp_path)
    with pytest.raises(EditHeroError, match="you have reviewed"):
        import_release(original, tmp_path, chains=CHAINS[0])
    assert contents(tmp_path) == before and json.loads(before["edithero.json"])["origin"] == "starter"
    history.unlink()
    assert import_release(original, tmp_path, chains=CHAINS[0]).dataset.ids() == [CHAINS[0]]


def test_two_identical_imports_at_once_both_succeed(original, imported, tmp_path):
    with ThreadPoolExecutor(2) as pool:
        summaries = list(pool.map(lambda _: import_release(original, tmp_path / "out"), range(2)))
    assert all(summary.ok for summary in summaries) and sorted(len(s.unchanged) for s in summaries) == [0, 3]
    assert contents(tmp_path / "out") == contents(imported.dataset.folder) and len(load(tmp_path / "out")) == 3
