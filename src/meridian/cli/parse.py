"""Turn argv into an operation and its arguments.

The parser is our own because importing one such as click would take longer than all of `meridian show`.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from meridian import schema
from meridian.errors import UsageError, suggest
from meridian.ops import _operation
from meridian.ops._operation import Operation
from meridian.records.spawn import is_spawn_id
from meridian.schema import Arg, Field
from meridian.shapes import Json
from meridian.text import nearest, one_line

PACKAGES = ("meridian.ops", "meridian.cli.commands")
GLOBALS = (
    Field("json", "bool", False, Arg("Print one JSON value")),
    Field("format", "str", None, Arg("The form of the output"), ("text", "json")),
    Field("config", "str", None, Arg("A config file that wins over the project's and the user's", shown="FILE")),
    Field("help", "bool", False, Arg("Show help", "-h --help")),
    Field("version", "bool", False, Arg("Show the version")),
    Field("unattended", "bool", False, Arg("Accepted for old scripts: no command asks", "--yes --no-input --human")),
)
PRIMARY = "primary"
_MOST_WORDS_IN_A_NAME = 3
# Other spellings of a command's first words.
SPELLINGS = {
    ("spawn", "report"): ("report",),
    ("spawn", "create"): ("spawn",),
    **{(word,): ("spawn", word) for word in ("wait", "show", "list", "cancel", "answer", "stats")},
    **{(harness,): (PRIMARY, f"--harness={harness}") for harness in ("claude", "codex", "opencode")},
}

# What other tools call their commands. Taken for a prompt, each would start an agent.
_GUESSED_COMMANDS = ("help", "status", "ls", "ps", "stop", "kill", "done", "run", "new", "start", "resume", "info")
# Commands of meridian-cli that its packages teach, and that have nothing to do with running agents.
_NOT_OURS = {
    "kg": "checks Markdown links",
    "mermaid": "checks diagrams",
    "qi": "maintains the agent notes of folders",
    "artifact": "serves HTML",
}


class Call(NamedTuple):
    """A command line, parsed."""

    name: str
    """The command's words. Empty, or only a group's, if `operation` is None."""
    operation: Operation | None
    arguments: Json
    options: Json
    """The global flags."""


def spellings(field: Field) -> list[str]:
    """The flags that set a field. One that is true by default has a flag that starts with `--no-`."""
    if field.arg.flags or field.arg.positional:
        return [flag for flag in field.arg.flags.split() if flag != "-"]
    name = field.name.replace("_", "-")
    return [f"--no-{name}" if field.default is True else f"--{name}"]


def expand_spellings(words: list[str]) -> list[str]:
    """The words, with a short form such as `wait` replaced by the command that it stands for."""
    for short, meant in SPELLINGS.items():
        if tuple(words[: len(short)]) == short:
            return [*meant, *words[len(short) :]]
    return words


def listed(group: str = "") -> list[Operation]:
    """The commands that help shows."""
    return [each for each in _operation.everything(PACKAGES, group) if each.listed]


def parse(argv: Sequence[str]) -> Call:
    global_flags, rest = split_leading_globals(argv)
    if rest and rest[0] in ("help", "version"):
        global_flags.append(f"--{rest.pop(0)}")
    rest = expand_spellings(rest)
    words = list(_leading_words(rest))[:_MOST_WORDS_IN_A_NAME]
    if not words:
        options, _ = _read(GLOBALS, global_flags, "")
        if "help" in options or "version" in options:
            return Call("", None, {}, options)
        if primary := _operation.find(PRIMARY, PACKAGES):
            return _call(primary, [*global_flags, *rest])
    if words and (purpose := _NOT_OURS.get(words[0])):
        raise UsageError(f"Meridian has no `{words[0]}`, which in meridian-cli {purpose}. Do without it.", "")
    for length in range(len(words), 0, -1):
        if found := _operation.find(" ".join(words[:length]), PACKAGES):
            return _call(found, [*global_flags, *rest[length:]])
    return _group(words, [*global_flags, *rest[len(words) :]])


def _leading_words(tokens: Sequence[str]) -> Iterator[str]:
    for token in tokens:
        if not token.replace("-", "").isalpha() or token.startswith("-"):
            return
        yield token


def split_leading_globals(argv: Sequence[str]) -> tuple[list[str], list[str]]:
    """The global flags that stand before or between the command's words, and all the other tokens."""
    flags = {flag: field for field in GLOBALS for flag in spellings(field)}
    early: list[str] = []
    words: list[str] = []
    tokens = list(argv)
    while tokens:
        if field := flags.get(tokens[0].partition("=")[0]):
            taken = 1 if field.kind == "bool" or "=" in tokens[0] else 2
            early += tokens[:taken]
            del tokens[:taken]
        elif tokens[0].startswith("-"):
            break
        else:
            words.append(tokens.pop(0))
    return early, words + tokens


