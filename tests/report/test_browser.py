import re

import numpy as np
import pytest
from chromium import open_page
from firefox import open_firefox
from toys import cli, oracle, submit

from edithero_data import report, score
from edithero_data.mesh import Mesh
from edithero_data.mesh.model import similarity
from edithero_data.report.explorer import data as explorer
from edithero_data.scoring.keys import LPIPS_KEYS

LOADED = "[...document.querySelectorAll('#cards img')].every(image => image.naturalWidth > 0)"
IN_3D = "document.querySelector('#stage[data-state=\"3d\"]')"
PANES = "[...document.querySelectorAll('#stage canvas')].map(canvas => canvas.toDataURL())"
LONG = "an_organisation/a_very_long_model_name_{}_with_a_long_shared_ending_v2"


def pixels(browser, pane):
    """(N, 4) RGBA of one of the stage's panes."""
    script = """pane => {
      const canvas = document.querySelectorAll('#stage canvas')[pane];
      const copy = new OffscreenCanvas(64, 64).getContext('2d');
      copy.drawImage(canvas, 0, 0, 64, 64);
      return [...copy.getImageData(0, 0, 64, 64).data];
    }"""
    return np.reshape(browser.evaluate(script, pane), (-1, 4))


def is_in_view(browser, selector):
    box = browser.locator(selector).bounding_box()
    return box["y"] >= 0 and box["y"] + box["height"] <= browser.viewport_size["height"]


@pytest.mark.slow
def test_the_page_works_offline_and_keeps_text_as_text(scene, page):
    with open_page(f"{page.as_uri()}#turn=X/toy0_s0/1") as browser:
        assert browser.text_content("#instruction") == scene.instruction
        assert browser.text_content("#leaderboard-table td.name > span") == scene.name
        assert browser.locator("#cards h4").first.text_content() == scene.name
        assert browser.locator("script").count() == 5 and not browser.locator("[onerror]").count()
        assert browser.locator("#cards img").count() == 12
        browser.wait_for_function(f"() => {LOADED} && {IN_3D}")
        assert "incomplete: 50%" in browser.text_content("#leaderboard-table tr:has-text('quitter') .warning")
        assert all(word in browser.text_content("#terms") for word in ("no-op changes nothing", "oracle returns"))

        browser.select_option("#method", label="quitter")
        scores = [float(text) for text in browser.locator("#turns b").all_text_contents()]
        assert scores == sorted(scores) and (scores[0], scores[-1]) == (0, 1)
        assert "not delivered" in browser.text_content("#outcome")

        ink = "getComputedStyle(document.querySelector('#plot-if-cc text')).fill"
        light = browser.evaluate(ink)
        browser.emulate_media(color_scheme="dark")
        assert browser.evaluate(ink) != light
        assert [url for url in browser.requests if not url.startswith(("data:", "blob:"))] == [page.as_uri()]


@pytest.mark.slow
def test_the_panes_turn_together_and_show_the_changes(page):
    with open_page(f"{page.as_uri()}#turn=X/toy0_s0/1&method=sloppy") as browser:
        browser.wait_for_function(f"() => {IN_3D}")
        own_input, output, target, changes = (pixels(browser, pane) for pane in range(4))
        assert 0.05 < np.mean(own_input[:, 3] > 128) < np.mean(output[:, 3] > 128)  # a tower was added
        assert np.abs(output - target).mean() < 2 and np.mean(changes[:, 2] - changes[:, 0] > 80) > 0.005  # blue: done

        before, box = browser.evaluate(PANES), browser.locator("#stage").bounding_box()
        browser.mouse.move(box["x"] + 50, box["y"] + 50)
        browser.mouse.down()
        browser.mouse.move(box["x"] + 200, box["y"] + 70)
        browser.mouse.up()
        browser.wait_for_function(f"before => {PANES}.every((pane, i) => pane !== before[i])", arg=before)
        turned = pixels(browser, 1)
        assert np.abs(turned - pixels(browser, 2)).mean() < 2 < np.abs(turned - output).mean()
        browser.click("text=View 0")
        browser.wait_for_function(f"before => {PANES}.every((pane, i) => pane === before[i])", arg=before)
        browser.click("#on-edit")
        browser.wait_for_function(f"before => {PANES}[1] !== before[1]", arg=before)
        assert np.mean(pixels(browser, 1)[:, 3] > 128) > 1.5 * np.mean(output[:, 3] > 128)


