"""An HTTP server on loopback that hands each request to a function."""

import json
import threading
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit


class Request(NamedTuple):
    method: str
    target: str
    headers: Message
    content: bytes

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))

    @property
    def token(self):
        return self.headers.get("Authorization", "").rpartition(" ")[2]

    def json(self):
        return json.loads(self.content)


class Reply(NamedTuple):
    status: int
    body: object = b""
    """Bytes, or a value to send as JSON."""
    headers: dict | None = None

    def with_headers(self, more):
        return self._replace(headers=(self.headers or {}) | {name: str(value) for name, value in more.items()})


class Server:
    """`answer` gives a `Reply`, or None to drop the connection. `close` raises the first error that it raised."""

    def __init__(self, answer):
        self._faults = faults = []

        class Handler(BaseHTTPRequestHandler):
            def handle_any(self):
                content = self.rfile.read(int(self.headers.get("Content-Length") or 0))
                try:
                    reply = answer(Request(self.command, self.path, self.headers, content))
                except Exception as error:
                    faults.append(error)
                    reply = Reply(500, {"message": repr(error)})
                if reply:
                    self.send(reply)

            def send(self, reply):
                is_json = not isinstance(reply.body, bytes)
                body = json.dumps(reply.body).encode() if is_json else reply.body
                headers = {"Content-Type": "application/json" if is_json else "text/plain", **(reply.headers or {})}
                self.send_response_only(reply.status)
                for name, value in (
                    {"Date": self.date_time_string()} | headers | {"Content-Length": len(body)}
                ).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

            do_GET = do_POST = do_PUT = do_PATCH = handle_any

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.socket.listen(128)
        self._server.handle_error = lambda *arguments: None  # A client that a test has killed.
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.1,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()
        if self._faults:
            raise self._faults[0]
