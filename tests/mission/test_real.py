import pytest


@pytest.mark.real
def test_a_task_in_codexs_sandbox_leaves_a_note_and_meets_its_conflict_in_the_same_session(
    meridian, missions, model_server
):
    codex = meridian.use("codex", model_server)
    prompt = "RUN: echo b >> shared; meridian mission note 'b was here'\nSAY: Done"
    first = "until meridian mission notes | grep -q 'b was here'; do sleep 0.5; done; echo a >> shared"
    gate = f"git symbolic-ref -q HEAD || exit 0; grep -q a shared || {missions.until_merged('shared')}"
    shown = missions.run(missions.task("a", first), {"id": "b", "prompt": prompt, "model": codex, "checks": [gate]})
    assert shown["status"] == "succeeded"
    assert meridian.git("show", "meridian/m1:shared") == "a\nb\n"
    repair = meridian.show(shown["tasks"][1]["spawn_id"])
    assert repair["harness_session_id"] == meridian.show(repair["continues"])["harness_session_id"]
