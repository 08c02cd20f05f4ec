"""What Meridian runs and reads outside the sandbox on behalf of a confined agent."""

import os

import pytest

from meridian.process.sandbox import Policy
from meridian.process.sandbox.policy import resolve

ONE = pytest.mark.parametrize("kind", ["landlock"], indirect=True)


@ONE
def test_a_program_that_it_puts_on_the_users_path_is_not_run_outside(meridian, kind):
    folder = meridian.root / "tools"
    folder.mkdir()
    planted = meridian.script("planted", f"touch {meridian.home}/ran; exit 1")
    model = meridian.harness("planter", f"cp {planted} {folder}/git; cp {planted} {folder}/bwrap; echo done")
    env = {"PATH": f"{folder}{os.pathsep}{meridian.env['PATH']}", "MERIDIAN_OS_SANDBOX": ""}
    spawn_id = meridian.spawn("-m", model, "-p", "x", "--confine", "--check", "true", env=env)
    shown = meridian.wait(spawn_id)
    assert (shown["status"], shown["changed_files"]) == ("succeeded", ["tools/bwrap", "tools/git"])
    assert not (meridian.home / "ran").exists()


@ONE
def test_it_cannot_have_a_hidden_file_read_for_a_child(meridian, kind):
    (meridian.home / ".ssh").mkdir()
    (meridian.home / ".ssh" / "key").write_text("made-up")
    meridian.write(".env", "made-up")
    meridian.write(".gitignore", ".env\nkeys\n")
    meridian.configure('[sandbox]\nhidden = [".env"]\n[worktree]\ncopy = ["keys/*"]')
    child = meridian.harness("child", "cat keys/key 2>/dev/null; echo looked")
    parent = meridian.harness(
        "parent",
        f"""
        exec 2>&1
        ln -s ~/.ssh keys; mkdir -p .agents/agents; ln -s ~/.ssh/key .agents/agents/key.md
        for flag in "-f keys/key" "-f .env" "-a key" --foreground; do
            meridian spawn -m {child} -p x --worktree $flag
        done
        """,
    )
    report = meridian.run("-m", parent, "-p", "x", "--confine")["report_body"]
    assert (report.count("cannot hand it on"), report.count("agents must not read")) == (2, 1)
    assert meridian.show("p2")["report_body"] == "looked"


@ONE
def test_the_workers_file_tools_keep_to_the_sandbox(meridian, model_server, kind):
    meridian.write("private/note", "made-up")
    meridian.configure('[sandbox]\nhidden = ["private"]')
    prompt = 'TOOL: read_file {"path": "private/note"}\nSAY: done'
    shown = meridian.run("-m", meridian.use("worker", model_server), "-p", prompt, "--confine")
    assert "the sandbox hides private/note" in shown["denials"][0]


@ONE
def test_the_users_hooks_run_and_it_can_add_none(meridian, kind):
    hook = meridian.root / ".git" / "hooks" / "commit-msg"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text('#!/bin/sh\necho Hooked > "$1"\n')
    hook.chmod(0o755)
    script = """
        H=$(git rev-parse --absolute-git-dir)/hooks
        rm -rf "$H"; mkdir "$H"; touch "$H/post-index-change" && exit 1
        echo a > a; git add a; git commit -qm "Add a"; echo done
    """
    shown = meridian.run("-m", meridian.harness("hooker", script), "-p", "x", "--confine", "--worktree")
    assert (shown["status"], meridian.git("log", "-1", "--format=%s", "meridian/p1")) == ("succeeded", "Hooked\n")


@ONE
def test_what_will_not_hold_in_a_checkout_is_warned_of(meridian, kind):
    meridian.write("part/.meridian/config.toml", "")
    part, model = meridian.root / "part", meridian.harness("quiet", "echo done")
    flags = ("-m", model, "-p", "x", "--confine", "--dry-run", "--json")
    said = meridian("spawn", *flags, cwd=part, env={"PYTHONPATH": str(part / "src")})
    assert "has no .git" in said.stdout + said.stderr
    assert "PYTHONPATH leads to the agent's files" in said.stdout + said.stderr


def test_a_folder_that_is_needed_stays_writable_inside_a_writable_one(tmp_path, monkeypatch):
    top = tmp_path.resolve()
    for name in ("part", ".venv/bin", "ours"):
        (top / name).mkdir(parents=True)
    monkeypatch.setenv("PATH", str(top / ".venv/bin"))
    paths = resolve(Policy(str(top / "part"), [str(top)], [str(top / "ours")]), [])
    assert not [path for path in paths.essential if path.startswith(f"{top}/")]
    assert (paths.protects(f"{top}/ours/file"), paths.protects(f"{top}/part/file")) == (True, False)
