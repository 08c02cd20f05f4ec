"""Find code: by its exact text, by what it is about, or by a symbol's name."""

from meridian.errors import MeridianError
from meridian.search.code import cascade, lookup
from meridian.search.code.cascade import Hit
from meridian.text import cut_middle
from meridian.worker.context.zones import characters
from meridian.worker.tools import paths, shell
from meridian.worker.tools.base import ToolContext, tool
from meridian.worker.tools.git import GIT

_MOST_MATCHES = 100
_HITS = 5


@tool("read")
def search_code(context: ToolContext, query: str, path: str = ".") -> str:
    """Find text or a regex in the project's files."""
    if not query.strip():
        raise MeridianError("the query is empty", "Give the text to look for.")
    where = context.name_of(paths.readable(context, path))
    for mode in ("-F", "-iE"):  # As exact text, and then as a regular expression in any case.
        if found := _grep(context, mode, query.strip("\n"), where):
            shown = found[:_MOST_MATCHES]
            if len(found) > _MOST_MATCHES:
                shown.append(f"[{len(found) - _MOST_MATCHES} more; narrow the query or the path]")
            return "\n".join(shown)
    close = [place(hit) for hit in ranked(context, query, where) if context.may_read(hit.path)]
    return "\n".join(["No exact matches. The closest code:", *close]) if close else "No matches."


@tool("read", cues=r"\b(where|find|locate|how does)\b", common=True)
def find_code(context: ToolContext, query: str, path: str = ".") -> str:
    """Find code by describing it, best first."""
    hits = [
        hit
        for hit in ranked(context, query, context.name_of(paths.readable(context, path)))
        if context.may_read(hit.path)
    ]
    per_hit = min(characters(context.result_tokens) // _HITS, 1500)
    return "\n\n".join(f"{place(hit)}\n{cut_middle(hit.text, per_hit)}" for hit in hits) or "No matches."


@tool("read", cues=r"\b(rename|callers?|usages?|symbols?)\b", common=True)
def find_symbols(context: ToolContext, name: str = "", path: str = ".") -> str:
    """Where a name is defined and used; without a name, what a file defines."""
    under = context.name_of(paths.readable(context, path)).removesuffix(".")
    defined = lookup.symbols(context.project, name, under).items
    used = lookup.callers(context.project, name, under).items if name else []
    lines = [(each.path, f"{each.start_line}-{each.end_line} {each.kind} {each.signature}") for each in defined]
    lines += ((each.path, f"{each.line} {each.kind}: {each.text}") for each in used)
    return "\n".join(f"{file}:{text}" for file, text in lines if context.may_read(file)) or "No such symbol."


def ranked(context: ToolContext, query: str, under: str = ".") -> list[Hit]:
    """The best hits of the code index, without downloading an embedding model."""
    if not query.strip():
        return []
    return cascade.search(context.project, query, _HITS, under.removesuffix("."), download=False)


def place(hit: Hit) -> str:
    """A hit's path, lines and symbol, on one line."""
    return f"{hit.path}:{hit.start_line}-{hit.end_line} {hit.symbol or ''}".rstrip()


def _grep(context: ToolContext, mode: str, query: str, where: str) -> list[str]:
    """The matching lines, from `git grep`.

    With --no-index it works outside a repository, and still honours .gitignore.
    """
    flags = ("--no-index", "--exclude-standard", "--no-color", "-nI", mode)
    ran = shell.run_reader(context, [*GIT, "grep", *flags, "-e", query, "--", where])
    lines = [] if ran.failed else ran.text.splitlines()
    names = {line.partition(":")[0] for line in lines}
    # Our own state holds the query itself, in the prompt and the transcript.
    allowed = {name for name in names if (".meridian/" not in name or ".meridian" in where) and context.may_read(name)}
    return [line[:240] for line in lines if line.partition(":")[0] in allowed]
