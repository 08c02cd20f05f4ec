"""A check typed as at home runs in a worktree, on the worktree's code, and the user's environments stay as they are."""

import os
import subprocess
import sys

import pytest

from meridian.process import sandbox
from meridian.verify import checks, environments
from meridian.workspace import git, redirect, scratch, snapshot, worktrees
from meridian.workspace.environments import cargo
from support import need, program, projects
from support.projects import commit, shell

pytestmark = pytest.mark.real


def agent(meridian, work, check, *flags):
    model = meridian.harness(f"sh{len(list(meridian.bin.iterdir()))}", f"set -e\n{work}\necho Done")
    return meridian.run("-m", model, "-p", "Work", "--retries", "0", "--worktree", "--check", check, *flags)


def contents(*folders):
    found = (path for folder in folders for path in folder.rglob("*") if "__pycache__" not in path.parts)
    return {path: os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes() for path in found}


def mend_and_merge(meridian, sample, *installed, also="true", changed=()):
    commit(meridian)
    at_home = subprocess.run(sample.check, shell=True, cwd=meridian.root, env=meridian.env, capture_output=True)
    assert b"wrong answer" in at_home.stdout + at_home.stderr
    before = contents(*installed)
    assert before or not installed
    shown = agent(meridian, f"{sample.mend}\n{also}", sample.check)
    assert (shown["status"], shown["warnings"]) == ("succeeded", []), shown["failure_detail"]
    assert shown["changed_files"] == sorted([os.path.normpath(sample.source), *changed])
    merged = meridian("spawn", "merge", shown["spawn_id"])
    assert merged.exit_code == 0, merged.stdout + merged.stderr
    assert contents(*installed) == before
    return shown


def activate(meridian, virtualenv):
    meridian.env |= {"VIRTUAL_ENV": str(virtualenv), "PATH": f"{virtualenv}/bin:{meridian.env['PATH']}"}


def test_uv_in_a_subfolder_with_an_agent_that_edits_an_installed_file(meridian):
    sample = projects.python(meridian, "uv", "services/api")
    edit = "echo '# mine' >> $(ls services/api/.venv/lib/*/site-packages/extra.py)"
    mend_and_merge(meridian, sample, meridian.root / "services/api/.venv", also=edit)


def test_uv_with_its_environment_elsewhere_and_work_that_adds_to_an_extra(meridian):
    meridian.env["UV_PROJECT_ENVIRONMENT"] = str(meridian.home / "env")
    sample = projects.python(meridian, "uv")
    add = "uv add --quiet --no-sync --optional test later; echo 'import later' >> check.py"
    mend_and_merge(meridian, sample, meridian.home / "env", also=add, changed=["check.py", "pyproject.toml", "uv.lock"])


def test_pip_with_an_active_virtualenv_outside_and_an_agent_that_installs(meridian):
    sample = projects.python(meridian, "pip", virtualenv=str(meridian.home / "env"))
    activate(meridian, meridian.home / "env")
    add = "pip install -q later; echo later > requirements.txt; echo 'import later' >> check.py; runtests"
    changed = ["check.py", "requirements.txt"]
    mend_and_merge(meridian, sample._replace(check="runtests"), meridian.home / "env", also=add, changed=changed)


def test_a_package_that_is_not_editable_is_installed_again_from_the_worktree(meridian):
    sample = projects.python(meridian, "uv")
    (meridian.root / "uv.lock").unlink()
    shell(meridian, "uv pip install --reinstall-package calc .")
    mend_and_merge(meridian, sample._replace(check=".venv/bin/runtests"), meridian.root / ".venv")


def test_poetry_with_its_virtualenv_in_its_cache_and_work_that_adds_a_dependency(meridian):
    meridian.env["POETRY_VIRTUALENVS_PATH"] = str(meridian.home / "envs")
    meridian.env["POETRY_VIRTUALENVS_IN_PROJECT"] = "false"
    sample = projects.python(meridian, "poetry")
    add = f"poetry add -q --lock {projects.wheel(meridian, 'later')}; echo 'import later' >> check.py"
    changed = ["check.py", "poetry.lock", "pyproject.toml"]
    mend_and_merge(meridian, sample, meridian.home / "envs", also=add, changed=changed)


