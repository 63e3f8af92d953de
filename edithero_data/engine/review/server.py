"""Serves the review page to a browser on this machine, and to nothing else."""

import logging
import re
import secrets
import webbrowser
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import orjson

from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import PathLike
from edithero_data.core.pages import render_page
from edithero_data.dataset.storage.schema import STARTER_NOTICE
from edithero_data.engine.review.page_data import describe, overview, revision
from edithero_data.engine.review.pictures import draw_candidate, draw_turn
from edithero_data.engine.review.session import Review
from edithero_data.mesh import Image

log = logging.getLogger(__name__)

LARGEST_REQUEST = 64 << 10  # bytes
_LOCAL_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")  # any port, so that an SSH tunnel works
_SCRIPTS = ("review.js", "chains.js", "dom.js", "orbit.js", "saving.js")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; style-src 'unsafe-inline'; "
    "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def review(data: PathLike = "edithero", *, port: int = 0, browser: bool = True) -> None:
    """Serve the review page until interrupted.

    Args:
        data: The folder of a built dataset.
        port: The port on 127.0.0.1; 0 picks a free one.
        browser: Whether to open the page in the default browser.

    Example:
        edithero_data.review("mine", port=8000, browser=False)
    """
    with Review(data) as session, ReviewServer(session, port) as server:
        log.info("Reviewing %s at %s\nEvery action is saved at once. Press Ctrl+C to stop.", data, server.url)
        if browser:
            webbrowser.open(server.url)
        try:
            server.serve_forever()
        except KeyboardInterrupt:
            log.info("\nStopped. Everything is saved.")


class ReviewServer(ThreadingHTTPServer):
    """Listens on loopback. `url` holds a random word, which keeps out other accounts on the same machine."""

    request_queue_size = 32  # the page asks for a dozen pictures at once

    def __init__(self, session: Review, port: int = 0) -> None:
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise EditHeroError(f"Cannot listen on port {port}: {error.strerror}. Choose another --port.") from error
        self.session = session
        self.word = secrets.token_urlsafe(16)
        self.url = f"http://127.0.0.1:{self.server_port}/{self.word}/"


class _Handler(BaseHTTPRequestHandler):
    server: ReviewServer
    timeout = 30

    def do_GET(self) -> None:
        with suppress(ConnectionError):  # the page moved on before its picture came
            self._send(*self._answer())

    do_POST = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        log.debug(format, *args)

    def _answer(self) -> tuple[HTTPStatus, str, bytes]:
        # Another site can send requests to loopback, or point its own name there. Neither can forge these headers.
        host = self.headers.get("Host", "")
        ours = self.headers.get("Origin", f"http://{host}") == f"http://{host}"
        fetched_here = self.headers.get("Sec-Fetch-Site", "none") in ("same-origin", "none")
        word, slash, rest = self.path[1:].partition("/")
        known = slash and secrets.compare_digest(word.encode(), self.server.word.encode())
        if not (_LOCAL_HOST.fullmatch(host) and ours and fetched_here and known):
            return _error(HTTPStatus.FORBIDDEN, "Open the whole address that `edithero review` printed last.")
        self.path = f"/{rest}"
        try:
            return self._post() if self.command == "POST" else self._get()
        except EditHeroError as error:
            return _error(HTTPStatus.CONFLICT, str(error))
        except OSError as error:
            return _error(HTTPStatus.INTERNAL_SERVER_ERROR, f"{error.filename}: {error.strerror}.")
        except (KeyError, TypeError, ValueError) as error:
            log.debug("A malformed request", exc_info=True)
            return _error(HTTPStatus.BAD_REQUEST, f"The request is malformed: {error!r}")

    def _get(self) -> tuple[HTTPStatus, str, bytes]:
        url, session = urlsplit(self.path), self.server.session
        query = dict(parse_qsl(url.query))
        if url.path == "/":
            notice = STARTER_NOTICE if session.dataset.origin == "starter" else ""
            page = render_page(__package__, "review.html", name=session.folder.name, notice=notice)
            return HTTPStatus.OK, "text/html; charset=utf-8", page.encode()
        if url.path[1:] in _SCRIPTS:
            return HTTPStatus.OK, "text/javascript; charset=utf-8", render_page(__package__, url.path[1:]).encode()
        with session.lock:
            if url.path == "/chains":
                return _json(overview(session))
            if url.path == "/chain":
                return _json(describe(session, query["chain"]))
            if url.path in ("/picture", "/candidate"):
                image = self._picture(url.path, query)
                return HTTPStatus.OK, image.mime, image.data
        return _error(HTTPStatus.NOT_FOUND, "There is no such page.")

    def _picture(self, path: str, query: dict[str, str]) -> Image:
        """Of the version that the page names, so that its pictures go with its words even if it is outdated."""
        store, turn = self.server.session.store, int(query["turn"])
        chain = store.chain(query["chain"], query["version"])
        if not 1 <= turn <= len(chain):
            raise ValueError(f"there is no turn {turn}")
        if path == "/candidate":
            return draw_candidate(chain, turn, int(query["index"]), store.node)
        azimuth, elevation, zoom = (float(query[name]) for name in ("azimuth", "elevation", "zoom"))
        after, outline = query["side"] == "after", query["outline"] == "true"
        return Image(draw_turn(chain, turn, after, azimuth, elevation, zoom, outline, int(query["size"])))

    def _post(self) -> tuple[HTTPStatus, str, bytes]:
        if self.path != "/action":
            return _error(HTTPStatus.NOT_FOUND, "There is no such page.")
        if self.headers.get_content_type() != "application/json":
            return _error(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "An action must be JSON.")
        length = int(self.headers["Content-Length"])
        if not 0 <= length <= LARGEST_REQUEST:
            return _error(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"An action may have {LARGEST_REQUEST:,} bytes.")
        request, session = orjson.loads(self.rfile.read(length)), self.server.session
        id = request["chain"]
        with session.lock:
            if request["revision"] != revision(session, id):
                raise EditHeroError("This chain was changed elsewhere. It has been reloaded: look again.")
            notice = session.act(id, request["action"], **request["arguments"])
            return _json(describe(session, id) | {"notice": notice})

    def _send(self, status: HTTPStatus, kind: str, body: bytes) -> None:
        self.send_response(status)
        for name, value in (_HEADERS | {"Content-Type": kind, "Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


def _json(value: Any, status: HTTPStatus = HTTPStatus.OK) -> tuple[HTTPStatus, str, bytes]:
    return status, "application/json", orjson.dumps(value)


def _error(status: HTTPStatus, message: str) -> tuple[HTTPStatus, str, bytes]:
    return _json({"error": message}, status)
