import subprocess
import sys
from importlib.util import find_spec

import pytest

from meridian.errors import MeridianError
from meridian.llm import health, names
from support import need


@pytest.mark.parametrize(
    ("model", "variables", "config", "said"),
    [
        ("api:m", {}, "", "LLM_BASE_URL, which is not set"),
        ("api:m", {"LLM_BASE_URL": "localhost:8000/v1"}, "", "LLM_BASE_URL is not an HTTP address"),
        ("api:m", {"LLM_BASE_URL": "http://h/v1", "LLM_API_KEY": "a\nb"}, "", "LLM_API_KEY holds characters"),
        ("ollama: ", {}, "", "names no model"),
        ("local:", {}, "", "names no model"),
        ("groq:m", {}, "", "GROQ_API_KEY, which is not set"),
        ("azure:m", {}, "", "AZURE_OPENAI_ENDPOINT, which is not set"),
        ("ours:m", {}, "[providers.ours]\nslots = 1", "base_url under [providers.ours]"),
        ("groq:m", {}, '[providers.groq]\napi_key_env = "sk-pasted"', "not the name of a variable"),
    ],
)
def test_a_model_that_cannot_run_is_refused(project, meridian, monkeypatch, model, variables, config, said):
    meridian.configure(config)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(MeridianError) as caught:
        names.check(project, model)
    assert said in caught.value.cause and "pasted" not in str(caught.value)


@pytest.mark.parametrize("name", ["models/absent.gguf", "./absent", "/absent/model", "qwen", "x" * 5000])
def test_a_missing_file_is_not_taken_for_a_repository(project, name):
    with pytest.raises(MeridianError, match="does not exist here"):
        names.source(project, "local", name)


@pytest.mark.parametrize("name", ["page.gguf", "."])
def test_what_is_no_model_is_refused_before_a_spawn_is_recorded(meridian, name):
    need(find_spec("xllamacpp"), "the `local` extra")
    meridian.write("page.gguf", "<html>")
    assert "is not a GGUF model" in meridian("spawn", "-m", f"local:{name}", "-p", "Go").stderr
    assert not (meridian.state / "spawns.jsonl").exists()


def test_a_missing_extra_is_named(project, monkeypatch):
    monkeypatch.setattr(sys, "path", [path for path in sys.path if "site-packages" not in path])
    with pytest.raises(MeridianError, match=r"pip install '\.\[mlx\]'"):
        names.check(project, "mlx:owner/name")


def test_a_project_cannot_redirect_a_key_without_trust(project, meridian, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up")
    meridian.write(".meridian/config.toml", '[providers.openai]\nbase_url = "http://127.0.0.1:1/v1"')
    with pytest.raises(MeridianError, match="meridian trust"):
        names.check(project, "openai:m")


@pytest.mark.parametrize(
    ("value", "host"),
    [("box", "box:11434"), (":99", "127.0.0.1:99"), ("[::1]", "[::1]:11434"), ("https://me:pw@box/v1", "box")],
)
def test_ollama_host_is_read_as_ollama_reads_it(project, monkeypatch, value, host):
    monkeypatch.setenv("OLLAMA_HOST", value)
    assert names.account(project, "ollama:m") == f"whoever runs the server at {host}; no key is sent"


def test_who_pays_and_who_queues(project, meridian, monkeypatch):
    monkeypatch.setenv("GROQ_API_KEY", "made-up")
    meridian.configure("[providers.groq]\nslots = 3")
    assert names.account(project, "groq:m") == "the owner of the key in GROQ_API_KEY, at api.groq.com"
    pools = [names.slots(project, model) for model in ("local", "mlx:a/b", "groq:m", "ollama:m")]
    assert pools == [("local", 1), ("local", 1), ("provider-groq", 3), None]


def test_names_stay_light_enough_for_spawn():
    code = "import sys, meridian.llm.names; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"httpx", "psutil", "dataclasses", "subprocess", "hashlib"} & set(loaded)


def test_health_covers_the_configured_servers_and_no_others(project, meridian, scripted):
    scripted.pages |= {"/v1/models": {"data": [{"id": "m"}]}, "/locked/models": (401, {"error": "who are you"})}
    for name in ("locked", "plain"):
        meridian.configure(f'[providers.{name}]\nbase_url = "{scripted.url}/{name}"')
    api, locked, plain = health.servers(project)
    assert (api.ok, locked.ok, plain.ok) == (True, False, True)
    assert api.detail.endswith("models listed: 1") and "api_key_env" in locked.fix and "untested" in plain.detail
