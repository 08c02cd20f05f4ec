"""Answer a blocked spawn's question."""

from collections.abc import Sequence
from typing import Annotated, NotRequired, TypedDict

from meridian.errors import MeridianError, UsageError, explained
from meridian.ops._operation import operation
from meridian.records import history
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn, Status
from meridian.schema import Arg
from meridian.spawn import plan, prompt, questions
from meridian.spawn.request import Role
from meridian.spawn.running import reconcile, relay, waiting
from meridian.spawn.starting import launch
from meridian.store import locks
from meridian.store.project import Project
from meridian.text import cut_middle, one_line


class AnsweredSpawn(TypedDict):
    spawn_id: str
    """The new spawn, which goes on with the work."""
    status: Status
    continues: str
    mission_id: NotRequired[str]
    warning: NotRequired[str]


@operation("spawn answer", tool="spawn_answer", relayed=True)
def answer(
    project: Project,
    spawn_id: Annotated[str, Arg("A spawn that is blocked", positional=True)],
    text: Annotated[str, Arg("The answer, in quotes; - reads stdin", positional=True, stdin=True)],
    may_change_tests: Annotated[Sequence[str], Arg("Tests that it may now change", shown="GLOB")] = (),
) -> AnsweredSpawn:
    """Answer a blocked spawn. It goes on in the same session and worktree, with the same checks.

    Prints the id of a new spawn, to wait for. If a mission's task asked, the mission goes on too.
    """
    if not text.strip():
        raise UsageError("the answer is empty", 'Give its text: meridian spawn answer ID "ANSWER"')
    if relay.needed():
        asked = {"spawn_id": spawn_id, "text": text, "may_change_tests": list(may_change_tests)}
        return relay.ask(project, "spawn answer", asked)
    spawn = reconcile.find(project, spawn_id)
    _require_own(project, spawn)
    folder = Folder.of(project, spawn.id)
    folder.ensure()
    with locks.locked(folder.path / "answer.flock"):
        spawn = history.find(project, spawn.id)
        questions.require_open(project, spawn)
        started, warnings = _go_on(project, spawn, text, may_change_tests)
        history.update(project, spawn.id, dealt_with="answered", collected=True)
    result: AnsweredSpawn = {"spawn_id": started.id, "status": started.status, "continues": spawn.id}
    if spawn.mission_id:
        result["mission_id"] = spawn.mission_id
    try:
        _remember(project, spawn, text)
    except (MeridianError, OSError) as error:
        warnings = [*warnings, f"the answer was given, but not remembered: {explained(error).cause}"]
    if warnings:
        result["warning"] = "; ".join(warnings)
    return result


def _require_own(project: Project, spawn: Spawn) -> None:
    """Refuse an answer from an agent in a sandbox, unless the spawn that asked is under that agent."""
    if not relay.is_relayed():
        return
    own = waiting.own_ids(project)
    if not any(above.id in own for above in questions.ancestors(project, spawn)):
        raise MeridianError(f"{spawn.id} was not started by this spawn", "Answer only your own children.")


def _go_on(project: Project, spawn: Spawn, text: str, may_change_tests: Sequence[str]) -> launch.Started:
    if spawn.mission_id and spawn.task_id:
        from meridian.mission import answers

        return launch.Started(history.find(project, answers.answer(project, spawn, text, may_change_tests)))
    task = prompt.join(Folder.of(project, spawn.id).read_task(), _exchange(project, spawn, text))
    return launch.start(project, questions.answer_request(project, spawn, text, may_change_tests), Role(task=task))


def _remember(project: Project, spawn: Spawn, text: str) -> None:
    """Keep the answer as a note, which later spawns are given if it bears on their task."""
    from meridian.search.memory import episodes, notes

    if plan.kept(project, spawn).get("withheld"):
        # `intake` or `pr follow` started it, so a stranger may have dictated the question.
        return
    first = history.origin(project, spawn)
    task = episodes.goal(Folder.of(project, first.id), first, 120)
    notes.add(project, f"{_exchange(project, spawn, text)}\nAsked during: {task}", "semantic", spawn.id)


def _exchange(project: Project, spawn: Spawn, text: str) -> str:
    return f"Question: {one_line(questions.text_of(project, spawn), 400)}\nAnswer: {cut_middle(text.strip(), 4000)}"
