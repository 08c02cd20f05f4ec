"""An agent whose profile allows only the tools of an MCP server."""

from meridian.llm.types import ToolSpec
from meridian.worker.protocols import dialects


def test_a_constrained_model_may_give_the_optional_arguments_of_an_mcp_tool():
    parameters = {"type": "object", "properties": {"name": {"type": "string"}}}
    theirs, ours = dialects.schema_for([ToolSpec(name, "", parameters) for name in ("mcp__home__on", "on")])["anyOf"]
    assert (list(theirs["properties"]), list(ours["properties"])) == (["tool", "name"], ["tool"])


def test_a_missing_token_is_named_and_the_agent_still_answers(worker, meridian, model):
    meridian.configure(f'[mcp_servers.home]\nurl = "http://127.0.0.1:{model.port}/mcp"\ntoken_env = "HOME_TOKEN"')
    events = worker("I cannot reach the home.", tools=["mcp__home__*"])
    assert "HOME_TOKEN is not set" in events.notices
    assert events.report == "I cannot reach the home."
    assert not model.requests[0].get("tools")
