"""`meridian chat` in a real terminal, on the real worker."""

import json
import signal
import sys
from contextlib import suppress

import psutil
import pytest

from support import eventually
from support.scripted_model import Handler

pytestmark = pytest.mark.real
READY = "workspace-write ·"


def words(screen):
    return " ".join(screen.replace("│", " ").split())


@pytest.mark.parametrize("width", [40, 140])
def test_a_plan_cards_and_approvals_fit_the_width(meridian, terminal, model, width):
    meridian.write("calc.py", "def add(a, b):\n    return a - b\n")
    reply = "The subtraction was a mistake, and the function now adds its two arguments as its name says."
    command = "echo 'one two three four five six seven eight nine ten' >> log"
    model.replies[:] = [
        ("edit_file", {"path": "calc.py", "old": "a - b", "new": "a + b"}),
        reply,
        ("run_command", {"command": command}),
        "Left it.",
    ]
    meridian.configure('[worker]\nplanner = "rules"')
    chat = terminal("chat", width=width)
    chat.sees(READY)
    chat.enter("Fix calc.py, then write a log")
    asking = chat.sees("Allow edit_file?")
    assert "│ -a - b\n  │ +a + b" in asking
    assert "[>] Fix calc.py\n  [ ] write a log" in asking
    assert "a - b" in (meridian.root / "calc.py").read_text()
    chat.enter("y")
    assert command in words(chat.sees("Allow run_command?"))
    chat.enter("n")
    screen = chat.sees("tokens")
    assert "✓ edit_file calc.py" in screen and "✗ run_command echo" in screen
    assert "[x] Fix calc.py" in screen and "Allow" not in screen
    assert reply in words(screen)
    assert "a + b" in (meridian.root / "calc.py").read_text() and not (meridian.root / "log").exists()


def test_an_answer_from_elsewhere_clears_the_question_and_ctrl_c_keeps_the_conversation(meridian, terminal, model):
    model.replies[:] = [("run_command", {"command": "echo begun > log; sleep 300"}), "Going on."]
    chat = terminal("chat")
    chat.sees(READY)
    chat.enter("Remember the word plum")
    chat.sees("Allow run_command?")
    assert meridian("spawn", "approve", "p1").exit_code == 0
    eventually(lambda: (meridian.root / "log").exists() and "Allow" not in chat.screen())
    chat.press("C-c")
    chat.sees("Interrupted. Say what to do next.")
    assert meridian.show("p1")["status"] == "cancelled"
    assert not [each for each in meridian.processes() if each.cmdline() == ["sleep", "300"]]
    chat.enter("And now?")
    chat.sees("p2 ·")
    assert "plum" in json.dumps(model.requests[-1]) and "may have taken effect" in model.results()[0]
    chat.press("C-d")
    assert "meridian chat --continue p2" in chat.sees("[exit 0]")

    again = terminal("chat", "--continue", "@latest")
    assert "> Remember the word plum" in again.sees("Going on.")
    again.sees(READY)
    again.press("Up", "Up")
    again.sees("> Remember the word plum", 2)


def test_words_in_place_of_an_answer_refuse_and_steer_and_always_asks_no_more(meridian, terminal, model):
    writes = [("write_file", {"path": name, "content": "x\n"}) for name in ("a.txt", "b.txt", "c.txt")]
    model.replies[:] = [*writes, "Written."]
    chat = terminal("chat")
    chat.sees(READY)
    chat.enter("Go ahead")
    chat.sees("? write_file a.txt")
    chat.enter("use another name")
    chat.sees("? write_file b.txt")
    chat.enter("a")
    assert chat.sees("Written.").count("> use another name") == 1
    assert sorted(path.name for path in meridian.root.glob("*.txt")) == ["b.txt", "c.txt"]
    assert "use another name" in json.dumps(model.requests[-1])


