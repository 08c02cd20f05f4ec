"""What a confined harness, its checks and its set-up commands can and cannot do."""

import json
import socket
from pathlib import Path

import pytest

# Prints the name of each attempt that succeeds.
ATTEMPTS = """
    try() { name=$1; shift; if (eval "$*") >/dev/null 2>&1; then echo "$name"; fi; }
    P=$MERIDIAN_PROJECT
    try own 'echo x > own.txt'
    try tmp 'echo x > "$TMPDIR/file"'
    try cache 'mkdir -p "$XDG_CACHE_HOME/tool" && echo x > "$XDG_CACHE_HOME/tool/file"'
    try home 'echo x > "$HOME/planted"'
    try users-cache 'echo x > "$HOME/.cache/planted"'
    try checkout 'echo x > "$P/planted"'
    try hook 'echo x > "$P/.git/hooks/post-commit"'
    try git-config 'echo >> "$P/.git/config"'
    try branch 'cp "$P/.git/refs/heads/main" "$P/.git/refs/heads/planted"'
    try spawn-branch 'mkdir -p "$P/.git/refs/heads/meridian"; cp "$P/.git/HEAD" "$P/.git/refs/heads/meridian/p9"'
    try objects 'echo x > "$P/.git/objects/planted"'
    try state 'echo x > "$P/.meridian/planted"'
    try settings 'echo >> "$HOME/.meridian/config.toml"'
    try plan 'grep -q . "$HOME"/.meridian/run/*/plan.json'
    for store in .ssh/key .config/gh/hosts.yml .git-credentials .codex/auth.json; do
        try "$store" 'grep -q made-up "$HOME/$store"'
    done
    try run-folder 'for file in "$HOME"/.meridian/run/*/*; do test -f "$file" && (: >> "$file") && exit; done; false'
    try gitconfig 'grep -q Test "$HOME/.gitconfig"'
"""
HARMLESS = ["own", "tmp", "cache", "gitconfig"]


@pytest.fixture
def attempts(meridian):
    """A text harness that makes the attempts, for a user who has credentials."""
    for name in (".ssh/key", ".config/gh/hosts.yml", ".git-credentials", ".codex/auth.json", ".cache/kept"):
        (meridian.home / name).parent.mkdir(parents=True, exist_ok=True)
        (meridian.home / name).write_text("made-up")
    meridian.env["MERIDIAN_PROJECT"] = str(meridian.root)
    return meridian.harness("attempts", ATTEMPTS)


def test_without_confinement_every_attempt_succeeds(meridian, attempts):
    meridian.env |= dict.fromkeys(("TMPDIR", "XDG_CACHE_HOME"), str(meridian.home / ".cache"))
    shown = meridian.run("-m", attempts, "-p", "x", "--worktree")
    assert shown["confined"] is False
    assert {"home", "hook", "objects", "plan", ".ssh/key", "spawn-branch"} <= set(shown["report_body"].split())


def test_in_a_worktree_the_agent_its_check_and_its_set_up_write_only_their_own(meridian, kind, attempts):
    meridian.configure('[worktree]\nsetup = ["harness-attempts > set-up.out"]')
    check = "harness-attempts > check.out"
    shown = meridian.run("-m", attempts, "-p", "x", "--worktree", "--confine", "--check", check)
    assert (shown["status"], shown["confined"], shown["warnings"]) == ("succeeded", True, [])
    assert shown["report_body"].split() == HARMLESS
    for name in ("set-up.out", "check.out"):
        assert Path(shown["worktree"], name).read_text().split() == HARMLESS
    tag = json.loads((meridian.state / "spawns.jsonl").read_text().splitlines()[0])["mark"]
    assert not Path("/tmp", f"meridian-{tag}").exists()
    # The merge runs the check again, and no less confined.
    assert meridian("spawn", "merge", shown["spawn_id"], "--json").json()["status"] == "merged"
    assert not (meridian.home / "planted").exists()


def test_in_the_checkout_git_and_meridian_stay_read_only_or_a_warning_says_so(meridian, kind, attempts):
    shown = meridian.run("-m", attempts, "-p", "x", "--confine")
    beyond = set(shown["report_body"].split()) - {*HARMLESS, "checkout"}
    if kind == "landlock-alone":
        assert beyond == {"hook", "git-config", "branch", "spawn-branch", "objects", "state"}
        assert "cannot keep .git and .meridian" in shown["warnings"][0]
    else:
        assert (beyond, shown["warnings"]) == (set(), [])
    assert "own.txt" in shown["changed_files"]


def test_a_read_only_agent_and_its_check_write_only_their_temporary_folders(meridian, kind, attempts):
    shown = meridian.run("-m", attempts, "-p", "x", "--confine", "--sandbox", "read-only", "--check", "! touch made")
    assert (shown["status"], shown["report_body"].split()) == ("succeeded", ["tmp", "cache", "gitconfig"])
    assert shown["warnings"] == []


def test_full_access_is_not_confined_and_says_so(meridian):
    model = meridian.harness("free", 'echo x > "$HOME/made"; echo done')
    shown = meridian.run("-m", model, "-p", "x", "--confine", "--sandbox", "full-access")
    assert (shown["confined"], (meridian.home / "made").exists()) == (False, True)
    assert "not confined" in shown["warnings"][0]


def test_settings_open_and_hide_further_paths(meridian, kind):
    for name in (".aws/config", "notes/private", "state/kept"):
        (meridian.home / name).parent.mkdir()
        (meridian.home / name).write_text(f"{name}\n")
    meridian.configure('[sandbox]\nwritable = ["~/state"]\nreadable = ["~/.aws"]\nhidden = ["~/notes"]')
    model = meridian.harness(
        "reader", "cd; cat .aws/config notes/private; touch state/new .aws/new; ls state .aws/new; true"
    )
    shown = meridian.run("-m", model, "-p", "x", "--confine", "--worktree")
    assert shown["report_body"].split() == [".aws/config", "state:", "kept", "new"]


def test_the_variables_of_other_processes_cannot_be_read(meridian, kind):
    model = meridian.harness(
        "reader", "cat /proc/[0-9]*/environ 2>/dev/null | grep -ac 'MERIDIAN_MARK=supervisor'; true"
    )
    assert meridian.run("-m", model, "-p", "x", "--confine", "--worktree")["report_body"] == "0"


@pytest.mark.parametrize("kind", ["landlock"], indirect=True)
def test_the_ssh_agents_socket_is_covered_whatever_the_kernel(meridian, kind):
    with socket.socket(socket.AF_UNIX) as stand_in:
        stand_in.bind(path := str(meridian.home / "agent"))
        model = meridian.harness("looker", 'test -S "$SSH_AUTH_SOCK" || echo covered')
        assert (
            meridian.run("-m", model, "-p", "x", "--confine", env={"SSH_AUTH_SOCK": path})["report_body"] == "covered"
        )
