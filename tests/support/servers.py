"""A model hub and a package index on loopback."""

import hashlib
import io
import re
import threading
import time
import zipfile
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Server:
    """Calls `answer` for every request, and notes each in `seen` as (method, path, headers)."""

    def __init__(self):
        self.seen, self.closed = [], threading.Event()
        outer = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                outer.seen.append((self.command, self.path, self.headers))
                with suppress(ConnectionError):
                    outer.answer(self)

            do_HEAD = do_GET

            def log_message(self, *_):
                pass

        self._http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.closed.set()
        self._http.shutdown()
        self._http.server_close()


def reply(request, status, body=b"", length=None, **headers):
    request.send_response(status)
    for name, value in ({"Content_Length": len(body) if length is None else length} | headers).items():
        request.send_header(name.replace("_", "-"), str(value))
    request.end_headers()
    if request.command == "GET":
        request.wfile.write(body)


class Storage(Server):
    """The other host, to which the hub sends clients for large files. `faults` strike one request each."""

    def __init__(self, files):
        super().__init__()
        self.files, self.faults, self.sent, self._counting = files, iter(()), 0, threading.Lock()

    def answer(self, request):
        data, fault = self.files[request.path.partition("?")[0]], next(self.faults, None)
        asked = fault != "no ranges" and re.fullmatch(r"bytes=(\d+)-(\d+)", request.headers["Range"] or "")
        start, stop = (int(asked[1]), int(asked[2]) + 1) if asked else (0, len(data))
        end = min(int(0.4 * len(data)), stop) if fault in ("drop", "stall") else stop
        if fault == "stall half way":
            end = (start + stop) // 2
        body = bytes(stop - start) if fault == "wrong bytes" else data[start:end]
        with self._counting:
            self.sent += len(body)
        reply(request, 206 if asked else 200, body, stop - start)
        if fault in ("stall", "stall half way"):
            self.closed.wait(60)


class Hub(Server):
    """Answers as huggingface.co does. `statuses` replace one answer each."""

    def __init__(self, storage):
        super().__init__()
        self.storage, self.statuses, self.upstream = storage, iter(()), None

    def answer(self, request):
        path = re.sub(r"^http://[^/]*", "", request.path)  # as a proxy is asked
        if self.upstream:
            return reply(request, 308, Location=self.upstream.url + path)
        if status := next(self.statuses, None) or (path not in self.storage.files and 404):
            return reply(request, status, Retry_After=0)
        data = self.storage.files[path]
        if not path.endswith(".safetensors"):
            blob = hashlib.sha1(b"blob %d\0" % len(data) + data)
            return reply(request, 200, data, ETag=f'"{blob.hexdigest()}"')
        linked = {"X_Linked_Etag": f'"{hashlib.sha256(data).hexdigest()}"', "X_Linked_Size": len(data)}
        return reply(request, 302, Location=f"{self.storage.url}{path}?Signature=hush", **linked)


class Index(Server):
    """Of wheels that are made on the spot. While `held` names a package, its download hangs."""

    def __init__(self):
        super().__init__()
        self.wheels, self.held = {}, None

    def publish(self, name, version, files=None, needs=()):
        info = f"{name}-{version}.dist-info"
        about = [f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}", *(f"Requires-Dist: {n}" for n in needs)]
        files = (files or {f"{name}/__init__.py": f"VERSION = {version!r}"}) | {
            f"{info}/METADATA": "\n".join(about),
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any",
        }
        record = "".join(f"{path},,{len(text.encode())}\n" for path, text in files.items()) + f"{info}/RECORD,,\n"
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as wheel:
            for path, text in (files | {f"{info}/RECORD": record}).items():
                wheel.writestr(path, text)
        self.wheels[f"{name}-{version}-py3-none-any.whl"] = buffer.getvalue()

    def asked_for(self, name):
        return any(re.match(rf"/(files/)?{name}\b", path) for _, path, _ in self.seen)

    def answer(self, request):
        name = request.path.strip("/").removeprefix("files/")
        if name in self.wheels:
            while self.held and name.startswith(self.held) and not self.closed.is_set():
                time.sleep(0.02)
            return reply(request, 200, self.wheels[name])
        files = [file for file in self.wheels if file.startswith(f"{name.replace('-', '_')}-")]
        page = "".join(f'<a href="/files/{file}">{file}</a>' for file in files)
        return reply(request, 200 if files else 404, page.encode(), Content_Type="text/html")
