"""What a spawn gets when neither its flags nor its profile say."""

from typing import Annotated, NamedTuple

from meridian.config.choices import FULL_ACCESS_NAMES, Approval, Effort, Sandbox
from meridian.schema import Arg, Duration


class Settings(NamedTuple):
    model: Annotated[str, Arg("The model, or an alias", env="MERIDIAN_DEFAULT_MODEL")] = ""
    harness: Annotated[str, Arg("The harness when no model is named", env="MERIDIAN_DEFAULT_HARNESS")] = ""
    agent: Annotated[str, Arg("A spawn's profile; else `subagent`", env="MERIDIAN_DEFAULT_AGENT")] = ""
    primary_agent: Annotated[str, Arg("The primary session's profile", env="MERIDIAN_PRIMARY_AGENT")] = "orchestrator"
    sandbox: Annotated[Sandbox, Arg("The permission level", guarded=FULL_ACCESS_NAMES)] = "workspace-write"
    approval: Annotated[Approval, Arg("`confirm` denies every change; `yolo` is full access", guarded=("yolo",))] = (
        "default"
    )
    confine: Annotated[bool, Arg("Whether spawns run as with --confine", guarded=(False,))] = False
    effort: Annotated[Effort | None, Arg("The reasoning effort")] = None
    timeout: Annotated[Duration | None, Arg("The time limit of a whole run")] = None
    idle_timeout: Annotated[Duration, Arg("How long a spawn may show no sign of life")] = "20m"
    max_depth: Annotated[int, Arg("How deep spawns may nest", low=0, high=16, env="MERIDIAN_MAX_DEPTH")] = 3
    max_tree_size: Annotated[int, Arg("How many spawns one tree may hold", low=1, env="MERIDIAN_MAX_TREE_SIZE")] = 50
    max_retries: Annotated[
        int, Arg("How often to repeat a run that an outage stopped at its start", low=0, env="MERIDIAN_MAX_RETRIES")
    ] = 3
    retry_backoff_seconds: Annotated[
        float, Arg("The pause before the first such repeat; it doubles", low=0, env="MERIDIAN_RETRY_BACKOFF_SECONDS")
    ] = 0.25
    unsandboxed_children: Annotated[
        bool, Arg("Whether a sandboxed spawn may start a child on a harness that has no OS sandbox", guarded=(True,))
    ] = True
    documents: Annotated[
        tuple[str, ...], Arg("Files, such as a definition of done, that go into every spawn's instructions")
    ] = ()
