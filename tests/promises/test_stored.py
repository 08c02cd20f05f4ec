"""What users stored with a release opens, whole, in every later one."""

import pytest

from meridian.pulls.cases import Case
from support import stored

ARCHIVES = sorted(stored.ARCHIVES.glob("*.tar.xz"))
# A better ranking is no loss, and nor is the passing of time.
FREE = {"score", "snippet", "now"}


def lost(old, new, path=""):
    """Where `new` lacks something of `old`. It may have more keys."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [each for key in old.keys() - FREE for each in lost(old[key], new.get(key), f"{path}.{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [each for place, item in enumerate(old) for each in lost(item, new[place], f"{path}[{place}]")]
    return [] if old == new or old is None else [(path, old, new)]


def test_there_is_a_stored_release():
    assert ARCHIVES


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name)
def test_a_stored_project_gives_the_same_answers_and_takes_new_work(archive, model_server):
    with stored.user_in_place() as user:
        for words, answer in stored.restore(user, archive):
            assert lost(answer, user("--json", *words).json(), " ".join(words)) == []
        assert user("doctor", "--json").json()["repaired"] == []

        user.env["MERIDIAN_DEFAULT_MODEL"] = user.use("worker", model_server)
        unmerged = user("spawn", "show", "@latest", "--json").json()["spawn_id"]
        merged = user("spawn", "merge", unmerged, "--json").json()
        assert [(each["command"], each["passed"]) for each in merged["checks"]] == [("test -e opencode.txt", True)]
        assert (user.root / "opencode.txt").read_text() == "opencode\n"

        # A worktree needs the project's set-up command, and so the stored trust.
        fresh = user.run("--worktree", "-p", "SAY: Still here.")
        assert (fresh["spawn_id"], fresh["report_body"]) == (f"p{int(unmerged[1:]) + 1}", "Still here.")
        assert user.run("--continue", "p4", "-p", "SAY: And decimals.")["status"] == "succeeded"
        assert "Floats too." in str(model_server.requests()[-1])

        if archive.name != "0.1.0.tar.xz":  # It had no questions, grades or pull requests.
            [case] = map(Case, (user.home / ".meridian/pulls").glob("*/*.jsonl"))
            assert (case.state.begun.issue_title, len(case.state.pushes)) == ("Say what is new", 1)
            assert case.state.pull.url in user("inbox").stdout
            settle_decisions(user)


def settle_decisions(user):
    proven, asking = (user("spawn", "-p", "x", "--key", key).json()["spawn_id"] for key in ("proven", "asking"))
    assert all(each in user("inbox").stdout for each in (proven, asking, "Round up or down?"))
    answered = user("spawn", "answer", asking, "SAY: Rounded down.", "--json").json()["spawn_id"]
    assert user.wait(answered)["report_body"] == "Rounded down."
    merged = user("spawn", "merge", proven, "--json").json()
    assert [each["passed"] for each in merged["checks"]] == [True, True]
    assert (user.root / "test_double.py").exists()
