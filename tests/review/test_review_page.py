import http.client
import json
import re
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import pytest
from chromium import open_page

from edithero_data.core.errors import EditHeroError
from edithero_data.dataset.reader import load
from edithero_data.dataset.verify import verify
from edithero_data.dataset.writing.writer import DatasetWriter
from edithero_data.engine.review import Review, ReviewServer
from edithero_data.engine.review.page_data import describe, overview, revision

ADDS, COATS, MIXED = "A/wagon_s0", "M/wagon_s0", "G/wagon_s0"


@contextmanager
def running(folder):
    """The command as a user starts it. It ends by being killed, with no chance to save."""
    command = [sys.executable, "-m", "edithero_data", "review", str(folder), "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"http://\S+", process.stdout.readline())[0]
        finally:
            process.kill()


@pytest.fixture
def server(folder):
    with Review(folder) as session, ReviewServer(session) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def ask(server, path, body=None, word=None, **headers):
    connection = http.client.HTTPConnection(*server.server_address)
    headers = {"Content-Type": "application/json"} | {name.replace("_", "-"): v for name, v in headers.items()}
    connection.request(
        "GET" if body is None else "POST",
        f"/{server.word if word is None else word}{path}",
        body and json.dumps(body),
        headers,
    )
    return connection.getresponse().status


def acceptance(server):
    return {"chain": ADDS, "revision": revision(server.session, ADDS), "action": "accept", "arguments": {"turn": 1}}


def settle(page):
    """Wait until all is saved and every picture has come."""
    page.wait_for_selector("body[aria-busy=false]", timeout=120_000)
    drawn = "[...document.images].every((image) => image.complete && image.naturalWidth)"
    deadline = time.monotonic() + 120
    while not page.evaluate(drawn):  # the page's security policy forbids wait_for_function
        assert time.monotonic() < deadline
        page.wait_for_timeout(20)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        settle(page)
        assert page.text_content("#error") == ""


@pytest.mark.slow
def test_a_repair_and_a_restart_in_a_browser(folder):
    built = load(folder)[ADDS]
    wording = "<img src=x onerror=alert(1)> & add this."
    with running(folder) as url, open_page(url) as page:
        settle(page)
        assert page.input_value("#instruction") == built.turns[0].instruction
        assert page.locator("#views img").count() == 8

        after = page.locator("#orbit img[data-side=after]")
        first = after.screenshot()
        after.drag_to(page.locator("#orbit img[data-side=before]"))
        settle(page)
        assert after.screenshot() != first

        press(page, "0", "h", "a", "]")  # accept turn 1, and turn the part of turn 2
        assert page.text_content("#undone") == "Undo rotate turn 2"
        press(page, "e")
        page.fill("#instruction", wording)
        press(page, "Enter", "a", "f")
        page.fill("#note", "hard to see")
        press(page, "Enter")
        assert all(request.startswith(url) for request in page.requests)

    repaired = load(folder)[ADDS]
    assert repaired.state_hashes[2] != built.state_hashes[2]
    assert (repaired.turns[1].instruction, repaired.reviewed) == (wording, False)

    with running(folder) as url, open_page(url) as page:
        settle(page)
        assert page.locator("#turns button").all_inner_texts() == ["1 ✓", "2 ✓", "3 ⚑"]
        assert page.input_value("#note") == "hard to see"
        press(page, "a")
        assert page.text_content("#standing") == "reviewed"
        assert load(folder)[ADDS].reviewed

        press(page, "o", "o", "o")  # lift it off the wagon
        assert page.is_visible("#problems")

        page.click("#slotting summary")
        page.check("#slots input[value=wheel_front_left]")
        page.check("#slots input[value=wheel_front_right]")
        page.fill("#noun", "wheels")
        press(page, "Enter", "5")
        assert page.locator("#slots input[value=wheels]").count() == 1

        while page.is_enabled("#undo"):
            press(page, "z")
    assert load(folder)[ADDS].hash == built.hash
    assert verify(folder).ok


def visit(server, chain, turn=1):
    return open_page(f"{server.url}#chain={chain}&turn={turn}", viewport={"width": 1280, "height": 800})


def turns(server, chain, field):
    return [turn[field] for turn in describe(server.session, chain)["turns"]]


@pytest.mark.slow
def test_typing_is_never_a_shortcut_and_text_is_never_lost(server):
    wording = "Put a crate at the back, " + "well away from the seat and the wheels, " * 8 + "please."
    with visit(server, ADDS) as page:
        settle(page)
        page.keyboard.type("fa box, just too low; fix it")  # flag, and then the note without a pause
        assert page.text_content("#saved") != "Saved"
        page.click("#next")
        settle(page)
        assert turns(server, ADDS, "note") == ["a box, just too low; fix it", "", ""]

        page.keyboard.type("the box is awful")  # with no field in focus
        settle(page)
        assert "typing" in page.text_content("#notice")
        assert page.text_content("#undone") == "Undo note on turn 1"

        page.fill("#instruction", wording)
        assert page.evaluate(
            "instruction.scrollHeight <= instruction.clientHeight + 1 && instruction.clientHeight > 60"
        )
        page.click("#accept")
        settle(page)
        assert page.text_content("#saved") == "Saved"
        assert turns(server, ADDS, "status") == ["flagged", "accepted", "open"]
        assert load(server.session.folder)[ADDS].turns[1].instruction == wording

        page.click("#slotting summary")
        page.check("#slots input[value=seat]")
        page.keyboard.type("box seat\n")
        settle(page)
        assert "box_seat" in page.text_content("#slots") and len(server.session.chain(ADDS)) == 3


@pytest.mark.slow
def test_keys_pressed_during_a_repair_are_carried_out_in_order(server):
    with visit(server, ADDS) as page:
        settle(page)
        with server.session.lock:  # as if the first repair were slow
            page.keyboard.type("]]]za")
            page.wait_for_timeout(450)
            page.keyboard.type("xa")
            assert page.text_content("#saved") != "Saved"
        settle(page)
        actions = [checkpoint.action for checkpoint in server.session.store.past(ADDS)[1:]]
        assert actions == ["rotate turn 1", "rotate turn 1", "accept turn 1", "drop turn 2", "accept turn 2"]


@pytest.mark.slow
@pytest.mark.parametrize("finish_early", [False, True])
def test_text_typed_before_a_turn_has_come_goes_to_that_turn(server, finish_early):
    expected = turns(server, MIXED, "instruction")[0] + " Gently."
    with visit(server, ADDS, 3) as page:
        settle(page)
        with server.session.lock:
            page.keyboard.press("ArrowDown")
            page.keyboard.type("e Gent" + ("ly.\n" if finish_early else ""))
        settle(page)
        if not finish_early:
            page.keyboard.type("ly.\n")
            settle(page)
        assert turns(server, MIXED, "instruction")[0] == page.input_value("#instruction") == expected
        assert len(server.session.store.past(ADDS)) == 1


@pytest.mark.slow
def test_text_that_could_not_be_saved_stays_and_is_not_accepted_over(server, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device", "shard")

    with visit(server, COATS) as page:
        settle(page)
        with monkeypatch.context() as patch:
            patch.setattr(DatasetWriter, "commit", full)
            page.fill("#instruction", "Paint it.")
            page.click("#accept")
            settle(page)
        assert "No space left" in page.text_content("#error") and "not saved" in page.text_content("#saved")
        assert (page.input_value("#instruction"), turns(server, COATS, "status")[0]) == ("Paint it.", "open")
        page.errors.clear()  # the browser logs the failed request
        press(page, "a")
        assert (turns(server, COATS, "instruction")[0], turns(server, COATS, "status")[0]) == ("Paint it.", "accepted")


@pytest.mark.slow
def test_an_outdated_tab_shows_its_own_pictures_and_cannot_judge(server):
    with visit(server, ADDS, 2) as page:
        settle(page)
        after = page.locator("#orbit img[data-side=after]")
        second = after.screenshot()
        press(page, "ArrowLeft")
        server.session.drop(ADDS, 1)
        press(page, "ArrowRight")
        assert after.screenshot() == second
        page.keyboard.press("a")
        settle(page)
        assert "changed elsewhere" in page.text_content("#error") and turns(server, ADDS, "status") == ["open"] * 2
        page.errors.clear()


@pytest.mark.slow
def test_flags_and_notes_are_listed_filtered_and_jumped_to(server):
    server.session.flag(MIXED, 3, "<b>floats</b>")
    server.session.note(COATS, 2, "check the grain")
    with visit(server, ADDS) as page:
        settle(page)
        assert page.locator("#chains .mark").all_inner_texts() == [
            "⚑ Turn 3: <b>floats</b>",
            "✎ Turn 2: check the grain",
        ]
        for note in ("<b>floats</b>", "check the grain", "<b>floats</b>"):
            press(page, "n")
            assert page.input_value("#note") == note
        page.select_option("#only", "flagged")
        assert page.locator("#chains .chain").count() == 1
        page.select_option("#only", "all")
        page.fill("#filter", "grain")
        page.click("#chains .mark")
        settle(page)
        assert (page.text_content("#chain"), page.input_value("#note")) == (COATS, "check the grain")


def test_only_the_page_itself_is_served(server):
    assert server.server_address[0] == "127.0.0.1"
    action = acceptance(server)
    for headers in [
        {"Host": "other.example"},
        {"Host": "localhost.other.example", "Origin": "http://localhost.other.example"},
        {"Origin": "http://other.example"},
        {"Origin": f"http://127.0.0.1:{server.server_port + 1}"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "cross-site"},
    ]:
        assert ask(server, "/chains", **headers) == ask(server, "/action", action, **headers) == 403
    for word in ("", "guess"):
        assert ask(server, "/chains", word=word) == ask(server, "/action", action, word=word) == 403
    assert ask(server, "/action", action, Content_Type="text/plain") == 415
    assert overview(server.session)[0]["accepted"] == 0
    assert ask(server, "/action", action, Host="localhost:9000", Origin="http://localhost:9000") == 200
    assert overview(server.session)[0]["accepted"] == 1


def test_stale_and_malformed_requests_are_refused(server):
    stale = acceptance(server)
    server.session.reword(ADDS, 1, "Add something else.")
    assert ask(server, "/action", stale) == 409
    assert ask(server, "/action", acceptance(server) | {"arguments": {"turn": "one"}}) == 400
    assert ask(server, "/action", [1]) == 400
    assert ask(server, "/../edithero.json") == 404
    version = describe(server.session, ADDS)["version"]
    view = f"/picture?chain={ADDS}&version={version}&turn=1&side=after&outline=false&azimuth=0&elevation=0&zoom=1&size="
    assert (ask(server, view + "64"), ask(server, view + "99999")) == (200, 409)
    assert overview(server.session)[0]["accepted"] == 0


def test_a_busy_port_is_named(server):
    with pytest.raises(EditHeroError, match=f"port {server.server_port}.*--port"):
        ReviewServer(server.session, server.server_port)
