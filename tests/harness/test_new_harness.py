"""A harness is one new file in `harness/vendors/`: the example in DEVELOPMENT.md."""

import shutil

from support import REPOSITORY, manual

MODULE = next(each.text for each in manual.examples() if each.page == "DEVELOPMENT" and "QUIRKS" in each.text)
PROGRAM = """
case "$*:$(cat)" in
    --version:) echo 1.0.0 ;;
    *fail*) echo '{"type": "error", "text": "Quota exceeded"}' ;;
    *) printf '{"type": "done", "text": "ran with %s"}\\n' "$*" ;;
esac
"""


def test_one_file_adds_a_harness(meridian, tmp_path):
    for folder in ("src", "agents", "skills"):
        shutil.copytree(REPOSITORY / folder, tmp_path / folder)
    (tmp_path / "src/meridian/harness/vendors/acme.py").write_text(MODULE)
    meridian.env["PYTHONPATH"] = str(tmp_path / "src")
    assert "npm install -g acme-agent" in meridian("spawn", "-m", "acme:big", "-p", "x").stderr

    meridian.script("acme-agent", PROGRAM)
    shown = meridian.run("-m", "acme:big", "-p", "Work.")
    assert (shown["status"], shown["report_body"]) == ("succeeded", "ran with --json --model=big")
    assert "[assistant] ran with" in meridian("spawn", "log", "p1").stdout
    assert meridian("session", "log", "--file", meridian.state / "spawns/p1/output.jsonl").exit_code == 0
    # As the only one installed, it is also the default.
    assert meridian.run("-p", "Now fail.")["failure_reason"] == "quota"

    planned = meridian("spawn", "-m", "acme", "-p", "x", "--sandbox", "read-only", "--dry-run", "--json").json()
    assert (planned["account"], planned["warning"]) == ("Acme's own login", "acme cannot apply read-only")
    assert "acme 1.0.0" in meridian("doctor").stdout
    assert "acme has no interactive mode" in meridian("--harness", "acme", "--dry-run").stderr
