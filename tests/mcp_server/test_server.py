import asyncio
import json
import re
import subprocess
from contextlib import asynccontextmanager

import pytest
from mcp import ClientSession, MCPError, StdioServerParameters, stdio_client

from support import REPOSITORY
from support.user import MERIDIAN

# The tools of meridian-channel 0.0.11, with a star on each required argument.
INHERITED = {
    "spawn_create": "prompt model files context_from template_vars agent skills desc work dry_run verbose quiet stream "
    "background timeout approval autocompact effort sandbox harness passthrough_args session",
    "spawn_continue": "spawn_id* prompt* model agent skills fork dry_run timeout background passthrough_args approval",
    "spawn_wait": "spawn_ids spawn_id timeout poll_interval_secs verbose quiet include_report_body",
    "spawn_show": "spawn_id* include_report_body",
    "spawn_list": "status statuses model limit failed",
    "spawn_cancel": "spawn_id*",
    "spawn_stats": "session",
    "report_create": "content spawn_id",
    "report_show": "spawn_id",
    "report_search": "query spawn_id limit",
    "models_list": "all show_superseded",
    "models_refresh": "",
    "doctor": "",
}


@asynccontextmanager
async def connected(meridian):
    server = StdioServerParameters(command=str(MERIDIAN), args=["serve"], env=meridian.env, cwd=meridian.root)
    with open(meridian.home / "server.log", "a") as log:
        async with stdio_client(server, log) as streams, ClientSession(*streams) as client:
            await client.initialize()
            yield client


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    assert json.loads(result.content[0].text) == result.structured_content
    return result.structured_content


