import json
import re
import subprocess
import sys
import threading
from pathlib import Path

import psutil
import pytest

from meridian.llm import residency, tokens
from meridian.llm.types import Message, ModelError, Request, ToolCall, ToolSpec
from support import REPOSITORY, eventually, models

pytestmark = pytest.mark.real

FRANCE = Request([Message("user", "What is the capital of France?")], max_tokens=10, temperature=0)
CITY = {"type": "object", "properties": {"city": {"enum": ["Paris", "Rome"]}}, "required": ["city"]}
READ = ToolSpec("read_file", "Read a file", {"type": "object", "properties": {"path": {"type": "string"}}})


@pytest.fixture
def tiny():
    return f"local:{models.gguf()}"


def runtimes(parent=None):
    return [each for each in psutil.Process(parent).children() if "meridian.llm.runtime" in each.cmdline()]


def test_the_converted_model_answers_streams_and_keeps_to_a_schema(use, tiny):
    model, pieces = use(tiny), []
    reply = model.reply(FRANCE, lambda piece, thinking: pieces.append(piece))
    assert "Paris" in reply.text and "".join(pieces) == reply.text and len(pieces) > 3
    assert (model.context, model.protocol, model.parameters) == (8192, "constrained", 134_515_008)
    assert model.count(FRANCE) == reply.usage.input_tokens == 37  # As Hugging Face's tokenizer counts it.
    assert model.reply(FRANCE, lambda *piece: True).finish == "aborted"
    shaped = model.reply(FRANCE._replace(schema=CITY | {"additionalProperties": False}, max_tokens=40, effort="high"))
    assert json.loads(shaped.text) == {"city": "Paris"} and shaped.usage.cached_tokens > 30
    assert model.reply(FRANCE._replace(schema=CITY, max_tokens=3)).finish == "length"


@pytest.mark.smoke
def test_a_converted_folder_with_a_tool_template_makes_native_calls(use, tiny, tool_checkpoint, meridian, monkeypatch):
    monkeypatch.setenv("MERIDIAN_MODEL_CACHE", str(meridian.home / "models"))
    model = use(f"local:{tool_checkpoint}")
    assert model.protocol == "native"
    # So small a model calls a tool only by copying earlier turns.
    example = [*FRANCE.messages, Message("assistant", "", (ToolCall("x", "look_up", '{"city": "Paris"}'),))]
    tools = [ToolSpec("look_up", "Look a city up", CITY)]
    reply = model.reply(Request([*example * 3, *FRANCE.messages], tools, max_tokens=60, temperature=0))
    call = reply.tool_calls[0]
    assert (reply.finish, call.name, json.loads(call.arguments)) == ("tool_calls", "look_up", {"city": "Paris"})


def test_smollm3s_kind_is_converted_to_four_bits_and_its_calls_stay_in_the_history(use, meridian, monkeypatch):
    """The tiny model's first two layers stand in, under a template that, like SmolLM3's, drops past calls."""
    import ml_dtypes  # noqa: F401 - teaches numpy bfloat16
    from safetensors import numpy as tensors

    source, folder = models.checkpoint(), meridian.root
    weights = tensors.load_file(source / "model.safetensors")
    kept = {name: each for name, each in weights.items() if not re.search(r"layers\.([2-9]|\d\d)", name)}
    tensors.save_file(kept, folder / "model.safetensors")
    config, tokenizer = (json.loads((source / f"{name}.json").read_text()) for name in ("config", "tokenizer"))
    tokenizer["pre_tokenizer"]["pretokenizers"][0]["type"] = "Split"
    meridian.write("config.json", json.dumps(config | {"model_type": "smollm3", "num_hidden_layers": 2}))
    meridian.write("tokenizer.json", json.dumps(tokenizer))
    meridian.write("tokenizer_config.json", (source / "tokenizer_config.json").read_text())
    template = (
        "{% for t in tools or [] %}{{ t.function.name }}{% endfor %}{% for m in messages %}{{ m.content }}{% endfor %}"
    )
    meridian.write("chat_template.jinja", template)
    monkeypatch.setenv("MERIDIAN_MODEL_CACHE", str(meridian.home / "models"))
    model = use(f"local:{folder}")
    assert model.protocol == "native" and next(meridian.home.glob("models/*/*.gguf")).name == "model-q4_0.gguf"
    assert model.reply(FRANCE._replace(max_tokens=2)).usage.output_tokens
    bare, called = (Message("assistant", "", calls) for calls in [(), (ToolCall("x", "read_file", '{"path": "a"}'),)])
    result = Message("tool", "text", tool_call_id="x")
    assert model.count(Request([called, result], [READ])) > model.count(Request([bare, result], [READ])) + 10


