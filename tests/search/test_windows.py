"""Windows into `session log`, and searching a workspace."""

import json
import shlex

import pytest

from meridian.cli.parse import parse
from meridian.errors import MeridianError
from meridian.ops import session


@pytest.fixture
def log(meridian, project):
    def said(text):
        return {"type": "user", "sessionId": "s", "message": {"role": "user", "content": text}}

    compaction = {"type": "system", "subtype": "compact_boundary", "sessionId": "s", "content": "Z"}
    records = [*map(said, "abc"), compaction, *map(said, "defghi"), said("j" * 5000)]
    meridian.write("log.jsonl", "".join(json.dumps(each) + "\n" for each in records))

    def run(flags):
        call = parse(["session", "log", *flags.split(), "--file", "log.jsonl"])
        result = call.operation.call(project, call.arguments)
        shown = " ".join(f"{each['index']}{each['content'][0]}" for each in result["messages"])
        return shown, call.operation.text(result)

    return run


def test_windows(log):
    for flags, expected in {
        "--tail": "4f 5g 6h 7i 8j",
        "--tail 2": "7i 8j",
        "--around 3 --context 1": "2d 3e 4f",
        "--from 0 --limit 1": "1Z",
        "--from 99": "",
        "--before 3": "1Z 2d",
        "--segment previous --full": "1a 2b 3c",
        "--segment 0 --tail 1": "3c",
        "--global --from 3 --limit 3": "3c 4Z 5d",
    }.items():
        assert log(flags)[0] == expected, flags
    assert "characters cut" in log("")[1] and "j" * 5000 in log("--no-truncate")[1]
    for flags, said in {"--tail --full": "exclude", "--limit 2": "goes with", "--segment 2": "0 to 1"}.items():
        with pytest.raises(MeridianError, match=said):
            log(flags)


def test_a_hit_in_another_project_of_the_workspace_can_be_opened(meridian, project):
    other = meridian.root.parent / "other"
    meridian.git("init", "-q", other)
    meridian("spawn", "-m", meridian.harness("say", "echo Use marmalade"), "-p", "Go", "--foreground", cwd=other)
    meridian.configure('[workspace]\nprojects = ["../other"]')
    assert session.search(project, "marmalade")["results"] == []
    [hit] = session.search(project, "marmalade", workspace=True)["results"]
    words = shlex.split(hit["open"])
    opened = meridian(*words[3:], env=dict(word.split("=", 1) for word in words[:2]))
    assert hit["project"] == str(other) and "Use marmalade" in opened.stdout
