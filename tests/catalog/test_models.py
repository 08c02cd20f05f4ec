import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from meridian.catalog import models
from meridian.errors import MeridianError
from meridian.spawn.admission import route


def entry(family, days_old, cost=1, **more):
    released = time.strftime("%Y-%m-%d", time.gmtime(time.time() - days_old * 86400))
    return {"family": family, "release_date": released, "tool_call": True, "cost": {"input": cost, "output": 9}} | more


CATALOG = {
    "anthropic": {
        "models": {
            "claude-x-2": entry("x", 1),
            "claude-x-2-20300101": entry("x", 1),
            "claude-x-1": entry("x", 30),
            "claude-x-old": entry("old", 400),
            "claude-x-dear": entry("dear", 2, cost=99),
            "claude-x-embed": entry("embed", 1, tool_call=False),
            "claude-x-odd": {"cost": {"input": "free"}, "family": 3, "release_date": "2001-01"},
        }
    },
    "acme": {"models": {"big": entry("big", 1)}},
}


@pytest.fixture
def catalog_url():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(503 if self.path == "/down" else 200)
            self.end_headers()
            self.wfile.write(json.dumps(CATALOG).encode() if self.path == "/api.json" else b"<html>")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def listed(meridian, *flags):
    return {each["model_id"]: each for each in meridian("models", "list", "--json", *flags).json()["models"]}


def test_aliases_routes_and_prices_need_no_files(project):
    assert [models.expand(project, name) for name in ("sonnet", "mine")] == ["sonnet", "mine"]
    routes = {"opus": "claude", "o3-mini": "codex", "openai/gpt-5": "opencode", "gemini-3": "opencode", "mine": None}
    assert {name: models.harness_for(project, name) for name in routes} == routes
    assert models.price(project, "anthropic/claude-haiku-4-5-20251001") == (1, 5, 0.1, None)
    assert all(models.price(project, models.full_name(project, model)) for model in models.aliases(project).values())
    assert models.price(project, "mine") is None


def test_the_projects_file_wins_over_the_users_and_both_over_ours(meridian, project):
    meridian.write("../home/.meridian/models.toml", '[models]\nfast = "a"\nown = "b"\n[harness_patterns]\nx = "gpt-*"')
    meridian.write(
        ".meridian/models.toml",
        """
        models = {fast = {model_id = "haiku"}, ping = "pong", pong = "ping"}
        harness_patterns = {opencode = ["gpt-oss*"]}
        prices = {b = {input = 2, output = 3}, "gpt-5.4" = {output = 1}}
        """,
    )
    assert [models.expand(project, name) for name in ("fast", "own", "ping")] == ["haiku", "b", "ping"]
    assert [models.harness_for(project, name) for name in ("gpt-oss-20b", "gpt-5")] == ["opencode", "x"]
    assert [models.price(project, name) for name in ("b", "gpt-5.4")] == [(2, 3, 2, None), (2.5, 1, 0.25, None)]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[modls]\na = 'b'", "models.toml:2: unknown section 'modls'\nDid you mean models"),
        ("[models.a]\nmodelid = 'b'", "models.toml:2: unknown key 'modelid' in .models.a.\nDid you mean model_id"),
        ("[models]\n\nfast = 3", "models.toml:3: models.fast must be text"),
        ("[prices.gpt-5.4]\ninput = 1", "needs quotes"),
        ("[models.fast]\nprovider = 'nobody'", "matches no known model"),
    ],
)
def test_a_mistake_is_named(meridian, project, text, said):
    meridian.write(".meridian/models.toml", text)
    with pytest.raises(MeridianError, match=said):
        models.expand(project, "fast")


def test_a_rule_with_no_wildcard_is_a_part_of_the_name(meridian, project):
    meridian.write(".meridian/models.toml", "[models.x]\nprovider = 'openai'\ninclude = '5.4-'\nexclude = ['-mini']")
    assert models.expand(project, "x") == "gpt-5.4-nano"