def test_what_a_model_wrote_stays_text_and_closing_the_terminal_cancels(meridian, terminal, model):
    meridian.env["SOME_TOKEN"] = secret = "hunter2-hunter2"
    hidden = "echo \x1b]0; touch x \x07"
    model.replies[:] = [f"[bold]<b>hi</b>[/bold] \x1b[2J\x1b]2;owned\x07{secret}", ("run_command", {"command": hidden})]
    chat = terminal("chat")
    chat.sees(READY)
    chat.enter(f"My key is {secret}")
    assert "[bold]<b>hi</b>[/bold] ***" in chat.sees("tokens")
    assert "owned" not in chat.title()
    assert secret not in chat.screen() + (meridian.state / "chat-history.jsonl").read_text()
    chat.enter("Again")
    assert r"echo \x1b]0; touch x \x07" in chat.sees("Allow run_command?")
    [process] = (each for each in meridian.processes() if each.cmdline()[-1:] == ["chat"])
    chat.close()
    with suppress(psutil.NoSuchProcess):
        eventually(lambda: process.send_signal(signal.SIGHUP) or process.status() == psutil.STATUS_ZOMBIE)
    assert meridian.wait("p2")["status"] == "cancelled"


class Unfinished(Handler):
    """Sends the start of a reply, and then nothing until the worker hangs up."""

    def do_POST(self):
        self.server.requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        chunk = {"choices": [{"delta": {"content": "A whole line.\n\n    indented 字字\n" + "and so on " * 12}}]}
        self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())
        self.rfile.read(1)


@pytest.mark.smoke
def test_a_reply_shows_as_it_streams_and_follows_the_width(meridian, terminal, model):
    model.RequestHandlerClass = Unfinished
    chat = terminal("chat", width=44, height=12)
    chat.sees(READY)
    chat.press("-l", "\x1b[200~Two\rlines\x1b[201~")
    chat.press("Enter")
    screen = chat.sees("A whole line.\n\n    indented 字字\nand so on and so on and so on and so on and\nso on")
    assert "> Two\n  lines" in screen and model.requests[0]["messages"][-1]["content"].endswith("Two\nlines")
    chat.resize(130)
    chat.sees("and so on " * 11)
    chat.press("C-c")
    assert chat.sees("Interrupted.").count("and so on") == 12
    chat.press("C-c", "C-c")
    chat.sees("[exit 0]")


def test_commands(meridian, terminal, model):
    source = "from fastmcp import FastMCP\nserver = FastMCP()\nserver.tool(lambda: 'pong', name='ping')\nserver.run()"
    server = meridian.write("server.py", source)
    meridian.configure('[mcp_servers.broken]\ncommand = ["no-such-program"]')
    chat = terminal("chat", "--approval", "auto", "--work", "auth")
    chat.sees(READY)
    for line, shown in (
        ("/help", "Summarize the conversation"),
        ("/compact", "nothing has been said"),
        ("/modle", "Did you mean /model"),
        ("/model sonnet", "a chat talks to the worker"),
        ("/model api:other", "api:other · workspace-write · auto"),
        ("/budget lots", "error: /budget"),
        ("/budget 9k", "Budget: 9,000 tokens"),
        ("/mcp off broken", "broken  off"),
        (f"/mcp add game {sys.executable} {server}", "game    on"),
    ):
        chat.enter(line)
        chat.sees(shown)
    model.replies[:] = [("mcp__game__ping", {}), "first " * 300, "Second.", "In short: ping.", "Pinged.", "Third."]
    chat.enter("Ping the game")
    assert "│ pong" in chat.sees("p1 ·") and "did not start" not in chat.screen()
    assert model.requests[0]["model"] == "other" and "Work: auth" in model.requests[0]["messages"][0]["content"]
    assert json.loads((meridian.state / "spawns/p1/params.json").read_text())["budget"] == 9000
    for number, line in enumerate(["/mcp off game\nAnd again", "/summary", "/compact", "Once more"], 2):
        for part in line.split("\n"):
            chat.enter(part)
        chat.sees(f"p{number} ·")
    assert "In short: ping." in chat.screen() and "(stage: summary)" in chat.screen()
    assert "first first" not in (last := json.dumps(model.requests[-1])) and "Pinged." in last
    chat.enter("/new")
    chat.enter("/history")
    assert "  Ping the game" in chat.sees("/resume ID goes on")
    assert "Third." in (meridian.state / "work/auth/session-handoff.md").read_text()
    chat.enter("/resume p1")
    chat.sees("Third.", 2)


def test_meridian_alone_opens_the_chat_when_no_harness_is_installed(meridian, terminal, model):
    model.replies[:] = ["Hello there."]
    chat = terminal()
    chat.sees(READY)
    chat.enter("Hello")
    chat.sees("Hello there.")
    chat.enter("/exit")
    chat.sees("[exit 0]")
