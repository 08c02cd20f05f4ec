import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from meridian.worker.tools import diagnostics, web


def run(command, **more):
    return "run_command", {"command": command, **more}


def write(path, content="x"):
    return "write_file", {"path": str(path), "content": content}


def test_file_tools_stay_inside_the_project(worker, meridian):
    (meridian.home / "private.txt").write_text("private")
    (meridian.root / "link").symlink_to(meridian.home)
    (meridian.root / "dangling").symlink_to(meridian.home / "new.txt")
    (meridian.root / "loop").symlink_to("loop")
    refused = [
        write("loop/../link/a"),
        ("read_file", {"path": "loop/../link/private.txt"}),
        *map(write, ["../out.txt", meridian.home / "a", "link/a", "dangling", ".git/hooks/x", "sub/.GIT/config"]),
        *map(write, [".meridian/config.toml", ".meridian/fs/../spawns.jsonl"]),
        ("read_file", {"path": "link/private.txt"}),
        ("search_code", {"query": "private", "path": "link"}),
        ("list_directory", {"path": ".."}),
    ]
    events = worker(*refused, write(".meridian/fs/note.md"), write("deep/er/file.txt"), "Done.")
    assert [text.split()[0] for text in events.results] == ["denied:"] * len(refused) + ["Created"] * 2
    assert len(events.of("denied")) == len(refused)
    assert sorted(os.listdir(meridian.home)) == [".gitconfig", ".meridian", "private.txt"]


def test_bad_calls_get_the_cause_and_the_next_step(worker, meridian):
    meridian.write("notes.txt", "one\n")
    (meridian.root / "blob").write_bytes(b"\0\1")
    os.mkfifo(meridian.root / "pipe")
    cases = [
        (("read_file", {"path": "note.txt"}), "Did you mean notes.txt?"),
        (("read_file", {"path": "notes.txt", "start_line": 9}), "within 1 to 1"),
        (("read_file", {"path": "blob"}), "not a text file"),
        (("read_file", {"path": "pipe"}), "not a regular file"),
        (("read_file", {"path": "a\0b"}), "NUL"),
        (("read_file", {"path": "x" * 5000}), "too long"),
        (("read_file", {"path": 7}), "must be text"),
        (("write_file", {"path": "new/", "content": ""}), "names a folder"),
        (("edit_file", {"path": "notes.txt"}), "Call it as edit_file(path, old, new)."),
        (("reed_file", {}), "Did you mean read_file"),
        (write("notes.txt/inside"), "notes.txt"),
    ]
    events = worker(*(call for call, _ in cases), "Done.")
    for (_, expected), result in zip(cases, events.results, strict=True):
        assert result.startswith("error: ") and expected in result


def test_an_edit_keeps_the_mode_shows_its_diff_and_is_checked(worker, meridian):
    meridian.write("tool.py", "x = 1\n").chmod(0o775)
    meridian.configure("""[worker]\nlinters = { "*.txt" = "! grep -n TODO" }""")
    edit = ("edit_file", {"path": "tool.py", "old": "1", "new": "(1"})
    events = worker(edit, write("a.js", "function ( {"), write("a.txt", "TODO\n"), "Done.")
    assert events.of("tool_result")[0]["diff"] == {"path": "tool.py", "old": "x = 1\n", "new": "x = (1\n"}
    assert "tool.py:1: SyntaxError" in events.results[0] and "a.js: line 1" in events.results[1]
    assert "1:TODO" in events.results[2]
    assert (meridian.root / "tool.py").stat().st_mode & 0o777 == 0o775


@pytest.mark.parametrize(
    ("code", "undefined"),
    [
        ("def f():\n    return g(x)\nx = 1\n", ["g"]),
        ("import os.path\nclass A:\n    def f(self):\n        return super().f(os, __file__, A)\n", []),
        ("def f():\n    global y\n    y = [i for i in range(3)]\nprint(y)\n", []),
        ("from m import *\nprint(z)\n", []),
    ],
)
def test_undefined_names_are_found(code, undefined):
    assert diagnostics.problems("a.py", code) == [f"a.py: undefined name '{name}'" for name in undefined]