def test_nothing_is_dropped_silently(use, tiny):
    model = use(tiny, budget=256)
    for request, reason in [
        (Request([Message("user", "word " * 300)]), "context_overflow"),
        (FRANCE._replace(tools=[READ]), "unsupported"),
    ]:
        with pytest.raises(ModelError) as caught:
            model.reply(request)
        assert caught.value.reason == reason
    bare, called = (Message("assistant", "", calls) for calls in [(), (ToolCall("x", "read_file", '{"path": "a"}'),)])
    result = Message("tool", "text", tool_call_id="x")
    assert model.count(Request([called, result])) > model.count(Request([bare, result])) + 10


def test_vram_sets_the_context_from_the_files_own_shape(use, tiny):
    # 145 MB of weights, 0.3 GB to work in, and 30 layers x 3 heads x 64 x 2 x 2 bytes for each token.
    assert use(tiny, vram=0.5).context == 2816
    with pytest.raises(ModelError, match=r"does not fit in 0\.2 GB"):
        use(tiny, vram=0.2)


def test_the_estimate_is_never_below_a_real_tokenizer(use, tiny):
    model = use(tiny)
    samples = (REPOSITORY / "LICENSE", REPOSITORY / "tests/data/streams/claude/tool_call.jsonl", Path(json.__file__))
    files = [path.read_text() for path in samples]
    for text in [*files, " ".join(map(str, range(900))), bytes(range(256)).hex(), "数据库连接失败。" * 40]:
        request = Request([Message("system", ""), Message("user", text)])
        assert 1 <= tokens.estimate_prompt(request) / model.count(request) < 1.8, text[:40]


def test_no_port_is_open_and_unloading_leaves_nothing(use, tiny):
    model = use(tiny)
    (child,) = runtimes()
    folder = Path(child.cmdline()[-1])
    assert child.net_connections("inet") == [] and folder.stat().st_mode & 0o077 == 0
    model.unload()
    assert not (child.is_running() or folder.exists())
    assert "Paris" in model.reply(FRANCE).text


def test_a_crash_is_an_error_after_which_the_model_loads_again(use, tiny):
    model = use(tiny)
    runtimes()[0].kill()
    with pytest.raises(ModelError, match=r"llama\.cpp stopped \(exit code -9\)"):
        model.reply(FRANCE)
    assert model.count(FRANCE) == 37


def test_a_terminated_runtime_removes_its_folder(use, tiny):
    use(tiny)
    (child,) = runtimes()
    folder = Path(child.cmdline()[-1])
    child.terminate()
    eventually(lambda: not folder.exists())


def test_a_truncated_file_is_named(use, tmp_path):
    with open(models.gguf(), "rb") as whole:
        (tmp_path / "half.gguf").write_bytes(whole.read(5_000_000))
    with pytest.raises(ModelError, match=r"could not load .*half\.gguf.*corrupted or incomplete"):
        use(f"local:{tmp_path}/half.gguf")


def test_a_second_user_waits_until_the_idle_holder_gives_way(use, tiny, notices, monkeypatch):
    monkeypatch.setattr(residency, "IDLE_SECONDS", 1000)
    holder, second = use(tiny), []
    (first_runtime,) = runtimes()
    waiter = threading.Thread(target=lambda: second.append(use(tiny)), daemon=True)
    waiter.start()
    eventually(lambda: any("Waiting" in notice for notice in notices))
    assert runtimes() == [first_runtime]
    monkeypatch.setattr(residency, "IDLE_SECONDS", 0)
    waiter.join()
    assert not first_runtime.is_running()
    assert holder.count(FRANCE) == 37 and len(runtimes()) == 1


def test_the_runtime_ends_with_a_killed_worker(meridian, tiny):
    code = f"""if True:
        from meridian.llm.connect import connect
        from meridian.store.project import find_project
        model = connect(find_project(), {tiny!r}, notify=print)
        input("loaded\\n")"""
    options = {"cwd": meridian.root, "env": meridian.env, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    meridian.write("xllamacpp.py", "raise SystemExit('a file of the project was run')")
    with subprocess.Popen([sys.executable, "-P", "-c", code], **options) as worker:
        assert worker.stdout.readline() == b"loaded\n"
        folder = Path(runtimes(worker.pid)[0].cmdline()[-1])
        worker.kill()
    eventually(lambda: not meridian.processes() and not folder.exists())
