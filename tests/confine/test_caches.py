"""Real package managers in a confined worktree. They install, and the user's caches stay as they were."""

import zipfile

import pytest

from support import projects

pytestmark = [pytest.mark.real, pytest.mark.parametrize("kind", ["landlock"], indirect=True)]


def files_at_home(meridian):
    found = (
        path
        for path in meridian.home.rglob("*")
        if path.is_file() and "meridian" not in str(path.relative_to(meridian.home))
    )
    return {path: path.stat().st_mtime_ns for path in found}


def succeeds(meridian, work, check="true"):
    projects.commit(meridian)
    before = files_at_home(meridian)
    model = meridian.harness("installer", f"set -e\n{work}\necho done")
    shown = meridian.run("-m", model, "-p", "x", "--confine", "--worktree", "--retries", "0", "--check", check)
    assert (shown["status"], shown["warnings"]) == ("succeeded", []), shown["failure_detail"]
    assert files_at_home(meridian) == before


def test_uv_adds_a_package(meridian, kind):
    sample = projects.python(meridian, "uv")
    succeeds(meridian, f"uv add --quiet later; uv run python -c 'import later'; {sample.mend}", sample.check)


@pytest.mark.parametrize("manager", ["npm", "pnpm"])
def test_node_adds_a_package(meridian, kind, manager):
    sample = projects.node(meridian, manager)
    add = f"{manager} add {'-w' if manager == 'pnpm' else ''} {projects.tarball(meridian, 'later')}"
    succeeds(meridian, f"{add}; node -e 'require(\"later\")'; {sample.mend}", sample.check)


def test_go_takes_a_module_from_the_users_cache(meridian, kind):
    projects.provide(meridian, "go")
    meridian.env |= {"GOPROXY": "off", "GOSUMDB": "off"}
    folder = meridian.home / "go/pkg/mod/cache/download/example.invalid/lib/@v"
    folder.mkdir(parents=True)
    (folder / "v1.0.0.info").write_text('{"Version": "v1.0.0"}')
    (folder / "v1.0.0.mod").write_text("module example.invalid/lib\n")
    with zipfile.ZipFile(folder / "v1.0.0.zip", "w") as archive:
        archive.writestr("example.invalid/lib@v1.0.0/lib.go", "package lib\n")
    meridian.write("go.mod", "module calc\n\ngo 1.20\n\nrequire example.invalid/lib v1.0.0\n")
    succeeds(meridian, "go mod download example.invalid/lib", "go list example.invalid/lib")


def test_cargo_builds(meridian, kind):
    sample = projects.cargo(meridian)
    succeeds(meridian, sample.mend, sample.check)
