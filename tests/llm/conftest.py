import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import pytest

from meridian.llm import providers, retries
from meridian.llm.connect import connect
from support import models

TOOL_TEMPLATE = """\
{% if tools %}<|im_start|>system
{% for tool in tools %}{{ tool | tojson }}{% endfor %}<|im_end|>
{% endif %}{% for message in messages %}<|im_start|>{{ message.role }}
{{ message.content or "" }}{% for call in message.tool_calls or [] %}{% set tool_call = call.function %}<tool_call>
{"name": "{{ tool_call.name }}", "arguments": {{ tool_call.arguments | tojson }}}
</tool_call>{% endfor %}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""


class Heard(NamedTuple):
    path: str
    headers: dict
    body: dict


class Scripted(ThreadingHTTPServer):
    """A model server that gives queued answers to POSTs, and fixed ones by path."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answers, self.heard, self.pages = [], [], {}
        self.closing = threading.Event()

    def answer(self, body, status=200, **headers):
        self.answers.append((status, body, headers))

    def stream(self, *deltas, finish="stop", usage=None):
        chunks = [{"choices": [{"delta": delta}]} for delta in deltas]
        if finish:
            chunks += [{"choices": [{"delta": {}, "finish_reason": finish}]}, {"choices": [], "usage": usage}]
        events = [f"data: {json.dumps(chunk, ensure_ascii=False)}\r\n\r\n" for chunk in chunks]
        self.answer("".join([": waiting\n\n", *events, "data: [DONE]\n\n" * bool(finish)]))

    def refuse(self, status, message, **headers):
        self.answer({"error": {"message": message}}, status, **headers)


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_GET(self):
        page = self.server.pages.get(self.path.partition("?")[0], (404, {}))
        self.give(*page if isinstance(page, tuple) else (200, page), {})

    do_HEAD = do_GET

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path in self.server.pages:
            return self.do_GET()
        self.server.heard.append(Heard(self.path, dict(self.headers), body))
        status, body, headers = self.server.answers.pop(0)
        return self.server.closing.wait() if body is None else self.give(status, body, headers)

    def give(self, status, body, headers):
        data = (
            body
            if isinstance(body, bytes)
            else (body if isinstance(body, str) else json.dumps(body, indent=1)).encode()
        )
        self.send_response(status)
        if isinstance(body, bytes):
            headers = {"ETag": f'"{len(data):040x}"', "X_Repo_Commit": "c" * 40}
        for name, value in (headers | {"Content-Length": len(data)}).items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)


@pytest.fixture(autouse=True)
def own_environment(monkeypatch):
    """No key, server or setting of the developer's takes part."""
    named = {name for preset in providers.PRESETS.values() for name in (preset.key_variable, preset.url_variable)}
    for name in list(os.environ):
        if name in named or name.startswith("MERIDIAN_") or name in ("HF_TOKEN", "XDG_CACHE_HOME"):
            monkeypatch.delenv(name)
    for name, value in models.variables().items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def scripted(monkeypatch):
    with Scripted() as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("LLM_BASE_URL", f"{running.url}/v1")
        yield running
        running.closing.set()
        running.shutdown()


@pytest.fixture
def pauses(monkeypatch):
    """The back-off's pauses, which are noted and not taken."""
    taken = []
    monkeypatch.setattr(retries, "sleep", taken.append)
    return taken


@pytest.fixture
def notices():
    return []


@pytest.fixture
def use(project, notices):
    """Connect to a model by its name."""
    opened = []

    def open_model(name="api:m", **limits):
        opened.append(connect(project, name, notify=lambda text, fraction=None: notices.append(text), **limits))
        return opened[-1]

    yield open_model
    for model in opened:
        model.unload()


@pytest.fixture
def tool_checkpoint(tmp_path):
    """The tiny model under a chat template that has tools, in the manner of Qwen's."""
    for path in models.checkpoint().iterdir():
        (tmp_path / path.name).symlink_to(path)
    (tmp_path / "chat_template.jinja").write_text(TOOL_TEMPLATE)
    return tmp_path