def test_commands_run_without_keys_and_within_their_time(worker, meridian):
    meridian.configure('[providers.mine]\nbase_url = "http://127.0.0.1:1/v1"\napi_key_env = "ODD_NAME"')
    meridian.env |= {"ODD_NAME": "made-up-1", "MERIDIAN_WEB_TOKEN": "made-up-2", "MERIDIAN_PASS": "made-up-3"}
    events = worker(
        run("env | cut -d= -f1"),
        run("echo begun; sleep 100", timeout=0.5),
        run("sleep 100 & cat; printf 'caf\\351'; exit 3"),
        run(f"echo {'x' * 200_000} | wc -c"),
        "Done.",
    )
    names = set(events.results[0].split())
    assert {"MERIDIAN_PASS", "MERIDIAN_SANDBOXED"} <= names
    assert not names & {"LLM_API_KEY", "ODD_NAME", "MERIDIAN_WEB_TOKEN"}
    assert events.results[1].endswith("[timed out after 0.5s]")
    assert [text.strip() for text in events.results[2:]] == ["café\n[exit code 3]", "200001"]


@pytest.mark.real
def test_the_sandbox_lets_a_command_write_only_where_it_may(worker, meridian, model, sandboxed):
    (extra := meridian.home / "extra").mkdir()
    (meridian.home / ".ssh").mkdir()
    (meridian.home / ".ssh" / "made-up").write_text("made up")
    places = ["inside", f"{extra}/a", "$HOME/a", "$HOME/.meridian/a", ".git/a", ".meridian/worker/a"]
    connect = f"python -c \"import socket; socket.create_connection(('127.0.0.1', {model.port}))\""
    commands = [
        "touch /tmp/made-here",
        "rm /tmp/made-here",
        *(f"touch {place}" for place in places),
        "cat ~/.ssh/made-up",
        connect,
    ]
    events = worker(*map(run, commands), "Done.", writable=[str(extra)])
    assert [result["is_error"] for result in events.of("tool_result")] == [False] * 4 + [True] * 6
    assert len(events.of("denied")) == 4


@pytest.mark.parametrize("machine", [pytest.param("sandboxed", marks=pytest.mark.real), "unsandboxed"])
def test_read_only_changes_nothing(worker, meridian, model, machine, request):
    request.getfixturevalue(machine)
    meridian.write("a.txt", "text\n")
    events = worker(write("b"), run("touch c"), run("echo x > d"), run("cat a.txt"), "Done.", sandbox="read-only")
    assert [result["is_error"] for result in events.of("tool_result")] == [True, True, True, False]
    assert sorted(os.listdir(meridian.root)) == [".git", ".meridian", "a.txt"]
    assert "write_file" not in json.dumps(model.requests[0]["tools"])


