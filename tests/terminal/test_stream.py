"""However a reply is cut into pieces, it is shown once, whole and masked."""

import json
import tempfile
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meridian.chat.turn import Turn, Words
from meridian.records.spawn import Spawn
from meridian.store.project import Project

pytestmark = pytest.mark.quick
KEY = "ghp_" + "a1" * 18


@given(st.text("ab 字\n", max_size=20), st.lists(st.integers(0, 80), max_size=12))
def test_pieces_add_up_to_the_masked_reply(around, cuts):
    reply = f"{around} {KEY} {around}"
    ends = [0, *sorted(cuts), len(reply)]
    lines = [{"type": "delta", "text": reply[start:end]} for start, end in pairwise(ends)]
    lines += ({"type": kind, "text": reply} for kind in ("usage", "text", "result"))
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder), Path(folder), Path(folder))
        project.folder("p1").mkdir(parents=True)
        (project.folder("p1") / "output.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
        events = Turn(project, Spawn("p1", "succeeded")).fresh()
    assert "".join(each.text for each in events if isinstance(each, Words)) == reply.replace(KEY, "***")
