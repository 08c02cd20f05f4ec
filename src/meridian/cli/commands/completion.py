"""Complete commands in a shell.

The scripts ask `meridian` for each word, so they never fall behind its commands.
"""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Literal, TypedDict

from meridian.cli.parse import GLOBALS, PRIMARY, SPELLINGS, expand_spellings, listed, spellings, split_leading_globals
from meridian.errors import MeridianError, UsageError
from meridian.ops._operation import operation
from meridian.schema import Arg, Field
from meridian.store import files
from meridian.store.project import Project

Shell = Literal["bash", "zsh", "fish"]

_SCRIPTS = {
    "bash": """\
_meridian() {
    local word
    COMPREPLY=()
    while IFS= read -r word; do COMPREPLY+=("$word"); done \\
        < <(meridian completion words --format text -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _meridian meridian
""",
    "zsh": """\
#compdef meridian
_meridian() {
    local -a found
    found=(${(f)"$(meridian completion words --format text -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
    if (( $#found )); then compadd -a found; else _files; fi
}
if [[ $funcstack[1] == _meridian ]]; then _meridian "$@"; else compdef _meridian meridian; fi
""",
    "fish": """\
function __meridian_words
    set -l typed (commandline -opc)
    set -l current (commandline -ct)
    set -l found (meridian completion words --format text -- $typed[2..] "$current" 2>/dev/null)
    if set -q found[1]; printf '%s\\n' $found; else; __fish_complete_path "$current"; end
end
complete -c meridian -f -a '(__meridian_words)'
""",
}
_NEXT_STEPS = {
    "bash": "New shells load it if the bash-completion package is installed; else add to ~/.bashrc: source {path}",
    "zsh": "Add to ~/.zshrc, before compinit: fpath+=({path.parent})",
    "fish": "New shells load it.",
}
_RECENT_SPAWNS = 20


class CompletionScript(TypedDict):
    script: str


class InstalledCompletion(TypedDict):
    shell: str
    path: str
    next_step: str


class CompletionWords(TypedDict):
    words: list[str]


@operation("completion bash", text=lambda result: result["script"])
def bash(project: Project) -> CompletionScript:
    """Print the completion script for bash."""
    return {"script": _SCRIPTS["bash"]}


@operation("completion zsh", text=lambda result: result["script"])
def zsh(project: Project) -> CompletionScript:
    """Print the completion script for zsh."""
    return {"script": _SCRIPTS["zsh"]}


@operation("completion fish", text=lambda result: result["script"])
def fish(project: Project) -> CompletionScript:
    """Print the completion script for fish."""
    return {"script": _SCRIPTS["fish"]}


@operation("completion install", text=lambda result: f"Wrote {result['path']}\n{result['next_step']}")
def install(
    project: Project, shell: Annotated[Shell | None, Arg("By default $SHELL", "--shell", positional=True)] = None
) -> InstalledCompletion:
    """Put the completion script where the shell looks for it. No start-up file is changed."""
    name = shell or Path(os.environ.get("SHELL", "")).name
    if name not in _SCRIPTS:
        raise UsageError("$SHELL is not bash, zsh or fish", "Name one: meridian completion install bash")
    path = {
        "bash": _home("XDG_DATA_HOME", ".local/share") / "bash-completion/completions/meridian",
        "zsh": _home("ZDOTDIR", "") / ".zfunc/_meridian",
        "fish": _home("XDG_CONFIG_HOME", ".config") / "fish/completions/meridian.fish",
    }[name]
    path.parent.mkdir(parents=True, exist_ok=True)
    files.replace(path, _SCRIPTS[name])
    return {"shell": name, "path": str(path), "next_step": _NEXT_STEPS[name].format(path=path)}


@operation("completion words", text=lambda result: "\n".join(result["words"]), listed=False)
def words(
    project: Project, typed: Annotated[Sequence[str], Arg("The words so far; the last is completed", "--")] = ()
) -> CompletionWords:
    """Print what a command line may go on with. The scripts call this."""
    *before, last = typed or [""]
    try:
        found = set(_candidates(project, before, last))
    except MeridianError:
        found = set[str]()
    # Names come from a project's files, and bash puts a completion on the command line unquoted.
    return {"words": sorted(word for word in found if word.startswith(last) and _needs_no_quotes(word))}


def _home(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default)


def _needs_no_quotes(word: str) -> bool:
    return all(each.isalnum() or each in "-_.:/@" for each in word)


def _candidates(project: Project, typed: list[str], last: str) -> Iterable[str]:
    """What may follow the words `typed`: a flag's value, a flag, a command's next word, or its first argument."""
    typed = [word for word in typed if word != "="]  # Bash makes three words of `--format=json`.
    before = expand_spellings(split_leading_globals(typed)[1])
    commands = {tuple(each.name.split()): each for each in listed()}
    name = max((each for each in commands if tuple(before[: len(each)]) == each), key=len, default=())
    is_primary = not before or before[0].startswith("-")
    command = commands.get((PRIMARY,) if is_primary else name)
    fields = [*(command.fields if command else ()), *GLOBALS]
    flags = {flag: field for field in fields for flag in spellings(field) if flag != "--"}
    if typed and (field := flags.get(typed[-1])) and field.kind != "bool":
        return _values(project, name, field)
    if last.startswith("-"):
        return flags
    depth = len(before)
    longer_names = [each for each in (*commands, *SPELLINGS) if each[:depth] == tuple(before) and len(each) > depth]
    if longer_names:
        return [each[depth] for each in longer_names]
    first = next((field for field in fields if field.arg.positional), None)
    if first and (depth == len(name) or first.kind == "list"):
        return _values(project, name, first)
    return ()


def _values(project: Project, command: tuple[str, ...], field: Field) -> Iterable[str]:
    """The values that a flag or an argument can take in this project."""
    from meridian import work
    from meridian.catalog import models, profiles, skills
    from meridian.config import overview
    from meridian.records import history

    match (command[0] if command and field.arg.positional else "", field.name):
        case (_, "agent") | ("agents", "name"):
            return [each.name for each in profiles.listing(project).items]
        case (_, "skills") | ("skills", "name"):
            return [each.name for each in skills.listing(project).items]
        case (_, "model" | "fallback" | "race" | "reviewer"):
            return models.aliases(project)
        case (_, "work" | "work_id"):
            return [each.name for each in work.every(project)]
        case (_, "spawn_id" | "spawn_ids" | "after" | "context_from"):
            return [each.id for each in history.select(project, limit=_RECENT_SPAWNS)]
        case ("config", "key"):
            return [name for name in overview.names() if ".NAME." not in name]
        case _:
            return field.choices
