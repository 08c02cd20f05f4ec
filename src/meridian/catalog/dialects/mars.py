"""The agents of meridian-cli, which its package manager mars installs."""

import re
from collections.abc import Iterator

from meridian.catalog import tools
from meridian.catalog.dialects import rules
from meridian.catalog.dialects.rules import Rule
from meridian.catalog.frontmatter import Document, plain_key
from meridian.catalog.profiles import ModelPolicy, Translation, as_written
from meridian.catalog.tools import Tools
from meridian.config.choices import EFFORTS
from meridian.shapes import Json, as_list, as_object, as_text

# By `plain_key`. Any other name is Claude Code's, in its own spelling or in snake case.
_TOOLS = {
    "askuser": ("AskUserQuestion",),
    "notebook": ("NotebookEdit",),
    "web": ("WebFetch", "WebSearch"),
    "fetch": ("WebFetch",),
    "terminal": ("Bash",),
    "execcommand": ("Bash",),
    "applypatch": ("Edit",),
    "planmode": ("EnterPlanMode", "ExitPlanMode"),
    "worktree": ("EnterWorktree", "ExitWorktree"),
    "cron": ("CronCreate", "CronDelete", "CronList"),
}
_NEW_NAMES = {("approval", "never"): "yolo", ("sandbox", "default"): "", ("effort", "none"): "low"}


def translate(document: Document) -> Translation:
    policies = [_policy(document, as_object(each)) for each in _policy_entries(document)]
    warnings = list(_warnings(document))
    for (key, theirs), ours in _NEW_NAMES.items():
        if document.text(key).lower() == theirs:
            document = document.with_value(key, ours)
    if _counts_tokens(document):
        document = document.without("autocompact")
    document = _with_skill_lists(document.renamed("autocompact_pct", "autocompact"))
    rest = document.without("tools", "disallowed-tools", "model-policies", "models", "harness-overrides")
    return as_written(rest)._replace(tools=_tools(document), policies=tuple(policies), warnings=tuple(warnings))


def _with_skill_lists(document: Document) -> Document:
    """The document with `skills: {load, available}` as our two keys."""
    groups = as_object(document.value("skills"))
    if not groups:
        return document
    if unknown := sorted(groups.keys() - {"load", "available"}):
        raise document.error("skills", f"skills.{unknown[0]} is not known", "Its keys are load and available.")
    loaded = document.with_value("skills", groups.get("load", ""))
    return loaded.with_value("available-skills", groups.get("available", ""), at="skills")


def _tools(document: Document) -> Tools:
    """`tools` approves in advance, as a list or as a map. Only a map can also deny."""
    states = as_object(document.value("tools")) or dict.fromkeys(tools.names(document, "tools"), "allow")
    found: list[Rule] = []
    for name, state in states.items():
        found += _rules(name, tools.is_allowing(document, "tools", name, state))
    combined = rules.combine(found)
    denied = (str(rule) for name in tools.names(document, "disallowed-tools") for rule in _rules(name, False))
    return combined._replace(denied=tuple(dict.fromkeys([*combined.denied, *denied])))


def _rules(written: str, allows: bool) -> list[Rule]:
    name, _, pattern = written.strip().removesuffix(")").partition("(")
    if name.lower() == "mcp":
        server, _, tool = pattern.partition("/")
        return [Rule(f"mcp__{server}__{tool or '*'}", "", allows)]
    names = _TOOLS.get(plain_key(name)) or tools.canonical((name,))
    return [Rule(each, "" if pattern == "*" else pattern, allows) for each in names]


def _policy_entries(document: Document) -> list[object]:
    value = document.value("model-policies")
    if value and not isinstance(value, list):
        raise document.error(
            "model-policies", "model-policies must be a list", "Write each as - match: {alias: NAME}, on its own line."
        )
    return as_list(document.value("model-policies"))


def _policy(document: Document, entry: Json) -> ModelPolicy:
    match, override = as_object(entry.get("match")), as_object(entry.get("override"))
    glob = as_text(match.get("model-glob"))
    if not (model := as_text(match.get("alias") or match.get("model")) or glob):
        raise document.error("model-policies", "a model policy names no model", "Give it match: {alias: NAME}.")
    return ModelPolicy(
        model=model,
        harness=as_text(override.get("harness")) or None,
        effort=next((each for each in EFFORTS if each == override.get("effort")), None),
        is_glob=bool(glob),
        is_fallback=not glob and as_text(entry.get("no-fallback")).lower() != "true",
    )


def _counts_tokens(document: Document) -> bool:
    """Whether `autocompact` is a number of tokens. In older packages it is a percentage, as it is here."""
    return re.fullmatch(r"(?!100$)\d{3,}", document.text("autocompact")) is not None


def _warnings(document: Document) -> Iterator[str]:
    for key in ("models", "harness-overrides", "meridian-capabilities"):
        if document.value(key):
            yield document.at(key, f"{key} is not applied")
    if _counts_tokens(document):
        yield document.at("autocompact", "autocompact is not applied, since it counts tokens; use autocompact_pct")
    for entry in _policy_entries(document):
        for key, value in as_object(as_object(entry).get("override")).items():
            if key != "harness" and not (key == "effort" and value in EFFORTS):
                yield document.at("model-policies", f"the override of {key} in model-policies is not applied")
