from chromium import open_page
from toys import cli

LOADED = "[...document.querySelectorAll('#turn img')].every(image => image.naturalWidth > 0)"


def test_the_page_works_offline_and_keeps_text_as_text(scene, page):
    with open_page(f"{page.as_uri()}#turn=X/toy0_s0/1") as browser:
        assert browser.text_content("#turn h3") == scene.instruction
        assert browser.text_content("#leaderboard-table tbody td:nth-child(2)") == scene.name
        assert browser.locator("#turn h4").all_text_contents()[:2] == ["Ground truth", scene.name]
        assert browser.locator("script").count() == 2 and not browser.locator("[onerror]").count()
        assert browser.locator("#turn img").count() == 10
        browser.wait_for_function(f"() => {LOADED}")

        browser.keyboard.press("ArrowRight")
        browser.wait_for_selector("#turn h3:has-text('retexture')")
        assert browser.url.endswith("#turn=X/toy0_s0/2")

        browser.select_option("#method", label="quitter")
        scores = [float(text) for text in browser.locator("#turns b").all_text_contents()]
        assert scores == sorted(scores) and (scores[0], scores[-1]) == (0, 1)
        assert "Missing" in browser.text_content("#turn") or "Blocked" in browser.text_content("#turn")
        browser.select_option("#op", "remove")
        browser.fill("#search", "toy3")
        assert browser.locator("#turns a").count() == 1

        ink = "getComputedStyle(document.querySelector('#plot-if-cc text')).fill"
        light = browser.evaluate(ink)
        browser.emulate_media(color_scheme="dark")
        assert browser.evaluate(ink) != light
        browser.set_viewport_size({"width": 360, "height": 740})
        assert browser.evaluate("document.documentElement.scrollWidth") == 360
        assert [url for url in browser.requests if not url.startswith("data:")] == [page.as_uri()]


def test_all_writes_a_folder_that_can_be_moved(movable, tmp_path):
    folder = movable.result.save(tmp_path / "result")
    assert cli("report", folder, "--all", "--out", tmp_path / "report.html").exit_code == 0
    moved = (tmp_path / "report").rename(tmp_path / "a b#c")
    with open_page((moved / "index.html").as_uri()) as browser:
        browser.wait_for_function(f"() => {LOADED}")
        assert len(browser.requests) > 3 and all(url.startswith(moved.as_uri()) for url in browser.requests)
