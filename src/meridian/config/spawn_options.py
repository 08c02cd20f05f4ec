"""The options of a spawn. Each is declared once, here, with an `Arg` for its flag and a `Scope` for where it goes."""

from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Annotated, Literal, NamedTuple

from meridian import schema
from meridian.config.choices import FULL_ACCESS_NAMES, Approval, Effort, ProofLevel, Sandbox
from meridian.errors import MeridianError
from meridian.schema import Arg, Duration, Field
from meridian.shapes import Json

THE_CONTINUED = "@continued"
"""What `--fork` with no id stands for: the spawn that `--continue` names."""


class Scope(NamedTuple):
    """Where an option may be set besides the command line, and which further spawns get its value."""

    inherit: Literal["record", "folder", "home"] | None = None
    """Where `--continue` and `--fork` find the earlier spawn's value, if they take it over.

    An agent can write the spawn's record and its folder. So an option that runs a command, sets a permission or
    decides a verdict must come from the user's home.
    """
    entrants: bool = True
    """Whether each entrant of a race gets it. If not, it applies to the race as a whole."""
    node: bool = False
    """Whether it is sent to the node under `--on`. If not, it takes effect on the caller's machine."""
    task: bool = False
    """Whether a task in a mission's plan may set it. Agents write plans, so no permission is among these."""
    profile: bool = False
    """Whether a profile may set it. In a project's profile, the values that its `Arg` calls `guarded` need trust."""
    setting: str = ""
    """The config key that gives its value when nothing else does, such as `defaults.effort`."""