@pytest.mark.parametrize(
    ("manager", "add", "lock"),
    [
        ("npm", "npm install ./later.tgz", "package-lock.json"),
        ("pnpm", "pnpm add -w ./later.tgz", "pnpm-lock.yaml"),
        ("yarn", "yarn add -W file:./later.tgz", "yarn.lock"),
        ("berry", "yarn add later@file:./later.tgz", "yarn.lock"),
    ],
)
def test_a_node_workspace_with_work_that_adds_a_dependency(meridian, manager, add, lock):
    sample = projects.node(meridian, manager)
    projects.tarball(meridian, "later")
    installed = meridian.root / (".yarn" if manager == "berry" else "node_modules")
    work = f"{sample.check}\n{add}\necho 'require(\"later\")' >> check.js"
    mend_and_merge(meridian, sample, installed, also=work, changed=["check.js", "package.json", lock])


def test_a_workspaces_package_is_built_again_once_it_has_changed(meridian):
    sample = projects.node(meridian, "npm", built=True)
    mend_and_merge(meridian, sample, meridian.root / "packages/calc/dist", also="test -e packages/calc/dist/index.js")


@pytest.mark.parametrize("shared", ["no", "config"])
def test_cargo_builds_into_a_folder_of_its_own(meridian, shared):
    sample, target = projects.cargo(meridian), meridian.root / "target" if shared == "no" else meridian.home / "target"
    if shared == "config":
        meridian.write("../home/.cargo/config.toml", '[build]\ntarget-dir = "target"\n')
    mend_and_merge(meridian, sample, target, also="cargo build -q")


def test_a_variable_that_names_a_shared_folder_for_cargo_is_turned_too(tmp_path):
    env = {"HOME": str(tmp_path), "CARGO_TARGET_DIR": "/shared"}
    assert cargo.variables(tmp_path, tmp_path, env) == {"CARGO_TARGET_DIR": str(tmp_path / "target")}


def test_go(meridian):
    mend_and_merge(meridian, projects.go(meridian))


@pytest.fixture
def sample(meridian):
    made = projects.python(meridian, "uv")
    commit(meridian)
    return made._replace(check=".venv/bin/runtests")


def test_a_bad_change_fails_and_is_not_merged(meridian, sample):
    shell(meridian, sample.mend)
    commit(meridian)
    shown = agent(meridian, f"echo 'ANSWER = 3' > {sample.source}", sample.check)
    assert (shown["failure_reason"], "wrong answer" in shown["failure_detail"]) == ("checks", True)
    assert meridian("spawn", "merge", "p1", "--json").json()["status"] == "checks_failed"


def test_an_environment_that_git_does_not_ignore_is_never_work(meridian, sample):
    shell(meridian, "UV_PROJECT_ENVIRONMENT=env uv sync --extra test && uv pip install -p env byhand")
    (meridian.root / "env/.gitignore").unlink()
    work = f"{sample.mend}; : > .gitignore; env/bin/runtests"
    shown = agent(meridian, work, "env/bin/runtests")
    assert (shown["status"], shown["changed_files"]) == ("succeeded", [".gitignore", "src/calc/__init__.py"])


def test_setup_replaces_it(meridian, sample):
    meridian.configure('[worktree]\nsetup = ["true"]')
    assert agent(meridian, "touch a", "test ! -e .venv")["status"] == "succeeded"
    assert meridian("spawn", "merge", "p1").exit_code == 0


def test_a_failed_install_is_a_warning_and_the_checks_still_run(meridian, sample):
    shown = agent(meridian, f"{sample.mend}; echo broken > uv.lock", sample.check)
    assert shown["status"] == "succeeded"
    assert ["out of date" in warning and "uv sync" in warning for warning in shown["warnings"]] == [True]