def _group(words: list[str], tokens: list[str]) -> Call:
    """The call for words that name a group of commands, such as `mission`. Any other words are refused."""
    names = [each.name.split() for each in listed()]
    words = words or tokens[:1]
    for depth, word in enumerate(words):
        valid = {name[depth] for name in names if name[:depth] == words[:depth] and len(name) > depth}
        if word in valid:
            continue
        in_groups = [" ".join(name) for name in names if name[1:] == [word]]
        if depth == 0 and in_groups:
            raise UsageError(f"unknown command '{word}'", f"Did you mean {' or '.join(in_groups)}?")
        raise _unknown_command(words[: depth + 1], valid)
    return Call(" ".join(words), None, {}, _read(GLOBALS, tokens, " ".join(words))[0])


def _unknown_command(words: list[str], valid: set[str], then: str = "") -> UsageError:
    advice = [suggest(words[-1], valid), then, _see_help(" ".join(words[:-1]))]
    return UsageError(f"unknown command '{one_line(' '.join(words), 60)}'", " ".join(part for part in advice if part))


def _see_help(command: str) -> str:
    return f"See `{' '.join(['meridian', *command.split(), '--help'])}`."


def _call(operation: Operation, tokens: list[str]) -> Call:
    fields = operation.fields
    own = {field.name for field in fields}
    values, positionals = _read(
        [*(field for field in GLOBALS if field.name not in own), *fields], tokens, operation.name
    )
    options = {name: values.pop(name) for name in list(values) if name not in own}
    if not options.get("help"):
        _refuse_misspelt_command(operation, positionals)
        _assign_positionals(operation, [field for field in fields if field.arg.positional], positionals, values)
    return Call(operation.name, operation, values, options)


def _refuse_misspelt_command(operation: Operation, positionals: list[str]) -> None:
    """Refuse a first argument that looks like a subcommand: `meridian spawn wiat` must not start an agent on "wiat"."""
    if " " in operation.name or not positionals:
        return
    word = positionals[0]
    is_bare_id = operation.name == "spawn" and is_spawn_id(word)
    if not (word.isalpha() or is_bare_id):
        return
    subcommands = {each.name.split()[1] for each in listed(operation.name)}
    takes_text = any(field.arg.positional for field in operation.fields)
    looks_like_command = (
        len(positionals) > 1 or is_bare_id or word in _GUESSED_COMMANDS or nearest(word, subcommands, 0.7)
    )
    if subcommands and (looks_like_command or not takes_text):
        advice = 'Give a task as -p "TEXT".' if operation.name == "spawn" else ""
        raise _unknown_command([operation.name, word], subcommands, advice)


