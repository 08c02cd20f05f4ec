"""Worktrees, checks and merges in projects that are set up in less usual ways."""

import subprocess
import sys

import pytest

from meridian.verify import checks, environments
from meridian.workspace import redirect, removal, worktrees
from support import program

# As setuptools writes it for a package that no one folder on sys.path can give.
FINDER = """
import sys
from importlib.machinery import PathFinder
from importlib.util import spec_from_file_location

class Finder:
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        if name == "calc":
            return spec_from_file_location(name, {folder!r} + "/__init__.py")
        return PathFinder.find_spec(name, [{folder!r}]) if name.startswith("calc.") else None

sys.meta_path.append(Finder)
"""


def commit(meridian, cwd=None):
    meridian.git("add", "-A", cwd=cwd)
    meridian.git("commit", "-m", "More", cwd=cwd)


def agent(meridian, command, *flags, name="sh"):
    return meridian.run("-m", meridian.harness(name, f"{command}; echo Done"), "-p", "Work", "--retries", "0", *flags)


def install_editable(meridian, how):
    meridian.write(".gitignore", ".venv\n_version.py\n")
    for name, text in (("__init__", "from calc._version import V\nX = 1"), ("_version", "V = 1"), ("old", "")):
        folder = meridian.write(f"src/calc/{name}.py", text).parent
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", meridian.root / ".venv"], check=True)
    [site] = meridian.root.glob(".venv/lib/*/site-packages")
    (site / "calc_finder.py").write_text(FINDER.format(folder=str(folder)))
    (site / "calc.pth").write_text({"path": str(folder.parent), "finder": "import calc_finder"}.get(how, ""))
    meridian.env["PATH"] = f"{meridian.root}/.venv/bin:{meridian.env['PATH']}"
    if how == "variable":
        meridian.env["PYTHONPATH"] = str(folder.parent)
    commit(meridian)


def passes(meridian, folder, *commands):
    return [each.passed for each in checks.run(commands, folder, limit=60, env=meridian.env, sandboxed=False)]


@pytest.mark.parametrize("how", ["path", "finder", "variable"])
def test_checks_import_the_worktrees_code_whatever_is_installed(meridian, project, how):
    install_editable(meridian, how)
    tree = worktrees.create(project, "p1", source=project.root)
    (tree.path / "src/calc/__init__.py").write_text("from calc._version import V\nX = 2")
    (tree.path / "src/calc/old.py").rename(tree.path / "src/calc/new.py")
    programs = ("import calc; assert calc.X == 2", "import calc.new", "import calc.old", "import calc_finder")
    commands = [f"python -c '{each}'" for each in programs]
    assert passes(meridian, tree.cwd, *commands) == [True, True, False, True]
    assert passes(meridian, project.root, *commands) == [False, False, True, True]


def test_broken_code_passes_neither_for_its_agent_nor_its_checks_nor_a_merge(meridian):
    install_editable(meridian, "path")
    check = "python -c 'import calc; assert calc.X == 1'"
    work = "echo 'X = 2' > src/calc/__init__.py; python -c 'import calc; print(calc.X)'"
    shown = agent(meridian, work, "--worktree", "--check", check)
    assert (shown["failure_reason"], shown["report_body"]) == ("checks", "2\nDone")
    assert meridian("spawn", "merge", "p1", "--json").json()["status"] == "checks_failed"


def test_another_sitecustomize_still_runs_and_scripts_on_path_are_the_worktrees(meridian, project):
    meridian.write("../extra/sitecustomize.py", "TAG = 1")
    meridian.write("tools/mine", "#!/bin/sh\nexit 0").chmod(0o755)
    meridian.env |= {"PYTHONPATH": f"{project.root}/../extra", "PATH": f"{project.root}/tools:{meridian.env['PATH']}"}
    tree = worktrees.create(project, "p1", source=project.root)
    (tree.path / "tools/mine").write_text("#!/bin/sh\nexit 1")
    assert passes(meridian, tree.cwd, "python -c 'from sitecustomize import TAG'", "mine") == [True, False]


@pytest.mark.real
def test_node_loads_a_workspaces_package_from_the_worktree(meridian, project):
    meridian.link(program("node", system=True))
    meridian.write("packages/lib/index.js", "module.exports = 1")
    meridian.write("node_modules/other/index.js", "")
    (meridian.root / "node_modules/@own").mkdir()
    (meridian.root / "node_modules/@own/lib").symlink_to("../../packages/lib")
    tree = worktrees.create(project, "p1", source=project.root)
    assert environments.reproduce(tree.cwd, environments.Terms([], meridian.env, 60, sandboxed=False)) == []
    (tree.path / "packages/lib/index.js").write_text("module.exports = 0")
    assert passes(meridian, tree.cwd, """node -e 'require("other"); process.exit(require("@own/lib"))'""") == [True]