def test_code_git_skill_and_memory_tools(worker, meridian):
    meridian.write("shop/cart.py", "def total_price(items):\n    return sum(items)\n\n\nprint(total_price([1]))\n")
    meridian.write(".agents/skills/deploy/SKILL.md", "---\nname: deploy\ndescription: Ship it\n---\nRun the ship.\n")
    meridian.write(".gitignore", "ignored.py\n")
    meridian.write("ignored.py", "sum(items)\n")
    meridian.configure('[worker]\nallow = ["git_commit"]')
    cases = [
        (("search_code", {"query": "sum(items)"}), "shop/cart.py:2:    return sum(items)"),
        (("search_code", {"query": r"def \w+_price"}), "shop/cart.py:1:"),
        (("search_code", {"query": "price of all the items"}), "closest code:\nshop/cart.py"),
        (("find_code", {"query": "total price"}), "return sum(items)"),
        (("find_symbols", {"name": "total_price"}), "shop/cart.py:5"),
        (("list_directory", {}), "shop/"),
        (("get_diagnostics", {"path": "shop/cart.py"}), "No problems"),
        (("load_skill", {"name": "deploy"}), "Run the ship."),
        (("git_status", {}), "?? shop/"),
        (("git_commit", {"message": "--amend $(id)", "path": "shop"}), "1 file changed"),
        (("git_log", {}), "Test: --amend $(id)"),
        (("git_diff", {"ref": "HEAD~1"}), "+def total_price"),
        (("add_memory", {"text": "Prices are kept in cents."}), "Noted as"),
        (("search_memory", {"query": "prices cents"}), "> Prices are kept in cents."),
    ]
    events = worker(*(call for call, _ in cases), "Done.")
    for (_, expected), result in zip(cases, events.results, strict=True):
        assert expected in result and "ignored.py:" not in result


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        body = "<title>Guide</title><script>hidden()</script><p>Use &lt;b&gt;.</p>"
        if self.path.startswith("/search"):
            body = json.dumps({"results": [{"title": "Guide", "url": "https://example.com", "content": "All of it"}]})
        self.send_response(302 if self.path.startswith("/to/") else 200)
        self.send_header("Content-Type", "text/html")
        self.send_header("Location", f"http://{self.path[4:]}:{self.server.server_port}/page")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as server:
        server.paths = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_web_tools_reach_a_private_address_only_if_it_is_allowed(worker, meridian, site):
    by_name, by_number = (f"http://{host}:{site.server_port}" for host in ("localhost", "127.0.0.1"))
    meridian.configure(f'[worker]\nprivate_hosts = ["localhost"]\nsearch_url = "{by_number}"')
    urls = [f"{by_number}/page", f"{by_name}/to/127.0.0.1", f"{by_name}/to/localhost", "file:///nothing"]
    events = worker(*(("web_fetch", {"url": url}) for url in urls), ("web_search", {"query": "a&b"}), "Done.")
    assert all("127.0.0.1 is a private address" in text for text in events.results[:2])
    assert events.results[2] == "> Guide\n> Use <b>."
    assert "not a web address" in events.results[3]
    assert events.results[4] == "> Guide\n> https://example.com\n> All of it"
    assert site.paths == ["/to/127.0.0.1", "/to/localhost", "/page", "/search?q=a%26b&format=json"]


def test_which_addresses_count_as_private():
    private = [
        "10.1.2.3",
        "169.254.0.9",
        "100.64.0.1",
        "0.0.0.0",
        "::1",
        "fd00::1",
        "::ffff:10.0.0.1",
        "64:ff9b::a00:1",
    ]
    assert not any(web.may_reach("host", address, []) for address in private)
    assert web.may_reach("host", "93.184.216.34", []) and web.may_reach("host", "10.1.2.3", ["other", "10.0.0.0/8"])


def test_the_tools_of_an_mcp_server_are_offered_and_run(worker, meridian, model):
    server = meridian.write(
        "server.py",
        """
        import os
        from fastmcp import FastMCP
        server = FastMCP()
        @server.tool
        def add(a: int, b: int) -> str:
            return f"{a + b} {os.environ.get('LLM_API_KEY')}"
        server.run(show_banner=False)
        """,
    )
    meridian.configure(f"[mcp_servers.calc]\ncommand = {json.dumps([sys.executable, str(server)])}")
    meridian.configure('[mcp_servers.broken]\ncommand = ["no-such-program"]')
    events = worker(("mcp__calc__add", {"a": 2, "b": 3}), ("mcp__calc__add", {"a": "two"}), "Done.")
    assert "mcp__calc__add" in json.dumps(model.requests[0]["tools"])
    assert (events.results[0], events.of("tool_result")[1]["is_error"]) == ("5 None", True)
    assert "[mcp_servers.broken] did not start" in events.notices
    assert not meridian.processes()


def test_a_remark_and_a_whole_number_with_a_point_are_forgiven(worker, meridian):
    meridian.write("a.txt", "one\ntwo\n")
    events = worker(("read_file", {"path": "a.txt", "start_line": 2.0, "description": "A look"}), "Done.")
    assert events.results == ["two\n"]