class SpawnRequest(NamedTuple):
    """What a caller asks of a new spawn. Callers may pass fields by position, so a new one goes at the end."""

    prompt: Annotated[str, Arg("The task; - reads stdin", "-p --prompt", positional=True, stdin=True)] = ""
    prompt_file: Annotated[
        str | None,
        Arg("A file that holds the task; - reads stdin", local=True, shown="FILE"),
    ] = None
    model: Annotated[
        str | None,
        Arg("A model or an alias; `models list` names them", "-m --model", env="MERIDIAN_MODEL", shown="MODEL"),
        Scope(inherit="record", node=True, task=True, profile=True),
    ] = None
    harness: Annotated[
        str | None,
        Arg("The harness, if not the model's usual one", env="MERIDIAN_HARNESS", shown="NAME"),
        Scope(inherit="record", node=True, task=True, profile=True),
    ] = None
    agent: Annotated[
        str | None,
        Arg("A profile; `agents list` names them", "-a --agent", env="MERIDIAN_AGENT", shown="NAME"),
        Scope(inherit="record", task=True),
    ] = None
    skills: Annotated[
        Sequence[str],
        Arg("Skills to add, separated by commas", "-s --skills", shown="NAME"),
        Scope(inherit="folder", task=True, profile=True),
    ] = ()
    files: Annotated[Sequence[str], Arg("A file to point the agent to", "-f --file", shown="FILE")] = ()
    context_from: Annotated[Sequence[str], Arg("A spawn whose report and diff to hand over", "--from", shown="ID")] = ()
    context: Annotated[
        Literal["auto", "none"],
        Arg("`auto` adds the code that best matches the task"),
        Scope(task=True),
    ] = "none"
    template_vars: Annotated[Mapping[str, str], Arg("Fills {{KEY}} in the prompt", "--prompt-var")] = {}
    continue_from: Annotated[str | None, Arg("A spawn whose session to go on with", "--continue", shown="ID")] = None
    fork_from: Annotated[
        str | None,
        Arg("A spawn whose session to copy and go on with", "--fork", shown="ID", alone=THE_CONTINUED),
    ] = None
    desc: Annotated[str | None, Arg("A short label"), Scope(node=True)] = None
    work: Annotated[
        str | None, Arg("The work item; by default the active one", shown="NAME"), Scope(inherit="record")
    ] = None
    key: Annotated[str | None, Arg("If a spawn has this key, return it and start nothing"), Scope(entrants=False)] = (
        None
    )

    sandbox: Annotated[
        Sandbox | None,
        Arg("The permission level", env="MERIDIAN_SANDBOX", guarded=FULL_ACCESS_NAMES),
        Scope(inherit="home", node=True, profile=True),
    ] = None
    approval: Annotated[
        Approval | None,
        Arg("`confirm` denies every change; `yolo` is full access", env="MERIDIAN_APPROVAL", guarded=("yolo",)),
        Scope(inherit="home", node=True, profile=True),
    ] = None
    yolo: Annotated[bool, Arg("The same as --approval yolo", local=True)] = False
    effort: Annotated[
        Effort | None,
        Arg("The reasoning effort", env="MERIDIAN_EFFORT"),
        Scope(inherit="folder", node=True, task=True, profile=True, setting="defaults.effort"),
    ] = None
    autocompact: Annotated[
        int | None,
        Arg("Compact the context when this percentage is full", low=1, high=100, env="MERIDIAN_AUTOCOMPACT"),
        Scope(inherit="folder", node=True, profile=True),
    ] = None
    budget: Annotated[
        int | None,
        Arg("The most tokens in any one request of the worker", low=512),
        Scope(inherit="folder", node=True),
    ] = None
    vram: Annotated[
        float | None,
        Arg("Fit the worker's context in this much memory", low=0.1, shown="GB"),
        Scope(inherit="folder", node=True),
    ] = None
    max_steps: Annotated[
        int | None,
        Arg("The most steps that the worker takes in a turn", low=1),
        Scope(inherit="folder", node=True),
    ] = None
    passthrough_args: Annotated[
        Sequence[str],
        Arg("Raw arguments for the harness", "--", shown="ARGS"),
        Scope(node=True),
    ] = ()

    timeout: Annotated[
        Duration | None,
        Arg("The time limit of the whole run", env="MERIDIAN_TIMEOUT"),
        Scope(entrants=False, node=True, task=True, setting="defaults.timeout"),
    ] = None
    idle_timeout: Annotated[
        Duration | None,
        Arg("Fail after this long with no sign of life; 20m unless configured"),
        Scope(node=True, task=True, setting="defaults.idle_timeout"),
    ] = None
    max_cost: Annotated[
        float | None,
        Arg("The budget in USD, for this spawn and its descendants", low=0.000001, shown="USD"),
        Scope(entrants=False, node=True, task=True),
    ] = None
    max_tokens: Annotated[
        int | None,
        Arg("The budget in tokens, for this spawn and its descendants", low=1),
        Scope(entrants=False, node=True, task=True),
    ] = None
    after: Annotated[Sequence[str], Arg("A spawn that must succeed first", shown="ID"), Scope(entrants=False)] = ()

    worktree: Annotated[bool, Arg("Work on branch meridian/ID, in a worktree of its own")] = False
    checks: Annotated[
        Sequence[str],
        Arg("A command that must pass", "--check", shown="COMMAND", guarded=True),
        Scope(inherit="home", node=True, task=True, profile=True),
    ] = ()
    retries: Annotated[
        int | None,
        Arg("Further tries after a failed check or review; 2 by default", low=0, high=100),
        Scope(node=True, task=True, setting="checks.retries"),
    ] = None
    review: Annotated[
        bool,
        Arg("Have the change scored by a second agent"),
        Scope(inherit="home", node=True, task=True),
    ] = False
    reviewer: Annotated[
        str | None,
        Arg("The model that reviews; implies --review", shown="MODEL"),
        Scope(inherit="home", node=True, task=True),
    ] = None
    fallback: Annotated[
        Sequence[str],
        Arg("A model that takes over if this one fails", shown="MODEL"),
        Scope(node=True, task=True),
    ] = ()
    race: Annotated[
        Sequence[str],
        Arg("A model to run at the same time; the first to pass the checks wins", shown="MODEL"),
        Scope(task=True),
    ] = ()
    on: Annotated[
        str | None,
        Arg("Run in a worktree on another machine: a node with this label", shown="LABEL"),
        Scope(inherit="folder", task=True),
    ] = None

    dry_run: Annotated[bool, Arg("Show what would run, and who would pay")] = False
    preflight: Annotated[
        bool,
        Arg(
            "Fail at once if a check's program is missing",
            "--no-preflight",
            flag_help="Start the agent even if a check's program is missing",
        ),
        Scope(inherit="folder", node=True, task=True, profile=True),
    ] = True
    proof: Annotated[
        ProofLevel | None,
        Arg(
            "Grade passing checks. `report` only grades; `intact` fails weakened work; `proven` unproven work too",
            guarded=("off",),
        ),
        Scope(inherit="home", node=True, task=True, profile=True, setting="checks.proof"),
    ] = None
    may_change_tests: Annotated[
        Sequence[str],
        Arg("Tests whose change never counts as weakening them", shown="GLOB", guarded=True),
        Scope(inherit="home", node=True, task=True, profile=True),
    ] = ()
    wait_quota: Annotated[
        Duration | None,
        Arg("On a spent quota or a long rate limit, wait up to this long for the reset, then go on"),
        Scope(inherit="folder", node=True, task=True, profile=True),
    ] = None
    hidden_checks: Annotated[
        Sequence[str],
        Arg("A check whose command and output the agent is not given", "--hidden-check", shown="COMMAND", guarded=True),
        Scope(inherit="home", node=True, task=True, profile=True),
    ] = ()
    examiner: Annotated[
        str | None,
        Arg("A model that writes tests from the task alone, which the change must pass", shown="MODEL"),
        Scope(inherit="home", node=True, task=True, profile=True),
    ] = None
    pick: Annotated[
        Literal["first", "best"] | None,
        Arg("With --race: `best` lets all finish, and runs each one's tests on the others' code"),
        Scope(entrants=False, task=True, profile=True),
    ] = None
    confine: Annotated[
        bool | None,
        Arg(
            "Have the operating system enforce the --sandbox level, on checks and set-up too",
            "--confine --no-confine",
            guarded=(False,),
        ),
        Scope(inherit="home", node=True, task=True, profile=True),
    ] = None
    issue: Annotated[
        str | None,
        Arg("Take the task from this issue, by number or address", shown="N", or_number=True),
        Scope(inherit="home", entrants=False, task=True, profile=True),
    ] = None
    task_dir: Annotated[
        str | None,
        Arg("The folder to work in, and of relative -f paths; by default the work item's", shown="DIR", guarded=True),
        Scope(inherit="home", profile=True),
    ] = None

    def arguments(self) -> Json:
        """The fields that are set, as JSON. A field is set if it is neither its default nor an empty list."""
        defaults = self._field_defaults
        return {name: value for name, value in self._asdict().items() if value not in (defaults[name], [])}

    def select(self, wanted: Callable[[Scope], object]) -> Json:
        """The fields that are set and whose scope is `wanted`, as JSON."""
        return {name: value for name, value in self.arguments().items() if wanted(scope(name))}


@cache
def scope(option: str) -> Scope:
    declared = SpawnRequest.__annotations__[option].__metadata__
    return next((each for each in declared if isinstance(each, Scope)), Scope())


def fields(wanted: Callable[[Scope], object]) -> list[Field]:
    """The options whose scope is `wanted`."""
    return [field for field in schema.fields(SpawnRequest) if wanted(scope(field.name))]


def negation(field: Field) -> str | None:
    """The key that sets a switch's opposite: `no_preflight` for `--no-preflight`. None for any other option."""
    return f"no_{field.name}" if field.arg.flags == f"--no-{field.name.replace('_', '-')}" else None


@contextmanager
def concerning(option: str) -> Generator[None, None, None]:
    """Note on an error from this block which option it refuses, so that a plan's author can be shown the line."""
    try:
        yield
    except MeridianError as error:
        error.option = error.option or option
        raise
