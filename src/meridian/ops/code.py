"""Search the project's code, list its symbols and their callers, and draw a map of it."""

import os
from collections.abc import Sequence
from typing import Annotated, TypedDict

from meridian.errors import NotFound, UsageError
from meridian.ops._operation import operation
from meridian.schema import Arg
from meridian.store.project import Project
from meridian.text import one_line

Under = Annotated[str, Arg("Look only in this file or folder")]
Limit = Annotated[int, Arg("The most results to show", "-n --limit", low=1)]
_LARGEST_SHOWN = 8 << 20


class CodeHit(TypedDict):
    path: str
    start_line: int
    end_line: int
    score: float
    symbol: str
    snippet: str


class CodeHits(TypedDict):
    results: list[CodeHit]


class Definition(TypedDict):
    path: str
    name: str
    kind: str
    parent: str
    start_line: int
    end_line: int
    signature: str


class Definitions(TypedDict):
    """If there are no results, `similar` has names that are spelt nearly alike."""

    results: list[Definition]
    total: int
    similar: Sequence[str]


class CodeUse(TypedDict):
    path: str
    line: int
    kind: str
    caller: str
    text: str


class CodeUses(TypedDict):
    """If there are no results, `similar` has names that are spelt nearly alike."""

    results: list[CodeUse]
    total: int
    similar: Sequence[str]


class SourceFile(TypedDict):
    path: str
    text: str


class CodeMap(TypedDict):
    map: str


def _hits_text(result: CodeHits) -> str:
    rows = [
        f"{hit['path']}:{hit['start_line']}-{hit['end_line']} {hit['symbol']}".rstrip() + f"\n  {hit['snippet']}"
        for hit in result["results"]
    ]
    return "\n".join(rows) or "No code matches. Try other words, --semantic, or `meridian code map`."


def _symbols_text(result: Definitions) -> str:
    rows = [
        f"{each['path']}:{each['start_line']}-{each['end_line']} {each['signature']}" + _within(each["parent"])
        for each in result["results"]
    ]
    return _listing(rows, result, "No such definition.")


def _callers_text(result: CodeUses) -> str:
    rows = [f"{use['path']}:{use['line']} {use['text']}" + _within(use["caller"]) for use in result["results"]]
    return _listing(rows, result, "Nothing calls, inherits or imports it.")


def _within(name: str) -> str:
    return f"  (in {name})" if name else ""


def _listing(rows: list[str], result: Definitions | CodeUses, nothing: str) -> str:
    if not rows:
        similar = " or ".join(result["similar"])
        return f"{nothing} " + (f"Did you mean {similar}?" if similar else "`meridian code search` finds any mention.")
    more = result["total"] - len(rows)
    return "\n".join(rows) + (f"\n{more} more: raise --limit, or narrow with --path." if more else "")


@operation("code search", text=_hits_text, tool="code_search")
def search(
    project: Project,
    query: Annotated[str, Arg("A name, a few keywords or a question", positional=True)],
    limit: Annotated[
        int | None, Arg("How many results; by default those that score near the best", "-n --limit", low=1)
    ] = None,
    path: Under = "",
    semantic: Annotated[bool, Arg("Also rank by meaning, with the embedding model: slower")] = False,
    graph: Annotated[bool, Arg("Also show what the best hits call, import, inherit and are used by")] = False,
    task: Annotated[bool, Arg("Read the query as a task, and find the files that it will change")] = False,
) -> CodeHits:
    """Find the code that best matches a query."""
    from meridian.search.code import cascade

    insist = cascade.Tiers(semantic, graph)
    under = _relative(project, path)
    hits = cascade.search(project, _required(query, "query"), limit, under, insist=insist, is_task=task)
    results: list[CodeHit] = [
        {
            "path": hit.path,
            "start_line": hit.start_line,
            "end_line": hit.end_line,
            "score": hit.score,
            "symbol": hit.symbol,
            "snippet": hit.line,
        }
        for hit in hits
    ]
    return {"results": results}


@operation("code symbols", text=_symbols_text, tool="code_symbols")
def symbols(
    project: Project,
    name: Annotated[str, Arg("A name, part of one, `Type.member`, or a file to outline", positional=True)] = "",
    path: Under = "",
    limit: Limit = 100,
) -> Definitions:
    """Find where a name is defined, or list what a file defines."""
    from meridian.search.code import lookup

    is_file = "." in name and any(os.path.isfile(base / name) for base in (project.cwd, project.checkout))
    if not path and ("/" in name or is_file):
        name, path = "", name
    found = lookup.symbols(project, name, _relative(project, path), limit)
    results: list[Definition] = [
        {
            "path": each.path,
            "name": each.name,
            "kind": each.kind,
            "parent": each.parent,
            "start_line": each.start_line,
            "end_line": each.end_line,
            "signature": each.signature,
        }
        for each in found.items
    ]
    return {"results": results, "total": found.total, "similar": found.similar}


@operation("code callers", text=_callers_text, tool="code_callers")
def callers(
    project: Project,
    name: Annotated[str, Arg("A function, method, type or module", positional=True)],
    path: Under = "",
    limit: Limit = 50,
) -> CodeUses:
    """List what calls, inherits from or imports a name."""
    from meridian.search.code import lookup

    found = lookup.callers(project, _required(name, "name"), _relative(project, path), limit)
    results: list[CodeUse] = [
        {"path": each.path, "line": each.line, "kind": each.kind, "caller": each.caller, "text": each.text}
        for each in found.items
    ]
    return {"results": results, "total": found.total, "similar": found.similar}


@operation("code map", text=lambda result: result["map"] or "No file to show.", tool="code_map")
def outline(
    project: Project,
    budget: Annotated[int, Arg("The most tokens that the map may take", low=10)] = 1000,
    path: Under = "",
) -> CodeMap:
    """Outline the files and definitions that the project uses most."""
    from meridian.search.code import overview

    return {"map": overview.repository_map(project, budget, _relative(project, path))}


@operation("code show", text=lambda result: result["text"], listed=False)
def show(project: Project, path: Annotated[str, Arg("A file of the project", positional=True)]) -> SourceFile:
    """Give the text of a file that a search has found."""
    relative = _relative(project, _required(path, "path"))
    file = project.checkout / relative
    if not file.is_file() or file.stat().st_size > _LARGEST_SHOWN:
        raise UsageError(f"'{one_line(path, 80)}' is not a file of at most 8 MiB", "Open it in an editor.")
    return {"path": relative, "text": file.read_bytes().decode("utf-8-sig", "replace")}


def _required(text: str, label: str) -> str:
    if not text.strip():
        raise UsageError(f"the {label} is empty", f"Give a {label}, such as parse_config.")
    return text


def _relative(project: Project, path: str) -> str:
    """A path from the caller's folder or, as results give them, from the top of the checkout."""
    if not path:
        return ""
    top = project.checkout
    for base in (project.cwd, top):
        if os.path.exists(base / path) and (found := (base / path).resolve()).is_relative_to(top):
            return "/".join(found.relative_to(top).parts)
    raise NotFound(f"no file or folder '{one_line(path, 80)}' in {top}", "Give a path inside the project.")
