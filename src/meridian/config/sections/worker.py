"""The built-in worker: its limits, its rules on tools, its hooks and its reach."""

from typing import Annotated, Literal, NamedTuple

from meridian.schema import Arg, Duration

TierName = Literal["auto", "small", "medium", "large"]
PlannerName = Literal["auto", "none", "rules", "flat", "tree", "hierarchical"]


class Settings(NamedTuple):
    max_steps: Annotated[
        int | None, Arg("The limit on steps in a turn; by default the tier's", low=1, env="MERIDIAN_MAX_STEPS")
    ] = None
    tier: Annotated[TierName, Arg("The tier; `auto` goes by the model's size and context")] = "auto"
    planner: Annotated[PlannerName, Arg("`auto` plans only a task of several parts, as the tier says")] = "auto"
    command_timeout: Annotated[Duration, Arg("The limit on a command for which the model sets none")] = "10m"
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
    pass_env: Annotated[tuple[str, ...], Arg("Secret variables that commands get all the same", guarded=True)] = ()
    search_url: Annotated[str, Arg("The address of a SearXNG server, for `web_search`", guarded=True)] = ""
    private_hosts: Annotated[
        tuple[str, ...], Arg("Private hosts or networks (CIDR) that `web_fetch` may reach", guarded=True)
    ] = ()
