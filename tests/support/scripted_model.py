"""A model server on a thread, which gives a list of replies in order."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.mock_model import Reply, chat_objects


class Scripted(ThreadingHTTPServer):
    """A reply is text, a (tool, arguments) pair, a whole completion, an HTTP error, or a function of the request."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.port, self.replies, self.requests, self.sizes = self.server_port, [], [], []
        self.parameters = 0

    def results(self):
        """The tool results in the last request."""
        return [message["content"] for message in self.requests[-1]["messages"] if message["role"] == "tool"]


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        """The list of models, as llama.cpp gives it."""
        self.send_response(200 if self.server.parameters else 404)
        self.end_headers()
        model = {"id": "mock-model", "meta": {"n_params": self.server.parameters, "n_ctx": 8192}}
        self.wfile.write(json.dumps({"data": [model]}).encode())

    def do_POST(self):
        raw = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append(json.loads(raw))
        self.server.sizes.append(len(raw))
        reply = self.server.replies.pop(0) if self.server.replies else "The script has ended."
        reply = reply(self.server.requests[-1]) if callable(reply) else reply
        if isinstance(reply, dict) and "choices" in reply:
            status, body = 200, json.dumps(reply)
        elif isinstance(reply, dict):
            status, body = reply["status"], json.dumps({"error": {"message": reply["message"]}})
        else:
            reply = Reply(reply) if isinstance(reply, str) else Reply(tool=reply[0], args=reply[1])
            chunks = [*map(json.dumps, chat_objects(reply, "m", stream=True)), "[DONE]"]
            status, body = 200, "".join(f"data: {chunk}\n\n" for chunk in chunks)
        self.send_response(status)
        self.send_header("Content-Type", "text/event-stream" if status == 200 else "application/json")
        self.end_headers()
        self.wfile.write(body.encode())


@contextmanager
def scripted_model():
    with Scripted() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