@pytest.fixture
def submodule(meridian):
    origin = meridian.write("../lib/code", "1\n").parent
    meridian.git("init", cwd=origin)
    commit(meridian, origin)
    meridian.git("-c", "protocol.file.allow=always", "submodule", "add", origin, "lib")
    commit(meridian)


def test_a_submodule_is_there_for_checks_and_work_in_it_is_named_and_kept(meridian, submodule):
    shown = agent(meridian, "echo 2 >> lib/code; touch a", "--worktree", "--check", "grep 1 lib/code")
    assert (shown["status"], shown["changed_files"]) == ("succeeded", ["a", "lib/code"])
    assert "in a submodule: lib/code" in meridian("spawn", "wait", "p1").stdout
    merged = meridian("spawn", "merge", "p1")
    assert (merged.exit_code, "is not merged" in merged.stderr) == (0, True)
    assert agent(meridian, "echo 3 > lib/code", name="shared")["changed_files"] == ["lib/code"]


def test_a_worktree_with_a_submodules_only_copy_of_a_commit_is_kept(meridian, project, submodule):
    tree = worktrees.create(project, "p1", source=project.root)
    assert removal.reason_to_keep(project, "p1") is None
    (tree.path / "lib/code").write_text("2")
    commit(meridian, tree.path / "lib")
    worktrees.record(project, "p1", "Move lib")
    meridian.git("merge", tree.work.branch)
    assert "has work in a submodule" in removal.reason_to_keep(project, "p1")


def test_a_merge_moves_a_detached_head_but_not_during_a_bisect(meridian, project):
    meridian.git("checkout", "--detach")
    agent(meridian, "touch a", "--worktree", "--check", "test -e a")
    meridian.git("bisect", "start")
    assert "bisect is under way" in meridian("spawn", "merge", "p1").stderr
    meridian.git("bisect", "reset")
    assert "Merged p1 into HEAD" in meridian("spawn", "merge", "p1").stdout
    assert [meridian.git("ls-tree", "--name-only", each) for each in ("HEAD", "main")] == ["a\n", ""]
    removal.remove_if_merged(project, "p1")
    assert meridian.show("p1")["worktree"] is None


def test_each_set_up_command_runs_until_it_has_succeeded_once(meridian):
    meridian.configure('[worktree]\nsetup = ["echo 1 >> ~/log", "test -e ~/mended", "echo 3 >> ~/log"]')
    assert "`test -e ~/mended` failed" in agent(meridian, "true", "--worktree")["failure_detail"]
    (meridian.home / "mended").touch()
    for earlier in ("p1", "p2"):
        assert meridian.run("--continue", earlier, "-p", "Again")["status"] == "succeeded"
    assert (meridian.home / "log").read_text() == "1\n3\n"


def test_what_a_failed_check_mended_is_on_the_branch_once_it_passes(meridian):
    formatter = "touch log; grep -q tidy a || { echo tidy > a; false; }"
    model = meridian.harness("once", "test -e a || echo messy > a; echo Done")
    shown = meridian.run("-m", model, "-p", "Work", "--worktree", "--check", formatter)
    assert (shown["status"], shown["changed_files"]) == ("succeeded", ["a"])
    assert meridian.git("show", "meridian/p1:a") == "tidy\n"


def test_a_file_that_git_was_told_to_overlook_stops_a_merge_and_keeps_its_mark(meridian):
    meridian.write("a", "1")
    commit(meridian)
    meridian.git("update-index", "--skip-worktree", "a")
    meridian.write("a", "mine")
    agent(meridian, "echo 2 > a", "--worktree")
    assert "skip-worktree" in meridian("spawn", "merge", "p1").stderr
    assert (meridian.git("ls-files", "-v"), (meridian.root / "a").read_text()) == ("S a\n", "mine")


def test_a_branch_named_meridian_is_pointed_out(meridian):
    meridian.git("branch", "meridian")
    assert "git branch -m meridian" in agent(meridian, "true", "--worktree")["failure_detail"]


def test_a_check_that_goes_to_the_main_checkout_is_warned_of(meridian):
    root, tool = meridian.root, meridian.write(".venv/bin/pytest", "")
    harmless = (f"{tool} -q", f"PATH={tool.parent}:$PATH pytest", f"ls {root}-old")
    assert redirect.warnings(root, harmless) == []
    flags = ("-m", meridian.harness("any", "true"), "-p", "Work", "--check", f"cd '{root}' && pytest", "--dry-run")
    assert "names your checkout" in "".join(meridian("spawn", *flags, "--worktree")[1:])
    assert "names your checkout" not in "".join(meridian("spawn", *flags)[1:])
