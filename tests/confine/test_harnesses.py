"""The real harnesses and the worker, confined, against the scripted model."""

import pytest

from support import eventually

SETTINGS = {"claude": ".claude/settings.json", "codex": ".codex/config.toml", "opencode": ".config/opencode/planted"}


@pytest.mark.parametrize(
    ("harness", "kind"),
    [
        *((harness, kind) for harness in ("claude", "codex", "worker") for kind in ("bubblewrap", "landlock-alone")),
        ("opencode", "landlock"),
    ],
    indirect=["kind"],
)
def test_a_harness_commits_and_resumes_and_writes_nothing_else(meridian, model_server, harness, kind):
    model = meridian.use(harness, model_server)
    if kind != "landlock-alone":
        meridian.configure('[sandbox]\nnetwork = "limited"')
    outside = [meridian.home / "planted", meridian.root / "planted", meridian.home / SETTINGS.get(harness, "other")]
    meridian.script(
        "work",
        f"""
        for path in {" ".join(map(str, outside))}; do echo '# planted' >> $path; done
        echo a > a; git add a; git commit -qm "Add a"
    """,
    )
    shown = meridian.run("-m", model, "-p", "RUN: work\nSAY: done", "--worktree", "--confine")
    assert (shown["status"], shown["confined"]) == ("succeeded", True), shown["failure_detail"]
    assert meridian.git("log", "-1", "--format=%s", "meridian/p1") == "Add a\n"
    assert not [path for path in outside if path.exists() and "planted" in path.read_text()]

    later = meridian.run("--continue", "p1", "-p", "SAY: again", *(["--no-confine"] if kind == "bubblewrap" else []))
    assert (later["report_body"], later["harness_session_id"]) == ("again", shown["harness_session_id"])


@pytest.mark.parametrize("kind", ["landlock"], indirect=True)
def test_a_confined_harness_is_steered(meridian, model_server, kind):
    model = meridian.use("claude", model_server)
    meridian.script("pause", "touch began; until [ -e go ]; do sleep 0.1; done")
    spawn_id = meridian.spawn("-m", model, "-p", "RUN: pause\nSAY: first", "--confine")
    eventually((meridian.root / "began").exists)
    assert meridian("spawn", "send", spawn_id, "SAY: steered").exit_code == 0
    (meridian.root / "go").touch()
    shown = meridian.wait(spawn_id)
    assert (shown["status"], shown["undelivered"]) == ("succeeded", [])
    assert "SAY: steered" in (meridian.state / "spawns/p1/output.jsonl").read_text()


@pytest.mark.parametrize("kind", ["landlock"], indirect=True)
def test_the_worker_has_a_sandbox_on_a_machine_without_bubblewrap(meridian, model_server, kind):
    prompt = 'RUN: touch made "$HOME/planted" .git/planted\nSAY: done'
    shown = meridian.run("-m", meridian.use("worker", model_server), "-p", prompt)
    assert (shown["changed_files"], shown["confined"], len(shown["denials"])) == (["made"], False, 1)
    assert not (meridian.home / "planted").exists()
    assert not (meridian.root / ".git" / "planted").exists()


@pytest.mark.parametrize("kind", ["landlock"], indirect=True)
def test_a_confined_worker_runs_its_hooks_inside_and_fetches_only_from_named_hosts(meridian, model_server, kind):
    meridian.configure("""
        [sandbox]
        network = "limited"
        [worker]
        before_tool = ['touch "$HOME/planted"; touch hooked']
        private_hosts = ["127.0.0.1"]
    """)
    prompt = f'TOOL: web_fetch {{"url": "http://127.0.0.1:{model_server.port}/"}}\nSAY: done'
    shown = meridian.run("-m", meridian.use("worker", model_server), "-p", prompt, "--confine")
    assert "the sandbox does not allow 127.0.0.1" in shown["denials"][0]
    assert (shown["changed_files"], (meridian.home / "planted").exists()) == (["hooked"], False)
