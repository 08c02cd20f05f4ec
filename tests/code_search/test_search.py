"""Ranking, the tiers, and the other commands."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from meridian.llm.tokens import estimate
from meridian.search.code import cascade, context
from support import minilm

pytestmark = pytest.mark.usefixtures("shop")


def paths(hits):
    return [hit["path"] for hit in hits]


@pytest.mark.parametrize(
    ("query", "path", "line"),
    [
        ("Invoice", "shop/billing.py", 4),
        ("apply_discount", "shop/billing.py", 10),
        ("Invoice.total", "shop/billing.py", 7),
        ("how are discounts applied?", "shop/billing.py", 10),
        ("tests of the discount", "tests/test_billing.py", 1),
        ("accounts", "shop/accounts.py", 1),
        ("rename Invoice in shop/views.py.", "shop/views.py", 1),
        ("refunds", "NOTES.md", 1),
    ],
)
def test_the_best_hit(project, query, path, line):
    best = cascade.search(project, query)[0]
    assert (best.path, best.start_line) == (path, line)


@pytest.mark.parametrize("query", ["retry limit", "mail queue"])
def test_neighbouring_words_and_folders_decide_between_equal_texts(meridian, project, query):
    meridian.write("a/one.py", "limit, retry, other, queue\n")
    meridian.write("mail/two.py", "other, retry, limit, queue\n")
    assert cascade.search(project, query)[0].path == "mail/two.py"


def test_output(meridian, find):
    assert meridian("code", "search", "login").stdout == "shop/accounts.py:1-3 login\n  def login(user, password):\n"
    assert find("login", cwd=meridian.root / "tests") == [
        {
            "path": "shop/accounts.py",
            "start_line": 1,
            "end_line": 3,
            "score": 1,
            "symbol": "login",
            "snippet": "def login(user, password):",
        }
    ]
    assert meridian("code", "search", "zebra").stdout.startswith("No code matches.")


def test_the_count_follows_the_scores_unless_it_is_given(find):
    assert paths(find("Invoice")) == ["shop/billing.py"]
    assert paths(find("Invoice", "--limit", 3)) == ["shop/billing.py", "shop/views.py", "tests/test_billing.py"]


def test_a_path_narrows_the_search(meridian, find):
    assert paths(find("Invoice", "--path", "tests/")) == ["tests/test_billing.py"]
    assert paths(find("Invoice", "--path", "views.py", cwd=meridian.root / "shop")) == ["shop/views.py"]


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (["search", " "], 2, "the query is empty"),
        (["search", "a", "--limit", "0"], 2, "limit"),
        (["search", "a", "--path", "nowhere"], 1, "no file or folder 'nowhere'"),
        (["symbols", "--path", ".."], 1, "no file or folder '..'"),
        (["map", "--budget", "0"], 2, "budget"),
    ],
)
def test_bad_input_is_named(meridian, arguments, code, cause):
    result = meridian("code", *arguments)
    assert (result.exit_code, cause in result.stderr) == (code, True)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    query=st.text(st.characters() | st.sampled_from('"*:^()._ \0\ud800')) | st.sampled_from(["a NEAR b", "x" * 9999])
)
def test_any_text_is_a_query(project, query):
    assert cascade.search(project, f"login {query}", insist=cascade.Tiers(graph=True))
    assert len(cascade.search(project, query)) <= 10


def test_words_in_other_scripts_are_found(meridian, project):
    meridian.write("zh.py", "# 计算订单总价\n# Größe prüfen\n")
    assert [cascade.search(project, query)[0].path for query in ("订单", "PRÜFEN")] == ["zh.py", "zh.py"]


def test_the_graph_adds_what_shares_no_word_with_the_query(meridian, find):
    assert "shop/ledger.py" not in paths(find("rounds half up", "--limit", 9))
    assert {"shop/ledger.py"} < set(paths(find("rounds half up", "--graph")))


@pytest.mark.parametrize(
    ("seed", "neighbour"),
    [
        ({"a.py": "def zebra():\n    helper()\n"}, {"b.py": "def helper(): pass\n"}),
        ({"a.py": "def run():\n    'zebra'\n"}, {"b.py": "run()\n"}),
        ({"a.js": "import './b.js'; // zebra\n"}, {"b.js": "1;\n"}),
        ({"a.py": "class A(B):\n    def zebra(self): pass\n"}, {"b.py": "class B: pass\n"}),
        ({"a.go": "package a\nfunc (b *B) Zebra() {}\n"}, {"b.go": "package a\ntype B struct{}\n"}),
    ],
    ids=["callee", "caller", "import", "inheritance", "containment"],
)
def test_each_kind_of_edge_is_followed(meridian, project, seed, neighbour):
    for name, text in (seed | neighbour).items():
        meridian.write(name, text)
    hits = cascade.search(project, "zebra", insist=cascade.Tiers(graph=True))
    assert [hit.path for hit in hits] == [*seed, *neighbour]


def test_a_missing_model_is_said_once_and_keywords_still_answer(meridian):
    meridian.env["MERIDIAN_EMBEDDING_DOWNLOAD"] = "0"
    first, second = (meridian("code", "search", "login", "--semantic") for _ in range(2))
    assert "is not on this machine" in first.stderr
    assert (second.stderr, second.stdout) == ("", meridian("code", "search", "login").stdout)


def test_a_broken_model_is_named(meridian):
    result = meridian("code", "search", "login", "--semantic", env={"MERIDIAN_EMBEDDING_MODEL": "./shop"})
    assert ("did not load" in result.stderr, "accounts.py" in result.stdout) == (True, True)


@pytest.mark.real
@pytest.mark.smoke
def test_the_cascade_goes_on_to_meaning_only_when_in_doubt(meridian, find):
    meridian.env |= minilm.variables()
    vectors = meridian.state / "cache/vectors.sqlite"
    assert find("authentication credentials") == []
    meridian.configure("[code]\nsemantic = true\ngraph = true")
    assert paths(find("login")) == ["shop/accounts.py"]
    assert not vectors.exists()

    hits = find("authentication credentials")
    assert paths(hits)[0] == "shop/accounts.py"
    written = vectors.stat().st_mtime_ns
    assert (find("authentication credentials"), vectors.stat().st_mtime_ns) == (hits, written)
    vectors.write_bytes(b"rubbish" * 999)
    assert find("authentication credentials") == hits


def test_symbols(meridian):
    def symbols(*arguments):
        return meridian("code", "symbols", *arguments).stdout

    assert symbols("Invoice.total") == "shop/billing.py:7-8 def total(self):  (in Invoice)\n"
    assert symbols("discount", "-n", 1).splitlines() == [
        "shop/billing.py:12-13 def applyDiscount(self, percent):  (in Invoice)",
        "1 more: raise --limit, or narrow with --path.",
    ]
    assert symbols("shop/ledger.py") == "shop/ledger.py:1-2 class Ledger:\nshop/ledger.py:5-6 def post_entry(amount):\n"
    assert symbols("Invoise") == "No such definition. Did you mean Invoice?\n"


def test_callers_are_uses_and_not_mentions(meridian):
    meridian.write("shop/talk.py", "# post_entry(1)\ntext = 'post_entry(2)'\n")

    def callers(name):
        found = meridian("code", "callers", name, "--json").json()["results"]
        return [(use["path"], use["line"], use["kind"], use["caller"]) for use in found]

    imported = ("shop/billing.py", 1, "import", "")
    assert callers("post_entry") == [("shop/billing.py", 13, "call", "Invoice.applyDiscount"), imported]
    assert callers("Ledger") == [("shop/billing.py", 4, "inherit", "Invoice"), imported]
    meridian.write("shop/cart.py", "class Cart:\n    def total(self):\n        return self.total()\n")
    assert (len(callers("total")), len(callers("Invoice.total"))) == (2, 1)


def test_the_map_keeps_to_its_budget_and_puts_the_used_first(meridian):
    small, large = (meridian("code", "map", "--budget", size).stdout.rstrip() for size in (30, 500))
    assert estimate(small) <= 30
    assert ("class Ledger" in small, "login" in small) == (True, False)
    assert "shop/billing.py\n  4 class Invoice(Ledger):\n    7 def total(self):" in large
    assert "NOTES.md" in large


@pytest.mark.parametrize("tokens", [80, 100, 2000])
def test_context_is_quoted_and_within_its_budget(project, tokens):
    text = context.for_prompt(project, "Fix the rounding in applyDiscount", tokens)
    assert estimate(text) <= tokens
    assert "> shop/billing.py:10-1" in text
    assert all(line.startswith("> ") for line in text.splitlines()[1:] if line)


def test_no_context_without_a_hit_or_room(project):
    assert (context.for_prompt(project, "zebra", 2000), context.for_prompt(project, "login", 5)) == ("", "")


def test_a_name_that_is_not_valid_text_is_only_unknown(meridian, shop):
    assert "internal" not in meridian("code", "symbols", "caf\udce9").stderr
    assert meridian("code", "symbols", "caf\udce9", "--json").json()["results"] == []