@pytest.mark.slow
def test_the_address_the_controls_and_the_list_agree(page):
    with open_page(page.as_uri(), viewport={"width": 1280, "height": 720}) as browser:

        def state():
            controls = [browser.input_value(f"#{name}") for name in ("method", "op", "search")]
            return controls, browser.text_content("#count"), browser.text_content("#where")

        browser.select_option("#method", "sloppy (reset)")  # the last card
        assert is_in_view(browser, "#chosen") and browser.text_content("#tabs [aria-current]") == "sloppy (reset)"
        earlier = state()
        browser.select_option("#op", "remove")
        assert state()[1] == "8 of 32 turns"
        browser.go_back()
        browser.wait_for_function("() => document.getElementById('op').value === ''")
        assert state() == earlier

        bare = browser.locator("#turns a:has-text('no pictures') > span").first.text_content().split()[0]
        browser.fill("#search", bare)
        assert state()[1] == "4 of 32 turns"
        browser.fill("#search", "toy0_s0/1")
        browser.focus("#method")
        browser.evaluate("scrollBy(0, 150)")
        scrolled = browser.evaluate("scrollY")
        browser.keyboard.press("ArrowRight")
        assert "turn 2 of 4" in state()[2] and state()[0][0] == "sloppy (reset)"
        browser.dispatch_event("#steps a:text-is('3')", "click")
        assert "turn 3 of 4" in state()[2] and browser.evaluate("scrollY") == scrolled

        shared, shown = browser.evaluate("document.getElementById('permalink').href"), state()
        browser.goto("about:blank")
        browser.goto(shared)
        assert state() == shown and is_in_view(browser, "#chosen")


@pytest.mark.slow
def test_long_names_and_lpips_on_a_phone(scene, tmp_path, monkeypatch):
    monkeypatch.setattr(explorer, "PICTURES", 0)
    base = scene.results["sloppy"]
    header = {"settings": base.summary["settings"] | {"metrics": "lpips"}, "models": {"lpips": "alex"}}
    lpips = [dict.fromkeys(LPIPS_KEYS, np.linspace(0.1, top, 32)) for top in (0.2, 0.4)]
    results = [scene.altered(base, own, method=LONG.format(name), **header) for name, own in zip(("lr3", "lr5"), lpips)]
    page = report.write_report(results, tmp_path / "r.html", baselines=False, workers=1)
    with open_page(page.as_uri(), viewport={"width": 360, "height": 740}) as browser:
        assert "LPIPS" in browser.text_content("#plot-views") and "0.250" in browser.text_content("#views-table")
        assert "lpips_edit" in browser.text_content("#scores")
        assert browser.evaluate("document.documentElement.scrollWidth") == 360
        score_box, table_box = (
            browser.locator(f"#leaderboard-table {part}").first.bounding_box() for part in ("td.name + td", ".scroll")
        )
        assert score_box["x"] + score_box["width"] <= table_box["x"] + table_box["width"]  # seen without scrolling
        texts = browser.evaluate("""[...document.querySelectorAll('.plots text')].map(text => {
          const plot = text.ownerSVGElement.getBoundingClientRect(), box = text.getBoundingClientRect();
          const scale = plot.width / text.ownerSVGElement.viewBox.baseVal.width;
          const inside = plot.left <= box.left + 1 && box.right <= plot.right + 1;
          return [text.textContent, scale * parseFloat(getComputedStyle(text).fontSize), inside];
        })""")
        assert all(size >= 11 and inside for _, size, inside in texts)
        assert len({text for text, _, _ in texts if "lr3" in text or "lr5" in text}) == 2
        # Each piece of a name, between two places where it may wrap, is on one line.
        broken = browser.evaluate("""[...document.querySelectorAll('td.name > span, #tabs a, .legend span')]
          .flatMap(name => [...name.childNodes]).filter(node => node.nodeType === 3 && !node.data.includes(' '))
          .filter(node => { const range = new Range(); range.selectNode(node); return range.getClientRects()[1]; })
          .map(node => node.data)""")
        assert broken == []


