"""The functions in `meridian.ops` check their arguments and mask their results, as the command line does."""

from pathlib import Path
from types import MappingProxyType

import pytest

from meridian.errors import MeridianError
from meridian.ops import spawn_list, spawn_log, spawn_wait
from meridian.ops.spawn import SpawnRequest, create
from meridian.records import history

pytestmark = pytest.mark.quick


@pytest.fixture
def echo(meridian):
    return meridian.harness("echo", "cat")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sandbox": "readonly"}, "Did you mean read-only"),
        ({"checks": "true"}, r"Write it as \['true'\]"),
        ({"checks": [["pytest", "-q"]]}, "must be a list of strings"),
        ({"worktree": "no"}, "must be true or false"),
        ({"retries": -1}, "at least 0"),
        ({"timeout": "soon"}, "not a duration"),
        ({"prompt": b"Go"}, "must be text"),
        ({"template_vars": {1: "one"}}, "must be a table of strings"),
    ],
)
def test_a_bad_request_is_refused_and_starts_nothing(project, echo, options, message):
    with pytest.raises(MeridianError, match=message):
        create(project, SpawnRequest(**{"prompt": "Go", "model": echo} | options))
    assert history.select(project) == []


def test_a_bad_call_is_refused(project):
    for call, message in [
        (lambda: spawn_wait.wait(project, "p1"), r"Write it as \['p1'\]"),
        (lambda: spawn_wait.wait(project, timeuot=1), "Did you mean timeout"),
        (lambda: spawn_list.list_(project, "all", view="all"), "given twice"),
        (lambda: spawn_list.list_(str(project.root)), "find_project"),
        (lambda: spawn_log.log(project), "'spawn_id' is missing"),
        (lambda: create(project, "Fix it"), "must be a SpawnRequest"),
    ]:
        with pytest.raises(MeridianError, match=message):
            call()


def test_paths_sets_and_mappings_are_accepted_by_position_or_by_name(meridian, project, echo):
    meridian.write("task.md", "Use {{TOOL}}")
    request = SpawnRequest(
        prompt_file=Path("task.md"),
        model=echo,
        files=[Path("task.md")],
        checks={"true"},
        template_vars=MappingProxyType({"TOOL": "make"}),
        dry_run=True,
    )
    result = create(project, request, True)
    assert type(result) is dict and result == create(request=request, project=project)
    assert "Use make" in result["composed_prompt"] and list(result["checks"]) == ["true"]


def test_no_result_shows_a_secret(meridian, project, echo, monkeypatch):
    secret = "made-up-" + "value-1234"
    meridian.run("-m", echo, "-p", f"Log in with {secret}")
    monkeypatch.setenv("SERVICE_TOKEN", secret)
    dry_run = create(project, SpawnRequest(f"Log in with {secret}", model=echo, dry_run=True))
    for result in dry_run, spawn_wait.wait(project, ["p1"]), list(spawn_log.log(project, "p1", follow=True)):
        assert "Log in with ***" in str(result) and secret not in str(result)
