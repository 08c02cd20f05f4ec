"""The primary session in a real terminal, with a shell script in the harness's place."""

import json

import psutil
import pytest

from support import eventually
from support.terminal import Terminal

pytestmark = pytest.mark.real

# It runs each line that it is given, and says so.
HARNESS = """
    echo "$@" > "$HOME/argv"
    trap 'echo interrupted' INT
    echo "listening as $MERIDIAN_SPAWN_ID in $MERIDIAN_CHAT_ID"
    while :; do
        if read -r line; then eval "$line"; else [ -t 0 ] || exit 1; sleep 0.1; fi
    done
"""


@pytest.fixture
def terminal(meridian):
    meridian.env["MERIDIAN_HARNESS_COMMAND"] = f"{meridian.script('stand-in', HARNESS)} --first"
    return Terminal(meridian)


def start(terminal, flags="", as_="p1 in c1"):
    terminal.enter(f'meridian {flags}; echo "exit=$?"')
    terminal.expect(f"listening as {as_}")


def process(meridian, name):
    return next(each for each in meridian.processes() if each.name() == name)


def session_events(meridian):
    return [json.loads(line) for line in (meridian.state / "sessions.jsonl").read_text().splitlines()]


def test_a_session_is_recorded_and_the_next_one_gets_its_hand_off_and_unread_reports(meridian, terminal):
    model = meridian.harness("quick", "echo tokens are done")
    start(terminal, "--work 'Move auth' -- --verbose")
    argv = (meridian.home / "argv").read_text().split()
    assert (argv[0], argv[-1]) == ("--first", "--verbose")
    assert meridian.show("p1")["status"] == "running"
    assert "still open" in meridian("--continue", "c1", "--dry-run").stderr
    terminal.enter(f"meridian spawn -m {model} -p 'Add tokens'")
    terminal.expect('"p2"')
    eventually(lambda: meridian.show("p2")["status"] == "succeeded")
    assert meridian("context", "--json").json()["unread"] == []  # It is still the open session's to read.
    terminal.enter("exit 0")
    terminal.expect("exit=0")
    events = session_events(meridian)
    assert (events[0]["event"], events[0]["agent"], events[-1]["event"]) == ("start", "orchestrator", "stop")

    told = meridian("--work", "move-auth", "--dry-run", "--json").json()["composed_prompt"]
    assert "> - p2 (succeeded): Add tokens => tokens are done" in told and "Unread" in told
    start(terminal, as_="p3 in c2")
    terminal.enter("meridian spawn wait p2")
    terminal.expect("tokens are done")
    eventually(lambda: meridian("context", "--json").json()["unread"] == [])


def test_ctrl_c_belongs_to_the_harness_and_its_exit_code_is_passed_on(meridian, terminal):
    start(terminal)
    terminal.press("C-c")
    terminal.expect("interrupted")
    terminal.enter("exit 7")
    terminal.expect("exit=7")
    assert meridian.show("p1")["failure_detail"] == "claude exited with code 7"


@pytest.mark.parametrize("only_itself", [False, True])
def test_a_suspended_harness_gives_the_shell_back(meridian, terminal, only_itself):
    start(terminal)
    terminal.enter("kill -STOP $$") if only_itself else terminal.press("C-z")
    terminal.expect("Stopped")
    terminal.enter("fg")
    eventually(lambda: process(meridian, "stand-in").status() != psutil.STATUS_STOPPED)
    terminal.enter("exit 0")
    assert meridian.wait("p1")["status"] == "succeeded"


def test_cancel_ends_it_with_its_spawns_and_gives_back_a_sane_terminal(meridian, terminal):
    model = meridian.harness("slow", "sleep 600")
    start(terminal)
    terminal.enter(f"stty raw -echo; meridian spawn -m {model} -p dig")
    terminal.expect('"p2"')
    assert meridian("spawn", "cancel", "p1", "--json").json()["status"] == "cancelled"
    terminal.expect("exit=130")
    assert meridian.show("p2")["status"] == "cancelled"
    terminal.enter("stty -a | grep -o ' icanon'")
    terminal.expect("\n icanon")


def test_only_its_own_time_limit_ends_it(meridian, terminal):
    meridian.configure('[defaults]\ntimeout = "0.01s"\nidle_timeout = "0.01s"\nmax_depth = 0')
    start(terminal)
    terminal.enter("exit 0")
    terminal.expect("exit=0")
    terminal.enter('meridian --timeout 0.5s; echo "exit=$?"')
    terminal.expect("exit=3")
    assert meridian.show("p2")["failure_reason"] == "timeout"


@pytest.mark.parametrize(("wrapper_too", "status"), [(False, "succeeded"), (True, "failed")])
def test_a_successor_leaves_the_harness_to_the_person(meridian, terminal, wrapper_too, status):
    # The outer shell keeps the terminal for the job, as a launcher script does.
    terminal.enter("sh -c 'meridian; sleep 600'")
    terminal.expect("listening")
    wrapper = process(meridian, "stand-in").parent()
    doomed = [wrapper.parent(), *[wrapper] * wrapper_too]
    for each in doomed:
        each.kill()
    assert meridian("spawn", "wait", "p1", "--timeout", "1s").exit_code == 124
    terminal.enter('echo "still $((1 + 1))"')
    terminal.expect("still 2")
    terminal.enter("exit 0")
    ended = meridian.wait("p1")
    assert (ended["status"], session_events(meridian)[-1]["event"]) == (status, "stop")
    argv = meridian("--continue", "c1", "--dry-run", "--json").json()["cli_command"]
    assert f"--resume={ended['harness_session_id']}" in argv


def test_a_spawn_cannot_open_a_session(meridian, terminal):
    start(terminal)
    terminal.enter("meridian")
    terminal.expect("not a spawn")


def test_with_the_workers_model_the_session_is_our_own_chat(meridian, model_server):
    meridian.configure(f'[primary]\nmodel = "{meridian.use("worker", model_server)}"')
    terminal = Terminal(meridian)
    terminal.enter('meridian; echo "exit=$?"')
    terminal.expect("/help")
    terminal.enter("SAY: pomegranate")
    terminal.until(lambda: model_server.requests())
    assert meridian.wait("p1")["report_body"] == "pomegranate"
    assert "You lead a team of agents" in str(model_server.requests())
    terminal.enter("/exit")
    terminal.expect("exit=0")
    command = meridian("--continue", "c1", "--dry-run", "--json").json()["cli_command"]
    assert command == ["meridian", "chat", "--continue=c1"]
