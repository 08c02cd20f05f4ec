import fcntl
import json
import re
import socket

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from meridian.harness import base
from meridian.ops._doctor import journals, machine
from meridian.records import history
from meridian.store.journal import Journal
from support import REPOSITORY, eventually


def findings(meridian, check, *flags, **options):
    found = meridian("doctor", "--json", *flags, **options).json()["findings"]
    assert all(each["fix"] for each in found if each["level"] in ("warning", "error"))
    return "\n".join(f"{each['level']}: {each['detail']}" for each in found if each["check"] == check)


def test_a_new_project_is_sound_and_is_left_untouched(meridian):
    result = meridian("doctor", "--json")
    assert (result.exit_code, result.json()["ok"], result.json()["runs_checked"]) == (0, True, 0)
    assert {"repo_root", "agents_dir", "skills_dir", "repaired", "warnings"} < result.json().keys()
    assert [each.name for each in meridian.root.iterdir()] == [".git"]
    assert "locks hold between processes" in result.stdout


def test_versions_are_compared_with_the_tested_ones(meridian):
    meridian.script("claude", "echo '2.1.9 (Claude Code)'")
    meridian.script("codex", "echo codex-cli 9.0.0")
    meridian.script("opencode", "echo 'cannot find node' >&2; exit 127")
    meridian.configure('[harnesses.mine]\ncommand = ["my-agent"]')
    said = findings(meridian, "harness")
    assert "warning: claude 2.1.9 is older" in said and "ok: codex 9.0.0 (tested: " in said
    assert "cannot find node" in said and "warning: mine: the program 'my-agent' is not installed" in said
    assert said.endswith("\nok: optional, and not installed: copilot, gemini-cli, pi, qwen-code")


def test_the_tested_versions_are_those_that_the_tests_install():
    script = "".join(path.read_text() for path in (REPOSITORY / "scripts/tools").glob("*harnesses.sh"))
    assert all(f"@{base.load(name).QUIRKS.tested}" in script for name in base.VENDORS)


def test_a_stray_key_is_named_and_never_shown(meridian):
    meridian.script("claude", "echo 9.0.0")
    assert "own login" in findings(meridian, "account")
    said = meridian("doctor", env={"ANTHROPIC_API_KEY": "made-up-key"}).stdout
    assert "the API key in ANTHROPIC_API_KEY, not a subscription" in said and "made-up-key" not in said


def test_only_configured_servers_are_asked(meridian, model_server):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        meridian.configure(f'[providers.down]\nbase_url = "http://127.0.0.1:{unused.getsockname()[1]}/v1"')
        meridian.use("worker", model_server)
        assert re.fullmatch(r"ok: api: .* answers.*\nwarning: down: .*", findings(meridian, "server"))


def test_a_file_system_whose_locks_do_nothing_is_found_out(project, monkeypatch):
    monkeypatch.setattr(fcntl, "flock", lambda descriptor, operation: None)
    found = next(machine.file_locks(project))
    assert found.level == "error" and "does not keep another process out" in found.detail


def test_bad_config_is_one_error_and_the_other_checks_go_on(meridian):
    meridian.write(".meridian/config.toml", "[defaults]\nmodle = 'x'")
    result = meridian("doctor")
    assert result.exit_code == 1 and result.stdout.count("unknown key 'modle'") == 1 and "locks hold" in result.stdout


def test_what_is_untrusted_or_does_not_load_is_named_and_nothing_of_it_runs(meridian):
    meridian.write(".meridian/config.toml", '[harnesses.claude]\ncommand = ["touch", "ran"]')
    meridian.write(".agents/agents/bold.md", "---\nsandbox: full-access\nskills: [nonesuch]\n---\nGo.")
    (meridian.root / ".agents/agents/gone.md").symlink_to("nowhere")
    result = meridian("doctor")
    for words in ("harnesses.claude.command", "bold.md runs commands or", "unknown skill 'nonesuch'", "gone.md"):
        assert words in result.stdout
    assert result.exit_code == 0 and not (meridian.root / "ran").exists()


def test_damage_is_named_and_repair_keeps_every_byte_and_every_answer(meridian):
    def start(number):
        return json.dumps({"event": "start", "id": f"p{number}", "desc": "é" * 40}).encode() + b"\n"

    def end(number):
        return json.dumps({"event": "finalize", "id": f"p{number}", "status": "succeeded"}).encode() + b"\n"

    whole = b"".join(start(number) + end(number) for number in range(2, 60))
    original = b"\0" * 9 + start(1) + end(1) + b'{"event":"wobble"}\n' + whole + b'{"event":"sta'
    path = meridian.write(".meridian/spawns.jsonl", "")
    path.write_bytes(original)
    listed = meridian("spawn", "list", "--all", "--limit", "99").stdout
    said = findings(meridian, "journal")
    assert all(each in said for each in ("line 1 has a run of NUL", "line 120 is torn", "'wobble' (line 3)"))
    assert path.read_bytes() == original

    result = meridian("doctor", "--repair", "--json").json()
    assert (len(result["repaired"]), result["runs_checked"]) == (1, 59)
    assert [each.read_bytes() for each in (meridian.state / "damaged").iterdir()] == [original]
    assert "damaged" not in findings(meridian, "journal") and b"wobble" in path.read_bytes()
    assert meridian("spawn", "list", "--all", "--limit", "99").stdout == listed
    assert meridian.run("-m", meridian.harness("quick", "echo done"), "-p", "x")["spawn_id"] == "p60"


PIECES = [b'{"event":"start","id":"p1"}', b'{"event":"upd', b"\0\0", b"\n", b"\xff", b'{"event":"\\ud800"}', b"[1]"]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(PIECES), max_size=10))
def test_repair_moves_no_line_and_changes_no_event(project, pieces):
    project.prepare()
    journal: Journal = history.journal(project)
    journal.path.write_bytes(b"".join(pieces))
    before, ends = list(journal.events()), {line.end for line in journal.lines()}
    list(journals.examine(project, journal, journals.survey(journal, ()), repair=True))
    assert list(journal.events()) == before
    assert ends <= {line.end for line in journal.lines()}
    # Only events glued together with no byte to spare for a line break stay as they are.
    assert all(len(held) > 1 for held in journals.survey(journal, ()).damaged.values())


@pytest.mark.parametrize("dropped", [False, True])
def test_an_orphan_gets_its_verdict_and_a_way_on(meridian, dropped):
    spawn_id = meridian.spawn("-m", meridian.harness("slow", 'touch "$HOME/up"; sleep 600'), "-p", "x")
    eventually((meridian.home / "up").exists)
    meridian.leave()
    eventually(lambda: not meridian.processes())
    assert f"repaired: {spawn_id} had lost its supervisor" in findings(meridian, "spawns")
    meridian.wait(spawn_id) if dropped else eventually(lambda: meridian.show(spawn_id)["status"] == "failed")
    assert (f"{spawn_id} was orphaned" in findings(meridian, "spawns")) != dropped
