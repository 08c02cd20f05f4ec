"""One llama.cpp on one thread for many agents at once, which remembers every reply so that a run can resume.

On a CPU, a dozen replies in one batch cost about half as much as one after another. Each reply is stored under its
request, with its tokens and its share of the server's CPU time, and a repeated request is charged the same again.

    python benchmarks/worker_server.py MODEL.gguf FOLDER
"""

import hashlib
import json
import queue
import re
import socketserver
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from itertools import takewhile
from pathlib import Path

import httpx

SLOTS, CONTEXT, LONGEST_REPLY = 12, 4096, 512
CODE_BLOCK = re.compile(r"^```[^\n`]*\n(.*?)^```", re.M | re.S)
_DECIDING_FIELDS = ("messages", "tools", "response_format", "temperature", "chat_template_kwargs")


def client(socket):
    # llama.cpp may close an idle connection just as it is used again.
    transport = httpx.HTTPTransport(uds=str(socket))
    return httpx.Client(transport=transport, base_url="http://llama.cpp", timeout=None, headers={"Connection": "close"})


def _common_start(first, second):
    return sum(1 for _ in takewhile(bool, map(int.__eq__, first, second)))


class Meter:
    """Shares this process's CPU time equally among the requests that are being served."""

    def __init__(self):
        self.lock, self.running, self.last = threading.Lock(), [], time.process_time()

    @contextmanager
    def charging(self, record):
        with self.lock:
            self._settle()
            self.running.append(record)
        try:
            yield
        finally:
            with self.lock:
                self._settle()
                self.running = [each for each in self.running if each is not record]

    def _settle(self):
        now = time.process_time()
        for record in self.running:
            record["seconds"] += (now - self.last) / len(self.running)
        self.last = now


class Model:
    """llama.cpp's server. Each request starts from the saved state that shares most of its prompt."""

    def __init__(self, path, folder):
        import xllamacpp

        self.folder, self.meter, self.free_slots = folder, Meter(), queue.PriorityQueue()
        for name in ("replies", "states"):
            (folder / name).mkdir(parents=True, exist_ok=True)
        (folder / "llama.sock").unlink(missing_ok=True)
        settings = xllamacpp.CommonParams()
        settings.model.path, settings.hostnames = str(path), [str(folder / "llama.sock")]
        settings.n_ctx, settings.n_parallel, settings.kv_unified = CONTEXT * SLOTS, SLOTS, False
        settings.n_batch = settings.n_ubatch = 192
        settings.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
        settings.n_threads_http, settings.cache_ram_mib, settings.slot_save_path = 3 * SLOTS, 0, f"{folder}/states/"
        settings.cpuparams.n_threads = settings.cpuparams_batch.n_threads = 1
        self.server, self.http = xllamacpp.Server(settings), client(folder / "llama.sock")
        self.prompts = {path.stem: json.loads(path.read_text()) for path in folder.glob("states/*.json")}
        for slot in range(SLOTS):
            self.free_slots.put(slot)

    def answer(self, body, send):
        """Stream the reply to `send`, which returns False once nobody listens. Gives the reply's record."""
        body.setdefault("chat_template_kwargs", {"enable_thinking": False})
        key = hashlib.sha256(json.dumps([body.get(name) for name in _DECIDING_FIELDS], sort_keys=True).encode())
        stored = self.folder / "replies" / f"{key.hexdigest()[:24]}.json"
        if stored.exists():
            record = json.loads(stored.read_text())
            send("".join(record["lines"]))
            return record
        prompt = self.http.post("/apply-template", json=body).json()["prompt"]
        tokens = self.http.post("/tokenize", json={"content": prompt}).json()["tokens"]
        record = {"request": body, "lines": [], "text": "", "input": len(tokens), "output": 0, "seconds": 0}
        with self._slot(stored.stem, tokens) as slot, self.meter.charging(record):
            is_whole = self._generate(body | {"id_slot": slot}, record, send)
        # A client may hang up once it has a code block. Any other half reply is of no use later.
        if is_whole or CODE_BLOCK.search(record["text"]):
            stored.write_text(json.dumps(record))
        return record

    def _generate(self, body, record, send):
        limit = min(body.get("max_tokens") or LONGEST_REPLY, LONGEST_REPLY)
        body |= {"max_tokens": limit, "stream": True, "timings_per_token": True}
        with self.http.stream("POST", "/v1/chat/completions", json=body) as response:
            for line in response.iter_lines():
                if line.startswith("data: {"):
                    chunk = json.loads(line.removeprefix("data: "))
                    record["output"] = chunk.pop("timings", {}).get("predicted_n", record["output"])
                    record["text"] += "".join(each["delta"].get("content") or "" for each in chunk.get("choices", ()))
                    line = f"data: {json.dumps(chunk)}"
                record["lines"].append(f"{line}\n")
                if not send(f"{line}\n"):
                    return False
            return response.is_success

    @contextmanager
    def _slot(self, name, tokens):
        slot = self.free_slots.get()
        try:
            shared = {other: _common_start(tokens, each) for other, each in list(self.prompts.items())}
            if shared:
                self.http.post(f"/slots/{slot}?action=restore", json={"filename": max(shared, key=shared.get)})
            yield slot
            if self.http.post(f"/slots/{slot}?action=save", json={"filename": name}).is_success:
                (self.folder / "states" / f"{name}.json").write_text(json.dumps(tokens))
                self.prompts[name] = tokens
            self.http.post(f"/slots/{slot}?action=erase")
        finally:
            self.free_slots.put(slot)


class Relay(BaseHTTPRequestHandler):
    """Passes a request on. The server has `forward(handler, body)`."""

    def do_POST(self):
        self.server.forward(self, self.rfile.read(int(self.headers.get("Content-Length", 0))))

    do_GET = do_POST

    def begin(self, status, kind):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()

    def send(self, text):
        with suppress(OSError):
            self.wfile.write(text.encode())
            return True
        return False

    def log_message(self, *arguments):
        pass


class Front(socketserver.ThreadingUnixStreamServer):
    """Serves the model at `front.sock`. What each reply cost is added to the file that the header `Bill` names."""

    daemon_threads, request_queue_size = True, 64

    def __init__(self, model):
        self.model = model
        (model.folder / "front.sock").unlink(missing_ok=True)
        super().__init__(str(model.folder / "front.sock"), Relay)

    def forward(self, handler, body):
        if not handler.path.endswith("/chat/completions"):
            response = self.model.http.request(handler.command, handler.path, content=body)
            handler.begin(response.status_code, "application/json")
            handler.send(response.text)
            return
        handler.begin(200, "text/event-stream")
        record = self.model.answer(json.loads(body), handler.send)
        with open(handler.headers["Bill"], "a") as bill:
            print(json.dumps({name: record[name] for name in ("input", "output", "seconds", "text")}), file=bill)


if __name__ == "__main__":
    Front(Model(sys.argv[1], Path(sys.argv[2]))).serve_forever()
