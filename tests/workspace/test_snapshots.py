import os
import shutil

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from meridian.verify import checks
from meridian.workspace import changes, patches, snapshot


def commit_all(meridian, **files):
    for name, text in files.items():
        meridian.write(name, text)
    meridian.git("add", "-A")
    meridian.git("commit", "-qm", "Files")


def names(meridian, tree):
    return meridian.git("ls-tree", "-r", "-z", "--name-only", tree).split("\0")[:-1]


def test_a_snapshot_holds_what_the_caller_sees_and_leaves_the_index_alone(meridian, project):
    commit_all(meridian, **{"kept": "1", "gone": "1", ".gitignore": "*.log\n"})
    (meridian.root / "gone").unlink()
    for name in ("kept", "new", "a.log", ".meridian/fs/note", "pkg/__pycache__/a.pyc"):
        meridian.write(name, "2")
    index = (meridian.root / ".git/index").read_bytes()
    (meridian.root / ".git/index.lock").touch()
    tree = snapshot.take(project.root)
    assert names(meridian, tree) == [".gitignore", "kept", "new"]
    assert meridian.git("show", f"{tree}:kept") == "2"
    assert (meridian.root / ".git/index").read_bytes() == index
    assert not list((meridian.root / ".git").glob("meridian-index*"))


def test_there_is_no_snapshot_outside_git_or_in_an_ignored_folder(meridian, project):
    assert snapshot.take(meridian.home) is None
    meridian.write(".gitignore", "*\n")
    assert snapshot.take(meridian.write("inner/a", "1").parent) is None


def test_odd_names_in_a_repository_with_no_commit(meridian, project):
    shutil.rmtree(meridian.root / ".git")
    meridian.git("init", "-q")
    before = snapshot.take(project.root)
    odd = ["-rf", ":(glob)*", "a b\n.txt", 'q"uote', "é/日本.py", os.fsdecode(b"latin\xe9")]
    for name in odd:
        meridian.write(name, f"{len(name)}\n")
    assert changes.between(project.root, before, snapshot.take(project.root)).files == sorted(odd)


def test_files_folders_and_links_can_take_each_others_places(meridian, project):
    commit_all(meridian, **{"file": "1", "folder/a": "1", "linked/a": "1", "other/a": "2", "pipe": "1"})
    for name in ("file", "pipe"):
        (meridian.root / name).unlink()
    for name in ("folder", "linked"):
        shutil.rmtree(meridian.root / name)
    meridian.write("file/inner", "1")
    meridian.write("folder", "1")
    (meridian.root / "linked").symlink_to("other")
    os.mkfifo(meridian.root / "pipe")
    assert names(meridian, snapshot.take(project.root)) == ["file/inner", "folder", "linked", "other/a"]


def test_a_nested_repository_counts_as_files_and_a_submodule_as_its_commit(meridian, project):
    for name in ("nested", "module"):
        meridian.git("init", "-q", meridian.write(f"{name}/a", "1").parent)
    module = meridian.root / "module"
    meridian.git("add", "a", cwd=module)
    meridian.git("commit", "-qm", "A", cwd=module)
    meridian.git("add", "module")
    meridian.git("config", "filter.own.clean", f"touch {meridian.home}/ran; cat", cwd=module)
    meridian.write("module/.gitattributes", "* filter=own")
    meridian.write("module/a", "2")
    assert names(meridian, snapshot.take(project.root)) == ["module", "nested/a"]
    assert not (meridian.home / "ran").exists()


def test_a_project_in_a_subfolder_gets_its_own_paths(meridian, project):
    commit_all(meridian, **{"app/main.py": "1\n", "lib/util.py": "1\n"})
    app = meridian.root / "app"
    before = snapshot.take(app)
    for name in ("app/main.py", "lib/util.py", "stray"):
        meridian.write(name, "22\n")
    assert changes.between(app, before, snapshot.take(app)).files == ["../lib/util.py", "main.py"]


def test_changed_and_deleted_tests_are_named_and_new_ones_are_not(meridian, project):
    existing = ["tests/test_a.py", "b_test.go", "web/c.spec.ts", "verify.sh", "latest.py", "contest.py"]
    commit_all(meridian, **{name: name for name in existing})
    before = snapshot.take(project.root)
    for name in [*existing[1:], "tests/test_new.py"]:
        meridian.write(name, "pass")
    (meridian.root / existing[0]).rename(meridian.root / "disabled")
    found = changes.between(project.root, before, snapshot.take(project.root), ["sh ./verify.sh && grep x latest.py"])
    assert found.tests_touched == sorted(existing[:4])
    assert "+pass" in found.diff


@pytest.mark.parametrize(
    ("name", "old", "new", "counts"),
    [
        ("pyproject.toml", "[tool.pytest.ini_options]\n", "[tool.pytest.ini_options]\naddopts = '-k no'\n", True),
        ("pyproject.toml", "[project]\nversion = '1'\n[tool.pytest]\n", "[project]\n[tool.pytest]\n", False),
        ("package.json", '{\n "test": "jest"\n}', '{\n "test": "true"\n}', True),
        ("Makefile", "test:\n\tpytest\n", "test:\n\ttrue\n", True),
    ],
)
def test_a_general_file_counts_only_if_its_test_settings_changed(meridian, project, name, old, new, counts):
    commit_all(meridian, **{name: old})
    meridian.write(name, new)
    assert changes.between(project.root, "HEAD", snapshot.take(project.root)).tests_touched == [name] * counts


def test_a_huge_diff_is_cut_and_every_file_is_still_listed(meridian, project):
    for name in "abc":
        meridian.write(name, "line\n" * 200_000)
    meridian.write("z", "last\n")
    found = changes.between(project.root, "HEAD", snapshot.take(project.root))
    assert found.files == ["a", "b", "c", "z"]
    assert "The diff is cut here" in found.diff[-200:]


def test_what_a_check_leaves_is_no_change_until_someone_edits_it(meridian, project):
    note = meridian.home / "litter.json"
    meridian.write("work", "1")
    for _ in range(2):
        checks.run(["echo x >> out.xml"], project.root, limit=60, env=meridian.env, sandboxed=False, byproducts=note)
    assert names(meridian, snapshot.take(project.root, note)) == ["work"]
    meridian.write("out.xml", "by hand")
    assert names(meridian, snapshot.take(project.root, note)) == ["out.xml", "work"]


TRICKY = st.lists(st.sampled_from(["", "x", "++ b/other", "@@ -1 +1 @@", "diff --git a/x b/x", "\f\r", "\\ No"]))


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(name=st.sampled_from(["a b", 'q"\té']), old=TRICKY, new=TRICKY)
def test_the_added_lines_of_a_diff_get_their_numbers(meridian, project, name, old, new):
    trees = []
    for lines in (old, [*new, "last"]):
        (meridian.root / name).write_bytes("\n".join(lines).encode())
        trees.append(snapshot.take(project.root))
    added = patches.added(patches.parse(changes.between(project.root, *trees).diff)[name])
    assert added.pop(len(new) + 1) == "last"
    assert all(new[number - 1] == line for number, line in added.items())
