"""Definitions, uses and chunks, from the real grammars."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meridian.search.code import chunks, syntax
from meridian.search.code.grammars import GRAMMARS

# The source, its definitions as "kind parent.name", and some of its uses as "kind name".
SAMPLES = {
    "a.py": (
        "import os.path\nfrom b import Base\nLIMIT = 1\nclass A(m.Base, Generic[T]):\n"
        "    @cached\n    async def run(self):\n        x.y.helper(go())\n",
        "variable LIMIT, class A, method A.run",
        "import path, import b, import Base, inherit Base, inherit Generic, call cached, call helper, call go",
    ),
    "a.js": (
        "import {b} from './lib/base.js';\nconst fs = require('fs');\nexport const go = () => new Thing();\n"
        "class A extends Base { run() { this.helper(); return <Panel/>; } }\napp.use = function () {};\n",
        "variable fs, function go, class A, method A.run, function use",
        "import base, import b, import fs, call Thing, inherit Base, call helper, call Panel",
    ),
    "a.ts": (
        "interface I extends J { size(): number }\ntype T = string;\nenum E { X }\n"
        "export abstract class A<X> extends Base<X> implements I { run(): void { helper<X>(); } }\n",
        "interface I, declaration I.size, type T, enum E, class A, method A.run",
        "inherit J, inherit Base, inherit I, call helper",
    ),
    "a.tsx": ("export function App() { return <Panel x={go()}>a</Panel>; }\n", "function App", "call Panel, call go"),
    "a.go": (
        'package a\nimport "net/http"\nconst Limit = 1\ntype A[T any] struct { *Base }\n'
        "func (a *A[T]) Run() { http.Get(helper()) }\nfunc New() *A { return &A{} }\n",
        "variable Limit, type A, method A.Run, function New",
        "import http, inherit Base, call Get, call helper, call A",
    ),
    "a.rs": (
        "use crate::b::{Base, c};\nstruct A<T>(T);\ntrait Run { fn run(&self); }\n"
        'impl<T> Run for A<T> { fn run(&self) { self.helper(); B::new::<T>(); println!("{}", inner(1)); } }\n',
        "struct A, trait Run, declaration Run.run, impl A, method A.run",
        "import b, import Base, inherit Run, call helper, call new, call println, call inner",
    ),
    "A.java": (
        "import b.Base;\nclass A extends Base<String> implements Runnable {\n  static int LIMIT = 1;\n"
        "  @Override\n  public void run() { x.helper(new Thing<Integer>(), A::go); }\n}\n",
        "class A, variable A.LIMIT, method A.run",
        "import Base, inherit Base, inherit Runnable, call helper, call Thing, call go",
    ),
    "a.c": (
        '#include "lib/b.h"\n#define MAX(a) a\nstruct point { int x; };\ntypedef int (*hook)(void);\nint go(void);\n'
        "static char **run(int n) { return p->helper(go()); }\n",
        "macro MAX, struct point, type hook, declaration go, function run",
        "import b, call helper, call go",
    ),
    "a.cpp": (
        "#include <vector>\nnamespace n { class A : public m::Base<int> { int size() { return 1; } void run(); }; }\n"
        "void n::A::run() { util::helper<int>(new Thing()); }\nint &ref(int x) { return x; }\nA::~A() {}\n",
        "module n, class n.A, method A.size, declaration A.run, function A.run, function ref, function A.~A",
        "import vector, inherit Base, call helper, call Thing",
    ),
    "a.rb": (
        "require_relative 'lib/base'\nmodule M\n  class A < N::Base\n    include Mixin\n    def ready?\n      prepare\n"
        "      Thing.new.helper(1)\n    end\n    def self.make; end\n  end\nend\n",
        "module M, class M.A, method A.ready?, method A.make",
        "import base, inherit Base, inherit Mixin, call prepare, call Thing, call helper",
    ),
    "A.kt": ("data class A(val x: Int)\nprivate suspend fun run() {}\n", "type A, function run", ""),
    "notes.md": ("class is over\n", "", ""),
}


@pytest.mark.parametrize("path", SAMPLES)
@pytest.mark.smoke
def test_definitions_and_uses(path):
    source, defined, used = SAMPLES[path]
    definitions, uses = syntax.definitions(path, source), syntax.uses(path, source)
    assert ", ".join(f"{d.kind} {d.parent + '.' if d.parent else ''}{d.name}" for d in definitions) == defined
    assert {f"{kind} {name}" for name, kind, _ in uses} >= set(filter(None, used.split(", ")))
    assert syntax.first_error(path, source) is None


@pytest.mark.parametrize(
    ("path", "source", "line"),
    [
        ("a.py", "x = 1\ndef f(:\n    pass\n", 2),
        ("a.py", "def f():\nreturn 1\n", 2),
        ("a.py", "def f():\n    a = 1\n      b = 2\n", 3),
        ("a.c", "int f() {\n  return 1\n}\n", 2),
        ("a.js", "let a = 1;\nlet b = );\n", 2),
    ],
)
def test_a_syntax_error_is_placed(path, source, line):
    assert syntax.first_error(path, source).startswith(f"line {line}: ")


def test_a_chunk_is_a_definition_with_its_comments_and_a_long_one_is_cut():
    source = "import os\n\n# Why.\n@cached\ndef small():\n    def inner(): pass\n\ndef long():\n" + "    x = 1\n" * 99
    found = chunks.split(source.split("\n"), syntax.definitions("a.py", source))
    assert [chunk[:3] for chunk in found] == [(1, 1, ""), (3, 6, "small"), (8, 67, "long"), (68, 107, "long")]


PIECES = sorted({line for source, _, _ in SAMPLES.values() for line in source.split("\n")})


@given(st.sampled_from([*SAMPLES]), st.lists(st.sampled_from(PIECES) | st.text(max_size=9), max_size=30))
def test_chunks_hold_each_line_once_whatever_the_text(path, pieces):
    lines = "\n".join(pieces).split("\n")
    found = chunks.split(lines, syntax.definitions(path, "\n".join(lines)))
    covered = [number for chunk in found for number in range(chunk.start_line, chunk.end_line + 1)]
    assert covered == sorted(set(covered))
    assert set(covered) >= {number for number, line in enumerate(lines, 1) if line.strip()}


def test_every_grammar_has_a_sample():
    assert {GRAMMARS.get(path.rpartition(".")[2]) for path in SAMPLES} >= set(GRAMMARS.values())
