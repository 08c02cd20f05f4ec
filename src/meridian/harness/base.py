"""What a harness module provides, and what it is given."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol, cast

from meridian.config.choices import Level
from meridian.shapes import Json, as_objects, as_text

if TYPE_CHECKING:
    from meridian.harness.events import Event, Fragment


class MovableHome(NamedTuple):
    """A harness's own folder, if it must be able to make files there. A confined one is given a stand-in."""

    variable: str
    """The variable that moves it."""
    path: str
    subfolder: str = ""
    """Its name under the folder that the variable gives, if it is not that folder itself."""
    unshared: Sequence[str] = ()
    """Patterns for the files in it that the harness had better make anew than find read-only."""


class Footprint(NamedTuple):
    """What a harness needs outside its working folder. Under `--confine` it gets no more than this.

    A path may start with `~` or with `${VARIABLE:-DEFAULT}`, and a folder ends with a slash.
    """

    state: Sequence[str] = ()
    """Where it keeps sessions, which it may write. Name the narrowest paths that work. Missing ones are made."""
    settings: Sequence[str] = ()
    """What it takes commands or rules from, which it may never write. A relative path is one in the project."""
    login: Sequence[str] = ()
    """The files that hold its credentials. No other harness, and no check, may read them."""
    hosts: Sequence[str] = ()
    """Where its models are served and its login is renewed. `*.example.com` stands for the hosts under that one."""
    address_variables: Sequence[str] = ()
    """The variables that give another URL for its models."""
    needed: Mapping[str, str] = {}
    """Files among its settings that it would make, and cannot start without. They are made first, with this text."""
    address_files: Sequence[str] = ()
    """The user's files that may give one, under a key such as `base_url`."""
    home: MovableHome | None = None


class Quirks(NamedTuple):
    """How harnesses differ. The supervisor reads these, and never compares names."""

    program: str = ""
    """A vendor's executable, which must be on PATH."""
    install: str = ""
    """The command that installs it."""
    tested: str = ""
    """The version that the module is tested with."""
    structured: bool = True
    """Its stdout is JSON events; otherwise stdout is the report."""
    script: str = ""
    """A pattern for the path of the script that its executable starts, if that has another name."""
    sessions: bool = True
    forks: bool = True
    """It can copy a session."""
    is_told_session: bool = False
    """It names its session only at the end, so it is given an id to use: `Launch.new_session`."""
    slash_commands: bool = False
    """It would run a prompt that starts with a slash as a command of its own."""
    steerable: bool = False
    """It reads further messages from stdin while it works. The module then has `message(id, text)`."""
    system_prompt: bool = True
    """It takes instructions apart from the task; otherwise they go before the task."""
    system_is_fixed: bool = False
    """A resumed session keeps its first instructions and ignores new ones."""
    side_log: bool = False
    """It keeps a log with facts that stdout lacks. The module then is a `Logging` harness."""
    retries_on_stderr: bool = False
    """Its stderr announces each retry in a known form. The module then has `parse_stderr(line)`."""
    delegates: bool = False
    """It is a program of ours that has other spawns do the work, such as a race or a mission's conductor."""
    os_sandbox: bool = False
    """The operating system holds its commands to the sandbox level."""
    ask_tool: bool = False
    """It has a tool of its own for questions, and so is not told of `meridian ask`."""
    reports_cost: bool = False
    """It gives its cost itself, so no list price is needed."""
    longest_prompt: int = 16_000_000
    """In characters."""
    provider: str = ""
    """The maker of its models, by OpenTelemetry's name; empty if it runs those of many."""
    account_variables: str = ""
    """A pattern for the names of the variables that choose the account which pays."""
    footprint: Footprint = Footprint()

    @property
    def confines_itself(self) -> bool:
        """Whether it is our own agent, which puts each of its commands in our sandbox instead of running in one."""
        return self.os_sandbox and not self.program


class Launch(NamedTuple):
    """One run of a harness."""

    model: str = ""
    cwd: str = ""
    sandbox: Level = "workspace-write"
    approval: str = "default"
    effort: str | None = None
    session: str | None = None
    """The harness's session to resume."""
    fork: bool = False
    system_file: str = ""
    """A file of instructions to add to the system prompt; empty if there are none."""
    system: str = ""
    """The text of that file."""
    prompt_file: str = ""
    writable: Sequence[str] = ()
    """Folders outside `cwd` that the agent must be able to write."""
    tools: Sequence[str] = ()
    """If not empty, the only tools allowed, by Claude Code's names."""
    disallowed_tools: Sequence[str] = ()
    mcp_tools: Sequence[str] = ()
    autocompact: int | None = None
    max_cost: float | None = None
    """What is left of the tree's budget."""
    max_tokens: int | None = None
    context_budget: int | None = None
    vram: float | None = None
    max_steps: int | None = None
    attended: bool = False
    """A person is watching, so the agent may ask for approval and should stream its text."""
    command: Sequence[str] = ()
    """From `[harnesses.NAME]`: the program to run."""
    extra_args: Sequence[str] = ()
    may_ask: bool = False
    """Whether the agent may end its spawn with a question."""
    checks: Sequence[str] = ()
    """The spawn's checks, without the hidden ones."""
    own_words_file: str = ""
    """A file with the part of the prompt that the caller gave; empty if that is the whole prompt."""
    approved_tools: Sequence[str] = ()
    """Tools that need no approval where the agent may write. Other tools remain."""
    first_message: str = ""
    """For an interactive session: what the person says to open it."""
    new_session: str = ""
    """The id for the session that this run begins, if the harness must be told one."""
    confined: bool = False
    """Our OS sandbox holds the harness, which must then start no sandbox of its own: one cannot run in the other."""

    @property
    def limited_tools(self) -> list[str]:
        """Approved rules such as `Bash(rg *)` whose tool is not approved whole. That tool is held to these."""
        return [rule for rule in self.approved_tools if tool_of(rule) not in self.approved_tools]

    def own_file(self, name: str) -> str:
        """The path for one of `Command.files`, in a folder that the agent cannot write."""
        return os.path.join(os.path.dirname(self.prompt_file), name)

    @property
    def may_write(self) -> bool:
        """Whether the agent may change files. With `confirm` it may not, as a vendor's harness has nobody to ask."""
        return self.sandbox != "read-only" and self.approval != "confirm"