def _read(fields: Sequence[Field], tokens: Sequence[str], command: str) -> tuple[Json, list[str]]:
    """The values of the flags, and the words that are not flags."""
    by_flag = {flag: field for field in fields for flag in spellings(field)}
    values: Json = {}
    positionals: list[str] = []
    remaining = iter(_with_implied_values(tokens, by_flag))
    for token in remaining:
        flag, equals, value = token.partition("=")
        if flag not in by_flag and token[:2] in by_flag and token[2:].isdecimal():
            flag, equals, value = token[:2], "=", token[2:]  # As in `-n5`.
        elif flag not in by_flag and not equals and (negated := flag.replace("--", "--no-", 1)) in by_flag:
            flag, equals, value = negated, "=", "false"  # `--report` is `--no-report=false`.
        if token == "--" and token in by_flag:
            values[by_flag[token].name] = list(remaining)
        elif token == "--":
            positionals += remaining
        elif token == "-" or (flag not in by_flag and not _looks_like_flag(flag)):
            positionals.append(token)
        elif not (field := by_flag.get(flag)):
            if positionals or not any(each.name == "query" for each in fields) or nearest(flag, by_flag, 0.85):
                raise _unknown_flag(flag, by_flag, command)
            positionals.append(token)  # Any text is a valid query, `-rf` too.
        elif field.kind == "bool":
            is_on = schema.from_text(field, value, flag) if equals else True
            # The flag of a field that is true by default says the opposite, as `--no-report` does.
            is_opposite = field.default is True or (field.default is None and flag.startswith("--no-"))
            values[field.name] = not is_on if is_opposite else is_on
        elif equals:
            _store(values, field, value, flag)
        else:
            following = next(remaining, None)
            if following is None or following in by_flag:
                raise UsageError(f"{flag} needs a value", f"It is for: {field.arg.help}.")
            _store(values, field, following, flag)
    return values, positionals


def _with_implied_values(tokens: Sequence[str], by_flag: dict[str, Field]) -> Iterator[str]:
    """The tokens, with a value after each flag that may stand alone and does, as `--tail` in `--tail p3`."""
    for index, token in enumerate(tokens):
        if token == "--":
            yield from tokens[index:]
            return
        yield token
        if (field := by_flag.get(token)) and field.arg.alone:
            following = tokens[index + 1] if index + 1 < len(tokens) else "--"
            if _looks_like_flag(following) or (field.kind == "int" and not following.lstrip("-").isdecimal()):
                yield field.arg.alone


def _looks_like_flag(word: str) -> bool:
    """True if it starts with a dash, unless it is a negative number or a sentence."""
    return word.startswith("-") and not word[1:2].isdecimal() and not any(map(str.isspace, word))


def _unknown_flag(flag: str, valid: Iterable[str], command: str) -> UsageError:
    names = [each for each in valid if each.startswith("--") and each != "--"]
    close = nearest(flag, names, 0.7) or [each for each in names if flag.strip("-") in each.split("-")][:3]
    advice = f"Did you mean {' or '.join(close)}? " if close else ""
    return UsageError(f"unknown flag '{one_line(flag, 60)}'", advice + _see_help(command))


def _store(values: Json, field: Field, text: str, label: str) -> None:
    if field.arg.positional and field.kind != "list" and field.name in values:
        raise UsageError(f"{label} is given twice", "Give it once, with all of the text.")
    if field.arg.stdin and text == "-":
        from meridian import inputs

        text = inputs.stdin()
    if field.kind == "list":
        values[field.name] = (*values.get(field.name, ()), *schema.from_text(field, text, label))
    elif field.kind == "map":
        key, equals, value = text.partition("=")
        if not (key and equals):
            raise UsageError(f"{label} needs KEY=VALUE, not '{one_line(text, 60)}'", f"It is for: {field.arg.help}.")
        values[field.name] = values.get(field.name, {}) | {key: value}
    else:
        values[field.name] = schema.from_text(field, text, label)


def _assign_positionals(
    operation: Operation, positional_fields: list[Field], positionals: list[str], values: Json
) -> None:
    """Add the words that are not flags to `values`, and refuse any that are left over or missing."""
    usage = _see_help(operation.name)
    if positionals and [field.name for field in positional_fields] == ["query"]:
        positionals = [" ".join(positionals)]  # A search needs no quotes.
    for field in positional_fields:
        if field.name in values and field.kind != "list":
            continue
        taken = positionals if field.kind == "list" else positionals[:1]
        positionals = positionals[len(taken) :]
        for text in taken:
            _store(values, field, text, field.name.upper())
    if positionals:
        raise UsageError(
            f"unexpected argument '{one_line(positionals[0], 60)}'", f"Quote text that has spaces. {usage}"
        )
    for field in operation.fields:
        if field.default is schema.REQUIRED and field.name not in values:
            label = field.name.upper() if field.arg.positional else spellings(field)[-1]
            raise UsageError(f"{label} is missing: {field.arg.help}", usage)
