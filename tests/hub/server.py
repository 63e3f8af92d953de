"""A loopback stand-in for the Hub's HTTP API, and a way to run the real clients against it and nothing else."""

import base64
import hashlib
import json
import os
import re
import subprocess
import sys
import threading
import time
from dataclasses import dataclass, field
from functools import lru_cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, quote, unquote, urlsplit

from hub import xet

TOKEN, _XET_TOKEN = "hf_standin", "xet_standin"
# Runs first in every client. An attempt on another address ends the process before anything is sent.
_GUARD = """
import os, sys
def _guard(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        address = arguments[1] if event == "socket.connect" else arguments
        if tuple(address[:2]) not in {allowed}:
            print("Tried to reach", address, file=sys.stderr, flush=True)
            os._exit(99)
sys.addaudithook(_guard)
"""


@dataclass
class Repository:
    private: bool = False
    commits: dict = field(default_factory=dict)  # commit -> {path: bytes}, oldest first

    def commit(self, files):
        sha = hashlib.sha1(repr([len(self.commits), [(p, _sha(d)) for p, d in files.items()]]).encode()).hexdigest()
        self.commits[sha] = files
        return sha

    @property
    def files(self):
        return list(self.commits.values())[-1]


class Hub:
    """As on the Hub, large files redirect to signed links on a second port, and resolves are limited.

    A link that was resolved with a range serves only that range. `latency` delays each answer, and `bandwidth` is the
    bytes a second that all downloads share. With `xet`, large files are also served through Xet; uploads to it are not.
    """

    def __init__(self, home):
        self.home, self.repositories, self.blobs = home, {}, {}
        self.sent = {}  # file path -> bytes of it served
        self.requests = []
        self.fault = lambda method, path: None  # may return a status, "hang up", "drop" (halfway) or "no ranges"
        self.signature = 0  # raise it to expire the signed links
        self.limit, self.window = 3000, 300  # resolves, in so many seconds
        self.latency, self.bandwidth = 0, None
        self.xet, self.xet_paths = False, {}
        self.page = 5  # entries of a listing in one answer
        self._window_ends = self._resolves = self._line_free_at = 0
        self._lock = threading.Lock()
        self._servers = [_Server(("127.0.0.1", 0), _Handler) for _ in range(2)]
        for server in self._servers:
            server.hub, server.handle_error = self, lambda *_: None  # clients hang up; a fault here fails the client
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        self.url, self.storage = (f"http://127.0.0.1:{server.server_port}" for server in self._servers)

    def close(self):
        for server in self._servers:
            server.shutdown()
            server.server_close()

    @property
    def resolves(self):
        return sum("/resolve/" in path for _, path in self.requests)

    def seconds_until_allowed(self):
        """Count a resolve. None if it is within the limit."""
        with self._lock:
            if (now := time.monotonic()) >= self._window_ends:
                self._window_ends, self._resolves = now + self.window, 0
            self._resolves += 1
            return None if self._resolves <= self.limit else int(self._window_ends - now)

    def transfer(self, size):
        if self.bandwidth:
            with self._lock:
                done = self._line_free_at = max(self._line_free_at, time.monotonic()) + size / self.bandwidth
            time.sleep(max(done - time.monotonic(), 0))

    def add(self, name, files, private=False):
        return self.repositories.setdefault(f"datasets/{name}", Repository(private)).commit(files)

    def start(self, code, *arguments, token=TOKEN):
        ours = re.compile(r"HF_|HUGGING|.*_PROXY$", re.I).match
        env = {name: value for name, value in os.environ.items() if not ours(name)} | {
            "HF_ENDPOINT": self.url,
            "HF_HOME": str(self.home / "hf"),
            "HF_HUB_DISABLE_XET": "0" if self.xet else "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_HUB_DISABLE_PROGRESS_BARS": "1",
            "HF_UPDATE_DOWNLOAD_COUNTS": "0",
            "EDITHERO_CACHE": str(self.home / "cache"),
            **({"HF_TOKEN": token} if token else {}),
        }
        guard = _GUARD.format(allowed=[server.server_address for server in self._servers])
        command = [sys.executable, "-c", guard + code, *map(str, arguments)]
        return subprocess.Popen(command, env=env, cwd=self.home, text=True, stdout=-1, stderr=subprocess.STDOUT)

    def python(self, code, *arguments, status=0, **options):
        process = self.start(code, *arguments, **options)
        output = process.communicate(timeout=240)[0]
        assert process.returncode == status, output
        return output

    def edithero(self, *arguments, **options):
        return self.python(CLI, *arguments, **options)


UNHURRIED_CLI = "from edithero_data.cli import main; main()"
# Clients back off for seconds; a hundredth of that is enough here.
CLI = f"""
import time
time.sleep = lambda seconds, sleep=time.sleep: sleep(seconds / 100)
{UNHURRIED_CLI}
"""


