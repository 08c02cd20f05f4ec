"""The worker, Meridian's own agent: its limits, its rules on tools, its hooks and its network access."""

from typing import Annotated, Literal, NamedTuple

from meridian.schema import Arg, Duration

TierName = Literal["auto", "small", "medium", "large"]
PlannerName = Literal["auto", "none", "rules", "flat", "tree", "hierarchical"]


class Settings(NamedTuple):
    max_steps: Annotated[
        int | None, Arg("The limit on steps in a turn; by default the tier's", low=1, env="MERIDIAN_MAX_STEPS")
    ] = None
    tier: Annotated[TierName, Arg("The tier, which sets tools and limits; `auto` goes by the model's size")] = "auto"
    planner: Annotated[PlannerName, Arg("How a task is planned; `auto` plans only a task of several parts")] = "auto"
    command_timeout: Annotated[Duration, Arg("The time limit of a command, unless the model sets one")] = "10m"
    allow: Annotated[tuple[str, ...], Arg("Calls that need no approval, as TOOL or TOOL(PATTERN)", guarded=True)] = ()
    ask: Annotated[tuple[str, ...], Arg("Calls that need approval; with nobody there they are denied")] = ()
    deny: Annotated[tuple[str, ...], Arg("Calls that are always refused")] = ()
    before_tool: Annotated[
        tuple[str, ...], Arg("Commands that get each call as JSON on stdin; one that fails blocks it", guarded=True)
    ] = ()
    after_tool: Annotated[
        tuple[str, ...], Arg("Commands that get each call and its result; the model sees their output", guarded=True)
    ] = ()
    linters: Annotated[
        dict[str, str] | None, Arg("By file pattern, a command to run on each edited file", guarded=True)
    ] = None
    network: Annotated[bool, Arg("Whether sandboxed commands may use the network", guarded=(True,))] = False
    pass_env: Annotated[
        tuple[str, ...], Arg("Variables that commands get although they look like secrets", guarded=True)
    ] = ()
    search_url: Annotated[str, Arg("The address of a SearXNG server, for `web_search`", guarded=True)] = ""
    private_hosts: Annotated[
        tuple[str, ...], Arg("Private hosts or networks (CIDR) that `web_fetch` may reach", guarded=True)
    ] = ()
