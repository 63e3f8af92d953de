import pytest
from chromium import open_page
from toys import oracle, submit

from edithero_data import EditHeroError, push_report, score, write_report

pytestmark = pytest.mark.slow
CHAIN = "X/toy0_s0"


@pytest.fixture(scope="module")
def result(toys, tmp_path_factory):
    files = submit([toys[CHAIN]], tmp_path_factory.mktemp("run"), oracle)
    return score(files, data=toys, chains=CHAIN, metrics="geometry", workers=1)


@pytest.mark.parametrize("all_turns", [False, True])
def test_a_report_becomes_a_space_that_works(hub, result, tmp_path, all_turns):
    page = write_report(result, tmp_path / "r.html", all_turns=all_turns, baselines=False)
    (page.parent / "notes.txt").write_text("not for the Hub")
    assert "spaces/me/board (public)" in hub.edithero(
        "push", page.parent if all_turns else page, "me/board", "--public"
    )
    space = hub.repositories["spaces/me/board"]
    assert not space.private and b"sdk: static" in space.files["README.md"] and "notes.txt" not in space.files
    assert not any(bytes(tmp_path.parent) in data for data in space.files.values())

    for name, data in space.files.items():
        (tmp_path / "space" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "space" / name).write_bytes(data.replace(b"https: 'self'", b"file: 'self'"))
    with open_page((tmp_path / "space/index.html").as_uri()) as browser:
        browser.wait_for_selector("#stage[data-state='3d']")


def test_only_a_report_is_pushed_and_only_to_its_own_space(hub, result, tmp_path):
    (tmp_path / "mine.html").write_text("<p>Private notes</p>")
    with pytest.raises(EditHeroError, match="was not written by"):
        push_report(tmp_path / "mine.html", "me/board")
    page = write_report(result, tmp_path / "r.html", baselines=False)
    hub.add("me/home", {"index.html": b"my home page"}, private=True)
    hub.repositories["spaces/me/home"] = hub.repositories.pop("datasets/me/home")
    assert "which edithero did not push" in hub.edithero("push", page, "me/home", status=1)