@lru_cache(256)
def _sha(data):
    return hashlib.sha256(data).hexdigest()


def _is_large(path):
    return path.endswith((".tar", ".parquet", ".png", ".glb"))


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle_any(self):
        hub, url = self.server.hub, urlsplit(self.path)
        path, self.query = unquote(url.path), {key: values[0] for key, values in parse_qs(url.query).items()}
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        hub.requests.append((self.command, path))
        time.sleep(hub.latency)
        self.fault = hub.fault(self.command, path)
        if self.fault == "hang up":
            self.close_connection = True
            return
        if "/resolve/" in path and (seconds := hub.seconds_until_allowed()) is not None:
            policy = f'"fixed window";"resolvers";q={hub.limit};w={hub.window}'
            limits = {"RateLimit": f'"resolvers";r=0;t={seconds}', "RateLimit-Policy": policy}
            return self.reply(429, {"error": "rate limited"}, limits)
        if isinstance(self.fault, int):
            return self.reply(self.fault, {"error": "busy"}, {"Retry-After": 0})
        if path.startswith("/blobs/"):
            return self.blob(hub, path[7:])
        if path.startswith("/xet/"):
            return self.reconstruction(hub, path[5:])
        if path == "/api/validate-yaml":
            return self.reply(200, {})
        self.known = self.headers.get("Authorization") == f"Bearer {TOKEN}"
        if path == "/api/repos/create":
            return self.create(hub, json.loads(self.body))
        found = re.fullmatch(
            r"(?:/api)?/((?:datasets|spaces)/[^/]+/[^/]+?)(?:\.git)?(?:/([^/]+)/?([^/]*)/?(.*))?", path
        )
        repository = found and hub.repositories.get(found[1])
        if not repository or (repository.private and not self.known):
            return self.error(404 if self.known else 401, "RepoNotFound")
        name, action, revision, rest = found.groups()
        if action in ("info", "settings", "preupload", "commit"):
            return getattr(self, action)(hub, repository) if self.known else self.error(401, "Unauthorized")
        sha = list(repository.commits)[-1] if revision in (None, "", "main") else revision
        if sha not in repository.commits:
            return self.error(404, "RevisionNotFound")
        files = repository.commits[sha]
        if action == "resolve":
            return self.resolve(hub, name, files, sha, rest)
        if action == "xet-read-token":
            url, ends = f"{hub.storage}/xet", int(time.time()) + 3600
            headers = {"X-Xet-Cas-Url": url, "X-Xet-Access-Token": _XET_TOKEN, "X-Xet-Token-Expiration": ends}
            return self.reply(200, {"casUrl": url, "accessToken": _XET_TOKEN, "exp": ends}, headers)
        if action in ("tree", "paths-info"):
            return self.tree(hub, files, rest, action)
        siblings = [{"rfilename": file} for file in files]
        self.reply(200, {"id": name.partition("/")[2], "sha": sha, "private": repository.private, "siblings": siblings})

    do_GET = do_HEAD = do_POST = do_PUT = handle_any

    def reply(self, status, body=b"", headers=()):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.close_connection = self.fault == "drop"
        if self.command != "HEAD":
            sent = memoryview(body)[: len(body) // 2 if self.fault == "drop" else None]
            for start in range(0, len(sent), 1 << 18):
                self.server.hub.transfer(len(piece := sent[start : start + (1 << 18)]))
                self.wfile.write(piece)

    def error(self, status, code):
        self.reply(status, {"error": code}, {"X-Error-Code": code})

    def create(self, hub, request):
        name = f"{request['type']}s/{request['organization']}/{request['name']}"
        if not self.known:
            return self.error(401, "Unauthorized")
        status = 409 if name in hub.repositories else 200
        if status == 200:
            hub.repositories[name] = Repository(request.get("private") or request.get("visibility") == "private")
            hub.repositories[name].commit({".gitattributes": b""})
        self.reply(status, {"url": f"{hub.url}/{name}"})

    def settings(self, hub, repository):
        request = json.loads(self.body)
        repository.private = request.get("private") or request.get("visibility") == "private"
        self.reply(200, {})

    def preupload(self, hub, repository):
        paths = [file["path"] for file in json.loads(self.body)["files"]]
        files = [{"path": p, "uploadMode": "lfs" if _is_large(p) else "regular", "shouldIgnore": False} for p in paths]
        self.reply(200, {"files": files})

    def info(self, hub, repository):
        """Git LFS's batch API."""
        objects = json.loads(self.body)["objects"]
        for wanted in (wanted for wanted in objects if wanted["oid"] not in hub.blobs):
            wanted["actions"] = {"upload": {"href": f"{hub.storage}/blobs/{wanted['oid']}"}}
        self.reply(200, {"transfer": "basic", "objects": objects})

    def commit(self, hub, repository):
        files = dict(repository.files)
        for line in map(json.loads, self.body.splitlines()):
            kind, value = line["key"], line["value"]
            if kind == "deletedFile":
                del files[value["path"]]
            elif kind != "header":
                files[value["path"]] = (
                    hub.blobs[value["oid"]] if kind == "lfsFile" else base64.b64decode(value["content"])
                )
        sha = repository.commit(files)
        name = next(name for name, other in hub.repositories.items() if other is repository)
        self.reply(200, {"commitUrl": f"{hub.url}/{name}/commit/{sha}", "commitOid": sha})

    def tree(self, hub, files, folder, action):
        folders = {path[:end] for path in files for end in range(len(path)) if path[end] == "/"}
        if action == "paths-info":
            paths = [path for path in parse_qs(self.body.decode())["paths"] if path in files or path in folders]
        elif folder and folder not in folders:
            return self.error(404, "EntryNotFound")
        else:
            prefix, deep = folder and folder + "/", self.query.get("recursive", "").lower() == "true"
            paths = [
                p for p in sorted({*files, *folders}) if p.startswith(prefix) and (deep or "/" not in p[len(prefix) :])
            ]
        start, headers = int(self.query.get("cursor", 0)), {}
        if action == "tree":
            if start + hub.page < len(paths):
                link = f"{hub.url}{urlsplit(self.path).path}?recursive={deep}&cursor={start + hub.page}"
                headers["Link"] = f'<{link}>; rel="next"'
            paths = paths[start : start + hub.page]
        entries = [
            {"type": "file" if p in files else "directory", "path": p, "size": len(data), "oid": _sha(data)[:40]}
            for p in paths
            for data in [files.get(p, b"")]
        ]
        self.reply(200, entries, headers)

    def resolve(self, hub, name, files, sha, path):
        if path not in files:
            return self.reply(404, {}, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": sha})
        oid = _sha(files[path])
        if not _is_large(path):
            return self.serve(hub, path, files[path], {"X-Repo-Commit": sha, "ETag": f'"{oid[:40]}"'})
        hub.blobs[oid] = files[path]
        link = f"{hub.storage}/blobs/{oid}?path={path}&signature={hub.signature}"
        if "Range" in self.headers:
            link += f"&range={quote(self.headers['Range'])}"
        headers = {"X-Repo-Commit": sha, "X-Linked-Etag": f'"{oid}"', "X-Linked-Size": len(files[path])}
        if hub.xet:
            hub.xet_paths[oid] = path
            headers |= {"X-Xet-Hash": oid, "Link": f'<{hub.url}/api/{name}/xet-read-token/{sha}>; rel="xet-auth"'}
            if self.headers.get("Accept") == "application/vnd.xet-fileinfo+json":  # then it gives no link
                return self.reply(200, {"hash": oid, "size": len(files[path])}, headers)
        self.reply(302, headers=headers | {"Location": link})

    def reconstruction(self, hub, route):
        if not route.startswith("v1/reconstructions/"):  # clients try newer routes first
            return self.reply(404)
        if self.headers.get("Authorization") != f"Bearer {_XET_TOKEN}":
            return self.reply(401)
        oid = route.rpartition("/")[2]
        size = len(hub.blobs[oid])
        first, _, last = self.headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")
        if int(first) >= size:
            return self.reply(416)
        link = f"{hub.storage}/blobs/{oid}?path={hub.xet_paths[oid]}&signature={hub.signature}&xorb={{}}"
        self.reply(200, xet.reconstruction(size, int(first), int(last or size), link.format))

    def blob(self, hub, oid):
        if self.command == "PUT":
            hub.blobs[_sha(self.body)] = self.body
            return self.reply(200)
        if "Authorization" in self.headers or self.query["signature"] != str(hub.signature):
            return self.error(403, "Forbidden")  # the token must not follow a redirect to another host
        if "range" in self.query and self.query["range"] != self.headers.get("Range"):
            return self.reply(403, b"Auth failed: invalid range")
        data = xet.xorb(hub.blobs[oid], int(self.query["xorb"])) if "xorb" in self.query else hub.blobs[oid]
        self.serve(hub, self.query["path"], data, {})

    def serve(self, hub, path, data, headers):
        wanted = self.fault != "no ranges" and re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        if wanted:
            start, end = int(wanted[1]), min(int(wanted[2] or len(data)) + 1, len(data))
            data, headers = data[start:end], headers | {"Content-Range": f"bytes {start}-{end - 1}/{len(data)}"}
        if self.command == "GET":
            hub.sent[path] = hub.sent.get(path, 0) + len(data)
        self.reply(206 if wanted else 200, data, headers)
