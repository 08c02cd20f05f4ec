import json
import socket
import subprocess

import httpx
import pytest

from meridian.llm import health, tokens
from meridian.llm.types import Message, ModelError, Request, ToolCall, ToolSpec
from support import eventually, models, program

FRANCE = Request([Message("user", "What is the capital of France?")], max_tokens=10, temperature=0)
CITY = {"type": "object", "properties": {"city": {"enum": ["Paris", "Rome"]}}, "required": ["city"]}
READ = ToolSpec("read_file", "Read a file", {"type": "object", "properties": {"path": {"type": "string"}}})
CALLED = [
    Message("assistant", "", (ToolCall("x", "read_file", '{"path": "a.py"}'),)),
    Message("tool", "x = 1", tool_call_id="x"),
]
TURNS = "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}%s<|im_end|>\n{{ end }}<|im_start|>assistant\n"
CALLS = '{{ range .ToolCalls }}<call>{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}{{ end }}'


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    """The real server, with the small model as `plain`, and under a template with tools as `tooled`."""
    binary, home = program("ollama"), tmp_path_factory.mktemp("ollama")
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{free.getsockname()[1]}"
    env = {"HOME": str(home), "PATH": "/usr/bin:/bin", "OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1"}
    quiet = {"env": env, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    sources = {"plain": (models.gguf(), TURNS % ""), "tooled": ("plain", "{{ .Tools }}" + TURNS % CALLS)}
    with subprocess.Popen([binary, "serve"], **quiet) as server:
        try:
            eventually(lambda: subprocess.run([binary, "list"], **quiet).returncode == 0)
            for name, (source, template) in sources.items():
                (home / "Modelfile").write_text(f'FROM {source}\nTEMPLATE """{template}"""\nPARAMETER num_thread 1\n')
                subprocess.run([binary, "create", name, "-f", home / "Modelfile"], check=True, **quiet)
            yield host
        finally:
            server.terminate()


@pytest.fixture
def host(ollama, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", ollama)
    return ollama


def loaded_context(host):
    return httpx.get(f"http://{host}/api/ps", trust_env=False).json()["models"][0]["context_length"]


@pytest.mark.real
def test_it_answers_in_the_context_that_we_set(use, host):
    model = use("ollama:plain")
    assert (model.context, model.protocol, model.parameters) == (8192, "constrained", 134_515_008)
    reply = model.reply(FRANCE._replace(effort="high"))
    assert "Paris" in reply.text and 0 < reply.usage.input_tokens <= model.count(FRANCE)
    assert loaded_context(host) == 8192
    assert json.loads(model.reply(FRANCE._replace(schema=CITY, max_tokens=40)).text)["city"] == "Paris"
    assert model.reply(FRANCE, lambda *piece: True).finish == "aborted"
    assert use("ollama:plain", vram=0.5).context == 2816


@pytest.mark.real
@pytest.mark.parametrize("estimate_is_wrong", [False, True])
def test_a_long_prompt_is_refused_and_never_cut(use, host, monkeypatch, estimate_is_wrong):
    if estimate_is_wrong:
        monkeypatch.setattr(tokens, "estimate", lambda text: 1)
    messages = [Message("user", "word " * 9000), Message("assistant", "Yes."), *FRANCE.messages]
    with pytest.raises(ModelError) as caught:
        use("ollama:plain").reply(FRANCE._replace(messages=messages))
    assert caught.value.reason == "context_overflow"


@pytest.mark.real
def test_tools_and_past_calls_reach_the_prompt(use, host):
    model, short = use("ollama:tooled"), FRANCE._replace(max_tokens=1)
    requests = [short, short._replace(tools=[READ]), short._replace(tools=[READ], messages=[*short.messages, *CALLED])]
    bare, with_tools, with_calls = (model.reply(request).usage.input_tokens for request in requests)
    assert model.protocol == "native" and bare + 20 < with_tools < with_calls - 20


@pytest.mark.real
def test_a_wrong_name_lists_the_right_ones(use, host, project):
    with pytest.raises(ModelError, match="Did you mean plain"):
        use("ollama:plane")
    (finding,) = health.servers(project)
    assert finding.ok and "plain" in finding.detail


@pytest.mark.real
def test_ollama_behind_api_still_gets_its_context_set(use, host, monkeypatch):
    monkeypatch.setenv("LLM_BASE_URL", f"http://{host}/v1")
    use("api:plain", budget=5120).reply(FRANCE)
    assert loaded_context(host) == 5120


@pytest.mark.real
def test_the_openai_back_end_on_a_real_server(use, host, meridian):
    meridian.configure(f'[providers.real]\nbase_url = "http://{host}/v1"\nkind = "openai"')
    model = use("real:plain")
    reply = model.reply(FRANCE._replace(schema=CITY, max_tokens=40, effort="max"))
    assert json.loads(reply.text)["city"] == "Paris" and reply.usage.input_tokens == 16
    with pytest.raises(ModelError) as caught:
        model.reply(FRANCE._replace(tools=[READ]))
    assert caught.value.reason == "unsupported"


@pytest.mark.parametrize(
    ("family", "levels", "think"), [("qwen3", [], True), ("gptoss", [], "high"), ("new", [False, "max"], "max")]
)
def test_thinking_and_calls_are_read(use, scripted, monkeypatch, family, levels, think):
    monkeypatch.setenv("OLLAMA_HOST", scripted.url)
    facts = {"general.architecture": family, f"{family}.context_length": 40960}
    scripted.pages["/api/show"] = {
        "capabilities": ["tools", "thinking"],
        "model_info": facts,
        "thinking": {"values": levels},
        "parameters": "num_ctx  32768",
    }
    made = {"function": {"name": "read_file", "arguments": {"path": "b.py"}}}
    chunks = [{"message": {"thinking": "hm"}}, {"message": {"tool_calls": [made]}}, {"done": True}]
    scripted.answer("\n".join(map(json.dumps, chunks)))
    reply = use("ollama:m").reply(Request(CALLED, [READ], effort="max"))
    assert (reply.thinking, reply.tool_calls[0][1:]) == ("hm", ("read_file", '{"path": "b.py"}'))
    body = scripted.heard[0].body
    assert (body["think"], body["options"]["num_ctx"], body["messages"][1]["tool_name"]) == (think, 32768, "read_file")
    scripted.answer('{"done": true}')
    use("ollama:m").reply(Request([reply.message()], [READ]))
    assert scripted.heard[1].body["messages"][0]["thinking"] == "hm"
