"""What the console is shown before a decision, and how the server holds the decision to it."""

import json

from meridian.workspace import file_diffs, git


def refusal(web, path, **body):
    response = web.client.post(f"/api{path}", json=body)
    assert response.status_code == 409, response.text
    return response.json()["error"]


def test_a_merge_or_a_discard_is_refused_if_what_was_shown_has_changed(meridian, agent, web):
    web.run(prompt="$ echo one > a.txt", model=agent, worktree=True)
    seen = web.get("/spawns/p1/preview")["seen"]
    meridian.git("checkout", "-b", "other")
    for verb in ("merge", "sync"):
        assert "another branch than other" in refusal(web, f"/spawns/p1/{verb}", seen=seen)
    meridian.git("checkout", "main")
    meridian.git("commit", "--allow-empty", "-m", "Move on")
    assert "main has moved" in refusal(web, "/spawns/p1/merge", seen=seen)

    seen = web.get("/spawns/p1/preview")["seen"]
    moves_main = f"git -C {meridian.root} commit --allow-empty -m Meanwhile"
    assert "main has moved" in refusal(web, "/spawns/p1/merge", seen=seen, checks=[moves_main])

    web.post("/spawns/p1/continue", prompt="$ echo two > b.txt")
    web.post("/spawns/p2/wait")
    for verb in ("discard", "sync"):
        assert "the work has changed" in refusal(web, f"/spawns/p1/{verb}", seen=seen)
    assert not (meridian.root / "a.txt").exists()
    shown = web.get("/spawns/p2/preview")
    assert (shown["state"], [file["path"] for file in shown["files"]]) == ("open", ["a.txt", "b.txt"])
    assert web.post("/spawns/p2/merge", seen=shown["seen"])["status"] == "merged"
    assert web.get("/spawns/p2/preview")["state"] == "merged"


def test_a_mission_is_held_to_its_preview_and_an_edit_keeps_the_rest_of_its_plan(meridian, agent, web):
    plan = {"goal": "g", "task": [{"id": 1, "prompt": "$ echo > a"}]}
    web.post("/missions", plan=plan, model=agent, checks=["true"])
    web.post("/missions/m1/wait")
    shown, before = web.get("/missions/m1/preview"), web.get("/missions/m1/plan")
    assert shown["checks"] == ["true"]
    assert "is merged" in refusal(web, "/missions/m1/plan", task_id="1", keys={"prompt": "Another"})
    edited = web.post("/missions/m1/plan", task_id="2", keys={"prompt": "$ echo > b"}, seen=before["seen"])
    assert (edited["changes"], web.get("/missions/m1/plan")["keys"]) == (["added: 2"], before["keys"])
    web.post("/missions/m1/resume")
    web.post("/missions/m1/wait")
    for verb in ("merge", "discard", "sync"):
        assert "the work has changed" in refusal(web, f"/missions/m1/{verb}", seen=shown["seen"])


def test_every_file_of_a_change_is_listed_with_its_own_patch(meridian):
    def commit():
        meridian.git("add", "-A")
        meridian.git("commit", "-m", "Change")
        return meridian.git("rev-parse", "HEAD").strip()

    for name in ("old name", "gone", "link"):
        meridian.write(name, f"{name}\n" * 20)
    before = commit()
    (meridian.root / "old name").rename(meridian.root / "new b name")
    (meridian.root / "gone").unlink()
    (meridian.root / "link").unlink()
    (meridian.root / "link").symlink_to("gone")
    odd = ["a b/ü c", 'quote"\ttab', "line\nbreak", ":(glob)*"]
    large = [f"part{number}" for number in range(4)]
    for name in odd:
        meridian.write(name, f"diff --git a/x b/x\n{name!r}\n")
    for name in large:
        meridian.write(name, f"{name}\n" * 100_000)
    after, repository = commit(), git.require(meridian.root, "a test")

    files = {file.path: file for file in file_diffs.between(repository, before, after)}
    assert sorted(files) == sorted([*odd, *large, "new b name", "gone", "link"])
    assert (files["new b name"].old_path, files["part3"].patch, files["part3"].added) == ("old name", None, 100_000)
    whole = {path: file_diffs.whole(repository, before, after, file).patch for path, file in files.items()}
    assert all(file.patch in (None, whole[path]) for path, file in files.items())
    assert all(f"+{name!r}" in whole[name] for name in odd)
    assert (whole["part3"].count("\n+part3"), whole["link"].count("diff --git")) == (100_000, 2)
    assert [file.path for file in file_diffs.of_text("".join(whole.values()))] == list(files)


def test_a_warning_beside_a_result_reaches_the_client_and_a_file_outside_the_project_does_not(meridian, web):
    (meridian.state / "config.toml").parent.mkdir(exist_ok=True)
    (meridian.state / "config.toml").write_bytes(b"# caf\xe9\n")
    response = web.client.post("/api/spawns", json={"prompt": "Go", "model": "api:m", "dry_run": True})
    assert "Windows-1252" in json.loads(response.headers["Meridian-Warnings"])[0]
    (meridian.home / "outside").write_text("text")
    (meridian.root / "link").symlink_to(meridian.home / "outside")
    for path in ("link", str(meridian.home / "outside"), "."):
        assert web.client.get("/api/source", params={"path": path}).status_code == 400