class Command(NamedTuple):
    argv: Sequence[str]
    env: Mapping[str, str] = {}
    warnings: Sequence[str] = ()
    """Each setting that this harness cannot honour."""
    files: Mapping[str, str] = {}
    """The text of each file to write before it starts, by a path from `Launch.own_file`."""


class Harness(Protocol):
    QUIRKS: Quirks

    def command(self, launch: Launch) -> Command:
        """The command for one turn. It must have no side effects, since `--dry-run` calls it too."""
        ...

    def parse(self, event: Json) -> "Iterable[Event | Fragment]":
        """Translate one line of stdout. A line of an unknown kind yields nothing."""
        ...


class Steerable(Harness, Protocol):
    def message(self, message_id: str, text: str) -> Json: ...


class Logging(Harness, Protocol):
    def find_log(self, session: str) -> Path | None: ...

    def subagent_logs(self, log: Path, session: str) -> Iterable[Path]:
        """The logs of the session's sub-agents, at any depth, given its own."""
        ...

    def parse_log(self, entry: Json, since: str, *, nested: bool) -> "Iterable[Event]":
        """Translate one line of a log. This run began at the time `since`. `nested` is true in a sub-agent's log."""
        ...


class Retrying(Harness, Protocol):
    def parse_stderr(self, line: str) -> "Iterable[Event]": ...


class Vendor(Harness, Protocol):
    def account(self, folder: Path) -> str:
        """Who will pay for a run in this folder, as far as the environment and the harness's settings show."""
        ...


FIRST_VENDORS = ("claude", "codex", "opencode")
"""The vendors of version 0.1.0. A user may have given the name of any later one to a harness or a provider."""


def _vendors() -> tuple[str, ...]:
    """The modules in `vendors/`, in the order in which one is chosen when no model is named. None is imported."""
    listed = sorted(os.listdir(os.path.join(os.path.dirname(__file__), "vendors")))
    found = (name[:-3].replace("_", "-") for name in listed if name.endswith(".py") and name[0].isalpha())
    return tuple(dict.fromkeys([*FIRST_VENDORS, *found]))


VENDORS = _vendors()
ADAPTERS = (*VENDORS, "worker", "text", "acp", "native", "remote")
EDIT_TOOLS = ("Edit", "Write", "NotebookEdit")
# Our commands that even a read-only agent may run.
READING_COMMANDS = (
    *(f"meridian spawn {verb}" for verb in ("show", "list", "log", "diff", "files", "tree", "children", "stats")),
    *(f"meridian {words}" for words in ("report show", "report search", "session", "code", "memory search", "why")),
    *(f"meridian {words}" for words in ("ask", "context", "skills show", "skills list", "agents list", "work show")),
    *(f"meridian {words}" for words in ("work current", "work list", "work sessions", "mars models list")),
)


def load(adapter: str) -> Harness:
    package = "meridian.harness.vendors" if adapter in VENDORS else "meridian.harness"
    return cast(Harness, import_module(f"{package}.{adapter.replace('-', '_')}"))


def options(values: Mapping[str, object]) -> list[str]:
    """Arguments for a command line: `--flag=value`, or `--flag` alone for True. Empty values are left out."""
    return [flag if value is True else f"{flag}={value}" for flag, value in values.items() if value]


def ignored(harness: str, launch: Launch, but: Sequence[str] = ()) -> list[str]:
    """A warning for each setting in use that the harness ignores. `but` names the settings that it does apply."""
    lists = ("tools", "disallowed_tools", "mcp_tools", "limited_tools")
    used = {"read_only": "read-only"} if not (launch.may_write or launch.confined) else {}
    used |= {name: name for name in ("effort", "autocompact") if getattr(launch, name)}
    used |= {name: f"the profile's {name.replace('_', '-')}" for name in lists if getattr(launch, name)}
    return [f"{harness} cannot apply {words}" for name, words in used.items() if name not in but]


def tool_of(rule: str) -> str:
    """The tool that a rule is about: `Bash` for `Bash(git log *)`."""
    return rule.partition("(")[0]


def login_or_keys(harness: str) -> str:
    """Who pays for a harness that runs the models of many providers."""
    login = f"{harness}'s login for the model's provider"
    keys = sorted(name for name in os.environ if name.endswith("_API_KEY") and os.environ[name])
    return f"{login}, or else its key among {', '.join(keys)}" if keys else login


def without_slash(prompt: str) -> str:
    """The prompt, so that a harness does not take it for one of its own commands and keep it from the model."""
    return f"Task:\n{prompt}" if prompt.lstrip().startswith("/") else prompt


def toml_string(text: str) -> str:
    """The text as a TOML string. That is a JSON string, except that DEL must be escaped too."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def content_text(content: object) -> str:
    """The text of a message, which model APIs give as a string or as a list of blocks."""
    return as_text(content) or "\n".join(as_text(block.get("text")) for block in as_objects(content))
