"""`facts.json` is read into a typed record, whoever wrote it."""

import json

from meridian.records.facts import Attempt, Check, Facts
from meridian.records.folder import Folder
from meridian.records.usage import Usage


def folder_with(tmp_path, stored):
    (tmp_path / "facts.json").write_text(json.dumps(stored))
    return Folder(tmp_path)


def test_adding_facts_keeps_what_this_version_does_not_know(tmp_path):
    stored = {"later": {"a": 1}, "other": 2, "checks": [{"command": "true", "passed": True, "took": 3}]}
    folder = folder_with(tmp_path, stored)
    folder.add_facts(Facts(node="n1", changed_files=[]))
    assert json.loads(folder.facts_file.read_text()) == stored | {"node": "n1", "changed_files": []}
    assert folder.facts().to_json()["later"] == {"a": 1}


def test_a_value_of_the_wrong_type_counts_as_unknown(tmp_path):
    stored = {"head": 5, "shared": "yes", "changed_files": ["a", 1], "checks": [7, {}, {"command": "x"}], "review": []}
    assert folder_with(tmp_path, stored).facts() == Facts(changed_files=["a"], checks=[Check("x")])


def test_usage_that_was_stored_by_position_is_read(tmp_path):
    assert folder_with(tmp_path, {"session_usage": [5, 3, 1, None]}).facts().session_usage == Usage(5, 3, 1)


def test_later_facts_override_only_what_they_know():
    earlier = Facts(base="b", tests_touched=["t"], attempts=[Attempt("m")], shared=True)
    assert earlier.updated(Facts(tests_touched=[], shared=False)) == earlier._replace(tests_touched=[], shared=False)