async def refusal(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error
    return result.content[0].text


def test_the_inherited_tools_take_their_arguments(meridian):
    async def listed():
        async with connected(meridian) as client:
            return {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}

    schemas = asyncio.run(listed())
    documented = (REPOSITORY / "docs/how-to/mcp.md").read_text().partition("| Area |")[2].partition("\n\n")[0]
    assert schemas.keys() == set(re.findall(r"`(\w+)`", documented))
    for name, arguments in INHERITED.items():
        assert {*arguments.replace("*", "").split(), "repo_root"} <= schemas[name]["properties"].keys(), name
        assert schemas[name].get("required", []) == [each[:-1] for each in arguments.split() if "*" in each], name


@pytest.mark.smoke
def test_tools_and_resources_give_what_the_command_line_gives(meridian):
    model = meridian.harness("echo", "echo Tokens expire in 15 minutes.")
    other = meridian.home / "other"
    other.mkdir()
    (meridian.root / ".env").write_bytes("FASTMCP_LOG_LEVEL=wrong".encode("utf-16"))

    async def use():
        async with connected(meridian) as client:
            ended = await call(client, "spawn_create", prompt="go", model=model, background=False)
            assert (ended["status"], ended["report"].strip()) == ("succeeded", "Tokens expire in 15 minutes.")
            assert await call(client, "spawn_show", spawn_id="p1") == meridian.show("p1")
            assert (await call(client, "report_search", query="expire"))["results"][0]["spawn_id"] == "p1"

            (resource,) = (await client.list_resources()).resources
            assert (await client.read_resource(resource.uri)).contents[0].text == "Tokens expire in 15 minutes."
            assert "Tokens" in (await client.read_resource("meridian://reports/@latest")).contents[0].text
            with pytest.raises(MCPError, match="The latest are p1"):
                await client.read_resource("meridian://reports/p9")

            old = {"model": model, "effort": "", "key": "", "template_vars": ["A=b=c"], "dry_run": True}
            assert (await call(client, "spawn_create", prompt="{{A}}", **old))["composed_prompt"] == "b=c"

            assert "The latest are p1" in await refusal(client, "spawn_show", spawn_id="p9")
            assert "Did you mean model?" in await refusal(client, "spawn_create", prompt="go", modle=model)
            assert "unknown key 'prompt_file'" in await refusal(client, "spawn_create", prompt_file="-")
            assert "not a duration" in await refusal(client, "spawn_wait", timeout="soon")
            assert "does not exist" in await refusal(client, "spawn_list", repo_root="/nonexistent")

            await call(client, "work_start", label="there", repo_root=str(other))
            assert len((await call(client, "spawn_list", view="all", limit="5", failed="false"))["spawns"]) == 1

    asyncio.run(use())
    assert (other / ".meridian/work/there").is_dir()
    assert not (meridian.state / "work/there").exists()


@pytest.mark.smoke
def test_a_result_fits_its_output_schema_even_from_files_edited_by_hand(meridian):
    meridian.run("-m", meridian.harness("echo", "echo Done."), "-p", "go")
    meridian.write(".meridian/spawns/p1/facts.json", '{"review": {"score": "high"}, "checks": 7, "denials": [1]}')
    meridian.write(".meridian/spawns/p1/params.json", '{"sandbox": 3, "warnings": [null]}')
    journal = meridian.state / "spawns.jsonl"
    journal.write_text(journal.read_text().replace('"child"', '"of-a-later-version"'))

    async def use():
        async with connected(meridian) as client:
            schemas = {tool.name: tool.output_schema for tool in (await client.list_tools()).tools}
            assert all(each["type"] == "object" for each in schemas.values())
            assert schemas["spawn_show"]["properties"]["changed_files"] == {
                "type": "array",
                "items": {"type": "string"},
            }
            assert (await call(client, "spawn_wait", spawn_id="p1"))["spawns"][0]["report"] == "Done."
            return await client.call_tool("spawn_show", {"spawn_id": "p1"})

    result = asyncio.run(use())
    assert (result.structured_content["kind"], result.structured_content["review"]) == ("of-a-later-version", {})
    assert json.loads(result.content[0].text)["review"] == {"score": "high"}


def test_waits_send_progress_block_nothing_and_can_be_cancelled(meridian, gated):
    quick = meridian.harness("quick", "echo done")

    async def use():
        async with connected(meridian) as client:
            await call(client, "spawn_create", prompt="go", model=gated)
            await call(client, "spawn_create", prompt="go", model=quick)
            messages = asyncio.Queue()

            async def progress(done, total, message):
                messages.put_nowait(message)

            wait = asyncio.create_task(client.call_tool("spawn_wait", {}, progress_callback=progress))
            while await messages.get() != "p1 running, p2 succeeded":
                pass
            more = [asyncio.create_task(client.call_tool("spawn_wait", {"spawn_id": "p1"})) for _ in range(45)]
            assert (await call(client, "spawn_wait", spawn_id="p1", timeout="0.1s"))["timed_out"]
            for task in (wait, *more):
                task.cancel()
            await asyncio.wait([wait, *more])
            assert (await call(client, "spawn_show", spawn_id="p1"))["status"] == "running"

    asyncio.run(use())
    meridian.write("open", "")
    outcomes = meridian("spawn", "wait", "--json").json()["spawns"]
    assert [(each["spawn_id"], each["status"]) for each in outcomes] == [("p1", "succeeded"), ("p2", "succeeded")]


def test_a_mission_wait_sends_progress_until_the_mission_ends(meridian):
    meridian.harness("held", f"until [ -e {meridian.root}/open ]; do sleep 0.1; done; touch made; echo done")
    meridian.write("plan.toml", 'goal = "Go"\nmodel = "held:m"\n[[task]]\nid = "a"\nprompt = "go"\n')
    assert meridian("mission", "run", "plan.toml").json()["mission_id"] == "m1"

    async def open_the_gate(done, total, message):
        meridian.write("open", "")

    async def use():
        async with connected(meridian) as client:
            return await client.call_tool("mission_wait", {"mission_id": "m1"}, progress_callback=open_the_gate)

    assert asyncio.run(use()).structured_content["status"] == "succeeded"


def test_stdout_holds_only_protocol_and_the_server_leaves_a_foreground_spawn_running(meridian, gated):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    arguments = {"prompt": "go", "model": gated, "background": False, "stream": True}
    create = {"name": "spawn_create", "arguments": arguments, "_meta": {"progressToken": "t"}}
    with meridian.start("serve", stdin=subprocess.PIPE, stderr=subprocess.PIPE) as server:

        def send(**message):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)

        send(id=1, method="initialize", params=hello)
        assert json.loads(server.stdout.readline())["result"]["serverInfo"]["name"] == "meridian"
        send(method="notifications/initialized")
        send(id=2, method="tools/call", params=create)
        assert json.loads(server.stdout.readline())["method"] == "notifications/progress"
        rest, errors = server.communicate()
    assert (server.returncode, errors) == (0, "")
    assert all(json.loads(line)["jsonrpc"] == "2.0" for line in rest.splitlines())
    meridian.write("open", "")
    assert meridian.wait("p1")["status"] == "succeeded"