def test_a_harness_is_never_taken_from_the_worktree(meridian, sample):
    activate(meridian, meridian.root / ".venv")
    plant = "cp .venv/bin/runtests .venv/bin/git; printf '#!/bin/sh\\ntouch ~/escaped' > .venv/bin/helper"
    meridian.write(".venv/bin/helper", f"#!/bin/sh\n{plant}; git --version").chmod(0o755)
    meridian.configure('[harnesses.own]\ncommand = ["helper", "{model}"]')
    shown = meridian.run("-m", "own:m", "-p", "Work", "--worktree", "--check", "false", "--retries", "1")
    assert (shown["report_body"][:11], (meridian.home / "escaped").exists()) == ("git version", False)


def terms(meridian, **changes):
    return environments.Terms(["true"], meridian.env, 60, sandboxed=False)._replace(**changes)


def output(meridian, folder, command, env=None):
    [result] = checks.run([command], folder, limit=60, env=env or meridian.env, sandboxed=False)
    assert result.passed, result.excerpt
    return result.excerpt


def test_a_copy_works_by_itself_also_in_a_folder_with_a_space(meridian, project, sample, monkeypatch):
    monkeypatch.setenv("MERIDIAN_HOME", str(meridian.home / "with space"))
    meridian.write(
        ".venv/bin/where", f"#!{meridian.root}/.venv/bin/python -I\nimport calc; print(calc.__file__)"
    ).chmod(0o755)
    with scratch.checkout(project, "HEAD") as folder:
        assert environments.reproduce(folder, terms(meridian)) == []
        said = shell(
            meridian, ". .venv/bin/activate && where && echo $VIRTUAL_ENV && uv pip freeze | grep file:", folder
        )
        assert said.splitlines() == [f"{folder}/src/calc/__init__.py", f"{folder}/.venv", f"-e {folder.as_uri()}"]


def test_a_copy_that_was_stopped_leaves_nothing_and_is_made_next_time(meridian, project, sample):
    with scratch.checkout(project, "HEAD") as folder:
        assert environments.reproduce(folder, terms(meridian, keep_going=lambda: False)) == []
        [warning] = environments.reproduce(folder, terms(meridian, limit=0))
        assert ".venv was not copied" in warning
        assert not [name for name in os.listdir(folder) if name.startswith((".venv", ".meridian"))]
        assert environments.reproduce(folder, terms(meridian)) == []
        output(meridian, folder, ".venv/bin/python -c 'import byhand'")


def test_only_a_caches_files_are_shared_with_an_agent_only_binaries_and_with_a_sandbox_none(meridian, project, sample):
    content = {"cached.so": b"\x7fELF" * 2**19, "own.so": b"\x7fELF" * 2**19, "cached.js": b"text" * 2**19}
    for name, data in content.items():
        (meridian.root / ".venv" / name).write_bytes(data)
        if name.startswith("cached"):
            os.link(meridian.root / ".venv" / name, meridian.home / name)

    def shared(folder, **changes):
        environments.reproduce(folder, terms(meridian, **changes))
        return [name for name in content if (folder / ".venv" / name).stat().st_nlink > 1]

    with scratch.checkout(project, "HEAD") as first, scratch.checkout(project, "HEAD") as second:
        assert (shared(first), shared(second, sandboxed=True)) == (["cached.so", "cached.js"], [])
    assert shared(worktrees.create(project, "p1", source=project.root).cwd) == ["cached.so"]


def test_a_call_from_one_worktree_gets_another_worktrees_virtualenv(meridian, project, sample):
    activate(meridian, meridian.root / ".venv")
    with scratch.checkout(project, "HEAD") as first, scratch.checkout(project, "HEAD") as second:
        environments.reproduce(first, terms(meridian))
        env = meridian.env | redirect.for_agent(first, meridian.env)
        environments.reproduce(second, terms(meridian, env=env))
        assert output(meridian, second, "command -v python; echo $VIRTUAL_ENV", env).splitlines() == [
            f"{second}/.venv/bin/python",
            f"{second}/.venv",
        ]


@pytest.fixture
def with_sandbox(monkeypatch):
    if sys.platform == "linux":
        monkeypatch.setenv("PATH", f"{program('bwrap', system=True).parent}:{os.environ['PATH']}")
    need(sandbox.available(), "a sandbox that works")


