"""Find the examples for a Python file: doctests, and sentences such as `add(1, 2) should return 3`."""

import ast
import doctest
import re
from collections.abc import Iterator, Set
from contextlib import suppress
from typing import NamedTuple

from meridian.worker.protocols import repair
from meridian.worker.task import Task

_DEFINITIONS = (ast.FunctionDef, ast.ClassDef)
_LONGEST_EXAMPLE = 600
_ARROW = r"=+>?|-+>|[➞→⇒⟶]"
_DEMAND = r"\b(?:should|must|ought|expect(?:ed|s)?|instead of)\b"
_VERB = r"\b(?:is|be|to|will|equals?|returns?|gives?|yields?|evaluates?|produces?|outputs?|results?(?: in)?)\b"
_LINK = re.compile(rf"[`\s#,]*(?:(?:{_ARROW}|{_DEMAND}|{_VERB})[ :`]*)+", re.I)
_WORD_LITERAL = re.compile(r"-?\d+(?:\.\d+)?(?:e-?\d+)?|True|False|None")
# What may follow a whole value. In `f(2) = 2 * 3` and `f(2) returns 3 items`, the number is not the result.
_AFTER_VALUE = re.compile(r" *(?:$|[`#,;(]|\.(?!\w)|//|(?:and|but|not|as|because|since|instead|rather)\b)", re.M)


class Example(NamedTuple):
    """A line of Python and what it should give, as in a doctest."""

    source: str
    want: str
    """A value, printed text, or a traceback. Empty for a line that only prepares the next."""


def find(task: Task, before: str, after: str) -> list[Example]:
    """The examples that a change of a file from `before` to `after` must satisfy.

    Docstrings are read as they were before, so the model cannot rewrite an example that it fails. Those of working
    code count only if the task means to keep its purpose.
    """
    defined = {each.name for each in _definitions(after)}
    named = defined & set(re.findall(r"\w+", task.text)) or defined
    is_report = task.kind == "bug_fix"
    from_task = list(_in_text(task.text, defined, is_report=is_report))
    keeps_purpose = task.kind in ("bug_fix", "refactor")
    documented = [each for each in _definitions(before) if each.name in named and (keeps_purpose or _is_stub(each))]
    from_file = (example for each in documented for text in _docstrings(each) for example in _in_text(text, defined))
    overruled = {each.source for each in from_task}
    return [*from_task, *(each for each in from_file if each.source not in overruled)]


def _definitions(text: str) -> list[ast.FunctionDef | ast.ClassDef]:
    tree = repair.parsed(text)
    return [node for node in tree.body if isinstance(node, _DEFINITIONS)] if tree else []


def _is_stub(definition: ast.FunctionDef | ast.ClassDef) -> bool:
    """Whether a function, or a method of a class, has yet to be written."""
    if isinstance(definition, ast.ClassDef):
        return any(_is_stub(node) for node in definition.body if isinstance(node, ast.FunctionDef))
    placeholders = (ast.Pass, ast.Raise, ast.Import, ast.ImportFrom)
    return all(
        isinstance(node, placeholders) or (isinstance(node, ast.Expr | ast.Return) and not _computes(node.value))
        for node in definition.body
    )


def _computes(value: ast.expr | None) -> bool:
    return not (value is None or (isinstance(value, ast.Constant) and not isinstance(value.value, int | float)))


def _docstrings(definition: ast.AST) -> Iterator[str]:
    for node in ast.walk(definition):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and isinstance(node.value.value, str):
            yield node.value.value


def _in_text(text: str, names: Set[str], *, is_report: bool = False) -> Iterator[Example]:
    """The examples in a text. A bug report also shows what goes wrong, so there only a demand or an equation counts."""
    if not is_report:
        yield from _doctests(text)
    for opening in re.finditer(r"(?<![\w.])(\w+)\(", text):
        rest = text[opening.start() : opening.start() + _LONGEST_EXAMPLE]
        call = _call_at_start(rest) if opening[1] in names else ""
        if call and (want := _result(rest[len(call) :], names, is_report=is_report)):
            yield Example(call, want)


def _doctests(text: str) -> Iterator[Example]:
    with suppress(ValueError):
        for each in doctest.DocTestParser().get_examples(text):
            tree = repair.parsed(each.source)
            # An equation without a result, as in `>>> f(1) == 2`, is read as a sentence.
            is_equation = not each.want and tree and any(isinstance(node, ast.Compare) for node in ast.walk(tree))
            if tree and not each.options.get(doctest.SKIP) and not (is_equation and _is_expression(tree)):
                yield Example(each.source.strip(), each.want.partition("```")[0].strip())


def _is_expression(tree: ast.Module) -> bool:
    return all(isinstance(node, ast.Expr) for node in tree.body)


def _call_at_start(text: str) -> str:
    """The call with which a text starts, if all its arguments are literals."""
    for closing in re.finditer(r"\)", text):
        match repair.parsed(call := text[: closing.end()]):
            case ast.Module(body=[ast.Expr(value=ast.Call(args=positional, keywords=keywords))]):
                arguments = [*positional, *(each.value for each in keywords)]
                return call if all(_is_literal(ast.unparse(each)) for each in arguments) else ""
            case _:
                pass
    return ""


def _result(text: str, names: Set[str], *, is_report: bool) -> str:
    """The value that the text after a call says it should give; empty if it says none."""
    sentence = re.split(r"\n|\. ", text, maxsplit=1)[0]
    for demand in re.finditer(_DEMAND, sentence, re.I):
        is_same_call = names.isdisjoint(re.findall(r"(\w+)\(", sentence[: demand.start()]))
        if is_same_call and (link := _LINK.match(text, demand.start())):
            return _literal_at_start(text[link.end() :])
    link = _LINK.match(text)
    if not link or (is_report and not re.search(_ARROW, link[0])):
        return ""
    return _literal_at_start(text[link.end() :])


def _literal_at_start(text: str) -> str:
    word = _WORD_LITERAL.match(text)
    ends = [word.end()] if word else [closing.end() for closing in re.finditer(r"""[])}'"]""", text)]
    end = next((end for end in ends if _is_literal(text[:end])), 0)
    return text[:end] if _AFTER_VALUE.match(text, end) else ""


def _is_literal(text: str) -> bool:
    tree = repair.parsed(text)
    try:
        match tree:
            case ast.Module(body=[ast.Expr(value=value)]):
                ast.literal_eval(value)
                return True
            case _:
                return False
    except (ValueError, TypeError):
        return False