@pytest.mark.slow
def test_the_panes_show_a_misplaced_part_and_the_methods_own_input(scene, tmp_path):
    chain = scene.data["X/toy0_s0"]
    nearer = similarity(1, 0.9 * np.array(chain.camera.cameras()[0].back))

    def method(chain, turn):
        """Its new tower is at the wrong depth, which view 0 hardly shows, and it then does nothing."""
        return Mesh(tuple(n.transformed(nearer) if n.name == "tower2" else n for n in oracle(chain, 1).nodes))

    result = score(submit([chain], tmp_path / "deep", method), data=scene.data, chains=chain.id, workers=1)
    page = report.write_report(result, tmp_path / "r.html", baselines=False, workers=1)
    with open_page(f"{page.as_uri()}#turn=X/toy0_s0/1") as browser:
        browser.wait_for_function(f"() => {IN_3D}")
        assert "right part, misplaced" in browser.text_content("#outcome")
        red, green, blue, _ = pixels(browser, 3).T
        purple, done = (red - green > 50) & (blue - green > 40), blue - red > 80
        assert purple.sum() > 10 + 5 * done.sum()
        assert len(set(browser.locator("#cards figcaption:has-text('Changes')").all_text_contents())) == 2

        first_output, first_target = pixels(browser, 1), pixels(browser, 2)
        browser.keyboard.press("ArrowRight")
        browser.wait_for_function(f"() => {IN_3D} && document.getElementById('where').textContent.includes('turn 2')")
        assert (pixels(browser, 0) == first_output).all() and (first_output != first_target).any()


@pytest.mark.slow
def test_one_full_result_leads_two_small_ones_and_is_judged_against_the_no_op(scene, tmp_path, monkeypatch):
    monkeypatch.setattr(explorer, "PICTURES", 0)
    small = [score(scene.root / name, data=scene.data, family="X", workers=1) for name in ("sloppy", "quitter")]
    two_slips = np.where(np.isin(np.arange(32), (3, 7)), 0.0, 1.0)
    full = scene.altered(scene.results["good"], {"strict_overall": two_slips}, method="full")
    page = report.write_report([*small, full], tmp_path / "r.html", baselines=False, workers=1)
    with open_page(page.as_uri()) as browser:
        assert browser.locator("#tabs a").all_text_contents() == ["full"]
        assert "full is better than no-op" in browser.text_content("#leaderboard-verdict")
        assert "sloppy was scored on 4 chains and full on 8 chains" in browser.text_content("header")
        assert browser.locator("#leaderboard-subset-table td.name > :first-child").all_text_contents()[:2] == [
            "sloppy",
            "quitter",
        ]
        low, high = re.search(
            r"\[(.*), (.*)\]", browser.locator("#leaderboard-table td.name + td").first.text_content()
        ).groups()
        assert 0.6 < float(low) < 30 / 32 < float(high) < 1


@pytest.fixture
def folder(movable, tmp_path):
    result = movable.result.save(tmp_path / "result")
    assert cli("report", result, "--all", "--no-baselines", "--out", tmp_path / "report.html").exit_code == 0
    return (tmp_path / "report").rename(tmp_path / "a b#c")


@pytest.mark.slow
def test_all_writes_a_folder_that_can_be_moved(folder):
    with open_page((folder / "index.html").as_uri()) as browser:
        browser.wait_for_function(f"() => {LOADED} && {IN_3D}")
        assert "defined on 1 host" in browser.text_content("#leaderboard-verdict")
        asked = [url for url in browser.requests if not url.startswith(("data:", "blob:"))]
        assert len(asked) > 3 and all(url.startswith(folder.as_uri()) for url in asked)


@pytest.mark.slow
def test_both_kinds_of_report_load_in_firefox(page, folder):
    drawn, listed = f"new Set({PANES}).size >= 3", "document.querySelector('#turns a')"
    with open_firefox() as firefox:
        for path in (page, folder / "index.html"):
            firefox.open(f"{path.as_uri()}#turn=X/toy0_s0/1", until=f"{IN_3D} && {LOADED} && {drawn} && {listed}")