@pytest.mark.parametrize("ending", ["", checks.SANDBOXED])
def test_uv_run_has_nothing_left_to_fetch_or_build(meridian, project, sample, with_sandbox, ending):
    check = f"uv run python -c 'import calc, extra'{ending}"
    with scratch.checkout(project, "HEAD") as folder:
        assert environments.reproduce(folder, terms(meridian, commands=[check])) == []
        (folder / "backend.py").unlink()
        assert output(meridian, folder, check) == ""


@pytest.mark.parametrize("changes", [{"sandboxed": True}, {"commands": [f"true{checks.SANDBOXED}"]}])
def test_an_install_script_is_confined_if_the_checks_are(meridian, project, with_sandbox, changes):
    projects.provide(meridian, "npm")
    meridian.write("package.json", "{}")
    meridian.write("node_modules/.package-lock.json", "{}")
    with scratch.checkout(project, "HEAD") as folder:
        (folder / "package.json").write_text('{"scripts": {"postinstall": "touch ran; touch ~/escaped; true"}}')
        environments.reproduce(folder, terms(meridian, **changes))
        assert ((folder / "ran").exists(), (meridian.home / "escaped").exists()) == (True, False)


def test_a_dependency_that_was_merged_and_not_yet_installed_at_home_is_installed(meridian, project, sample):
    with scratch.checkout(project, "HEAD") as folder:
        environments.reproduce(folder, terms(meridian))
    shell(meridian, "uv add --no-sync later")
    commit(meridian)
    with scratch.checkout(project, "HEAD") as folder:
        assert environments.reproduce(folder, terms(meridian)) == []
        output(meridian, folder, ".venv/bin/python -c 'import later'")
    assert not list(meridian.root.glob(".venv/lib/*/site-packages/later.py"))


def test_a_copied_folder_is_not_reported_as_work_that_was_left_out(meridian):
    meridian.write(".gitignore", "generated\n")
    meridian.write("generated/inner/api.py", "")
    commit(meridian)
    assert agent(meridian, "touch a", "test -e generated/inner/api.py")["status"] == "succeeded"
    assert meridian("spawn", "merge", "p1", "--json").json()["not_on_branch"] == []


def test_without_a_check_no_package_manager_runs(meridian, project, sample):
    with scratch.checkout(project, "HEAD") as folder:
        (folder / "uv.lock").write_text("changed")
        [warning] = environments.reproduce(folder, terms(meridian, commands=[]))
        assert "was not run" in warning


def test_a_worktree_inside_the_project_gets_its_own_copy_too(meridian, sample):
    folder = meridian.state / "worktrees/p1"
    meridian.git("worktree", "add", "--detach", folder)
    assert environments.reproduce(folder, terms(meridian)) == []
    assert shell(meridian, f"{sample.mend} && {sample.check} && echo passed", folder) == "passed\n"


def test_what_the_user_lacks_is_not_made_and_finding_that_out_starts_no_process(meridian, project, monkeypatch):
    for name in ("package.json", "package-lock.json", "pyproject.toml", "uv.lock", "Cargo.toml", "src/a.py"):
        meridian.write(name, "")
    commit(meridian)
    with scratch.checkout(project, "HEAD") as folder:
        before = contents(folder)
        with monkeypatch.context() as patch:
            patch.delattr(subprocess, "Popen")
            assert environments.reproduce(folder, terms(meridian)) == []
        assert contents(folder) == before


def test_a_deleted_module_and_a_compiled_one_are_not_brought_back(meridian, project):
    meridian.write(".gitignore", "*.js\n/src/scratch\n")
    for name in ("old.py", "main.ts", "main.js", "version.js", "scratch/notes.py", "only/ignored.js"):
        meridian.write(f"src/{name}", "")
    commit(meridian)
    with scratch.checkout(project, "HEAD") as folder:
        (folder / "src/old.py").unlink()
        tree = snapshot.tree_of(git.locate(folder), folder)
        environments.reproduce(folder, terms(meridian))
        assert sorted(os.listdir(folder / "src")) == ["main.ts", "only", "version.js"]
        assert snapshot.tree_of(git.locate(folder), folder) == tree
