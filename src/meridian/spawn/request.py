"""What a caller asks of a new spawn."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, NamedTuple

from meridian.config.choices import Approval, Effort, Sandbox
from meridian.schema import Arg, Duration
from meridian.shapes import Json


class SpawnRequest(NamedTuple):
    prompt: Annotated[str, Arg("The task; - reads stdin", "-p --prompt", positional=True, stdin=True)] = ""
    prompt_file: Annotated[str | None, Arg("A file that holds the task; - reads stdin", local=True, shown="FILE")] = (
        None
    )
    model: Annotated[
        str | None,
        Arg("A model or an alias; `models list` names them", "-m --model", env="MERIDIAN_MODEL", shown="MODEL"),
    ] = None
    harness: Annotated[
        str | None, Arg("The harness, if not the model's usual one", env="MERIDIAN_HARNESS", shown="NAME")
    ] = None
    agent: Annotated[
        str | None, Arg("A profile; `agents list` names them", "-a --agent", env="MERIDIAN_AGENT", shown="NAME")
    ] = None
    skills: Annotated[Sequence[str], Arg("Skills to add, separated by commas", "-s --skills", shown="NAME")] = ()
    files: Annotated[Sequence[str], Arg("A file to point the agent to", "-f --file", shown="FILE")] = ()
    context_from: Annotated[Sequence[str], Arg("A spawn whose report and diff to hand over", "--from", shown="ID")] = ()
    context: Annotated[Literal["auto", "none"], Arg("`auto` adds the code that best matches the task")] = "none"
    template_vars: Annotated[Mapping[str, str], Arg("Fills {{KEY}} in the prompt", "--prompt-var")] = {}
    continue_from: Annotated[str | None, Arg("A spawn whose session to go on with", "--continue", shown="ID")] = None
    fork_from: Annotated[str | None, Arg("A spawn whose session to copy and go on with", "--fork", shown="ID")] = None
    desc: Annotated[str | None, Arg("A short label")] = None
    work: Annotated[str | None, Arg("The work item; else the active one", shown="NAME")] = None
    key: Annotated[str | None, Arg("The same key again returns the same spawn")] = None

    sandbox: Annotated[Sandbox | None, Arg("The permission level", env="MERIDIAN_SANDBOX")] = None
    approval: Annotated[
        Approval | None, Arg("`confirm` denies every change; `yolo` is full access", env="MERIDIAN_APPROVAL")
    ] = None
    yolo: Annotated[bool, Arg("The same as --approval yolo", local=True)] = False
    effort: Annotated[Effort | None, Arg("The reasoning effort", env="MERIDIAN_EFFORT")] = None
    autocompact: Annotated[
        int | None, Arg("Compact the context when this percentage is full", low=1, high=100, env="MERIDIAN_AUTOCOMPACT")
    ] = None
    budget: Annotated[int | None, Arg("The most tokens in any one request of the worker", low=512)] = None
    vram: Annotated[float | None, Arg("Size the worker's context for this many GB", low=0.1, shown="GB")] = None
    max_steps: Annotated[int | None, Arg("The worker's step limit; else that of its tier", low=1)] = None
    passthrough_args: Annotated[Sequence[str], Arg("Raw arguments for the harness", "--", shown="ARGS")] = ()

    timeout: Annotated[Duration | None, Arg("The limit on the whole run", env="MERIDIAN_TIMEOUT")] = None
    idle_timeout: Annotated[Duration | None, Arg("The limit on silence; 20m unless configured")] = None
    max_cost: Annotated[float | None, Arg("USD for this spawn and all its descendants", low=0.000001, shown="USD")] = (
        None
    )
    max_tokens: Annotated[int | None, Arg("Tokens for this spawn and all its descendants", low=1)] = None
    after: Annotated[Sequence[str], Arg("A spawn that must succeed first", shown="ID")] = ()

    worktree: Annotated[bool, Arg("Work on branch meridian/ID, in a worktree of its own")] = False
    checks: Annotated[Sequence[str], Arg("A command that must pass", "--check", shown="COMMAND")] = ()
    retries: Annotated[
        int | None, Arg("Further tries after a failed check or review; 2 by default", low=0, high=100)
    ] = None
    review: Annotated[bool, Arg("Have the change scored by a second agent")] = False
    reviewer: Annotated[str | None, Arg("The model that reviews; implies --review", shown="MODEL")] = None
    fallback: Annotated[Sequence[str], Arg("A model that takes over if this one fails", shown="MODEL")] = ()
    race: Annotated[
        Sequence[str], Arg("A model to run at the same time; the first to pass the checks wins", shown="MODEL")
    ] = ()
    on: Annotated[str | None, Arg("Run in a worktree on another machine: a node with this label", shown="LABEL")] = None

    dry_run: Annotated[bool, Arg("Show what would run, and who would pay")] = False

    def arguments(self) -> Json:
        """The fields that are set, as JSON."""
        return {name: value for name, value in self._asdict().items() if value != self._field_defaults[name]}


class Role(NamedTuple):
    """How our own programs, such as a mission's conductor, place a spawn. Callers cannot set these."""

    kind: str = "child"
    program: str = ""
    """One of our modules, to run instead of an agent. It speaks the native stream and gets the prompt on stdin."""
    command: Sequence[str] = ()
    """What to run in place of a vendor's program."""
    exempt: bool = False
    """It is part of its parent's job, like a reviewer, and so takes up neither depth nor room in the tree."""
    attended: bool = False
    untrusted: bool = False
    """It goes on with what an agent in a sandbox asked for, whoever starts it now."""
    base: str | None = None
    """The commit that its worktree starts from."""
    mission_id: str | None = None
    task_id: str | None = None