def test_refresh_feeds_the_list_the_prices_and_rules_for_the_newest(meridian, project, catalog_url):
    rules = "[models]\nx = {provider = 'anthropic', include = 'claude-x-*'}\nbig = {provider = 'acme'}\n"
    meridian.write(".meridian/models.toml", rules)
    assert meridian("models", "refresh", env={"MERIDIAN_MODELS_URL": f"{catalog_url}/api.json"}).exit_code == 0
    assert [models.expand(project, name) for name in ("x", "big")] == ["claude-x-2", "acme/big"]
    assert [models.price(project, name) for name in ("claude-x-1", "claude-x-odd")] == [(1, 9, 1, None), None]

    def ours(*flags):
        return {name.removeprefix("claude-x-") for name in listed(meridian, *flags) if name.startswith("claude-x-")}

    assert ours() == {"2"}
    assert ours("--show-superseded") == {"2", "1", "old", "odd"}
    assert ours("--all") == {"2", "1", "old", "odd", "dear", "2-20300101"}
    for path, said in (("/down", "answered 503"), ("/page", "is not a catalog"), (":x/", "cannot fetch")):
        failed = meridian("models", "refresh", env={"MERIDIAN_MODELS_URL": catalog_url + path})
        assert failed.exit_code == 1 and said in failed.stderr
    assert models.expand(project, "x") == "claude-x-2"
    (project.cache / "models.json").write_text('{"catalog": [3, {"price": 1}')
    assert models.price(project, "gpt-5.4") == (2.5, 15, 0.25, None)


def test_models_config_edits_the_file_and_list_follows(meridian):
    assert meridian("models", "config", "init", "--json").json()["created"]
    template = (meridian.state / "models.toml").read_text()
    for key, value in {
        "models.fast": '"gpt-5.4"',
        "models.fast.description": "Quick",
        "models.q3.5": "ollama:qwen3.5",
        "models.kept": '{model_id = "claude-kept", pinned = true}',
        "prices.gpt-5.4.input": "7",
        "model_visibility.exclude": "claude-*",
    }.items():
        assert meridian("models", "config", "set", key, value).exit_code == 0
    found = listed(meridian)
    assert [each["alias"] for each in found["gpt-5.4"]["aliases"]] == ["fast"]
    assert (found["gpt-5.4"]["description"], found["gpt-5.4"]["price"]["input"]) == ("Quick", 7)
    assert found["ollama:qwen3.5"]["harness"] == "worker"
    assert [name for name in found if name.startswith("claude")] == ["claude-kept"]
    got = meridian("models", "config", "get", "models.fast", "--json").json()
    assert (got["value"], got["source"]) == ({"model_id": "gpt-5.4", "description": "Quick"}, "project")
    for refused in (("model_visibility.max_age_days", "soon"), ("models", '{a = "b"}'), ("models.a", "{b}")):
        assert meridian("models", "config", "set", *refused).exit_code == 2
    assert meridian("models", "config", "reset", "models.fast").exit_code == 0
    assert "models.fast" not in meridian("models", "config", "show").stdout
    assert (meridian.state / "models.toml").read_text().startswith(template)


def test_an_alias_in_any_case(project):
    assert models.expand(project, "Sonnet") == "sonnet"


@pytest.mark.parametrize(
    ("model", "harness", "toml", "expected"),
    [
        ("sonnet", None, "", ("claude", "sonnet")),
        ("fable", None, "", ("claude", "fable")),
        ("sonnet[1m]", None, "", ("claude", "sonnet[1m]")),
        ("claude:Opus", None, "", ("claude", "opus")),
        ("codex", None, "", ("codex", "")),
        ("gpt52", None, "", ("codex", "")),
        ("codex:gpt", None, "", ("codex", "")),
        ("sonnet", "opencode", "", ("opencode", "claude-sonnet-5-5")),
        ("opencode:haiku", None, "", ("opencode", "claude-haiku-5-5")),
        ("sonnet", None, "[models]\nsonnet = 'claude-sonnet-4-5'", ("claude", "claude-sonnet-4-5")),
        ("codex", None, "[models]\ncodex = 'gpt-5.2'", ("codex", "gpt-5.2")),
        ("sonnet", None, "[harness_patterns]\nopencode = ['claude-*']", ("opencode", "claude-sonnet-5-5")),
    ],
)
def test_a_harness_picks_the_model_for_its_own_aliases(meridian, project, model, harness, toml, expected):
    meridian.write(".meridian/models.toml", toml)
    target = route.resolve(project, model, harness, command=["true"])
    assert (target.harness, target.harness_model) == expected
