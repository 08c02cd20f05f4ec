"""Who may ask a question, who gets it, and how an answer continues the spawn that asked."""

from collections.abc import Iterator, Sequence

from meridian.config.spawn_options import SpawnRequest
from meridian.errors import MeridianError
from meridian.records import history
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.shapes import as_object, as_text
from meridian.store import files
from meridian.store.project import Project


def text_of(project: Project, spawn: Spawn) -> str:
    """The question of a blocked spawn."""
    # The file is read directly, since `Folder.facts` needs an import that would slow the inbox down.
    return as_text(files.read_json(Folder.of(project, spawn.id).facts_file).get("question")) or spawn.detail or ""


def ancestors(project: Project, spawn: Spawn) -> Iterator[Spawn]:
    """Its parent, then that one's parent, and so on."""
    while spawn.parent_id and (parent := history.get(project, spawn.parent_id)) and parent.number < spawn.number:
        yield parent
        spawn = parent


def continuation(project: Project, spawn: Spawn) -> Spawn | None:
    """The spawn that went on with this one's session, if any did. A fork leaves the session as it is."""
    for later in history.select(project, continues=[spawn.id])[::-1]:
        if later.number > spawn.number and not is_fork(project, later):
            return later
    return None


def is_fork(project: Project, spawn: Spawn) -> bool:
    return bool(files.read_json(Folder.of(project, spawn.id).params).get("forked_from"))


def agent_in_charge(project: Project, spawn: Spawn) -> Spawn | None:
    """The agent above a spawn that will see to its outcome: one that is at work, or has passed a question up."""
    for above in ancestors(project, spawn):
        if above.kind != "child":
            continue
        while later := continuation(project, above):
            above = later
        if not above.done or (above.error == "blocked" and not above.dealt_with):
            return above
    return None


def for_a_person(project: Project, ended: Spawn) -> list[Spawn]:
    """The blocked spawns whose questions reach a person now that this spawn has ended: itself, or its children."""
    children = history.select(project, parent_id=[ended.id], error=["blocked"]) if ended.kind == "child" else []
    return [
        spawn
        for spawn in (ended, *children)
        if spawn.error == "blocked"
        and spawn.kind != "mission"
        and not (spawn.auxiliary or spawn.dealt_with or continuation(project, spawn))
        # A spawn on a node has a task and no mission. Its caller's machine tells the person.
        and (spawn.mission_id or not spawn.task_id)
        and not agent_in_charge(project, spawn)
    ]


def require_open(project: Project, spawn: Spawn) -> None:
    """Refuse to answer a spawn that is not waiting for an answer."""
    name = spawn.id
    if spawn.kind == "mission":
        raise MeridianError(
            f"{name} conducts the mission {spawn.mission_id}, and asked nothing itself",
            "Answer the spawn of the task that asked. `meridian inbox` names it.",
        )
    if not spawn.done:
        raise MeridianError(
            f"{name} is still {spawn.status}, and is not waiting for an answer",
            f'Tell it something with `meridian spawn send {name} "..."`, or run `meridian spawn wait {name}` first.',
        )
    if spawn.error != "blocked":
        ending = f"failed ({spawn.error})" if spawn.status == "failed" else spawn.status
        raise MeridianError(
            f"{name} asked no question: it ended as {ending}",
            f'Give it more to do with `meridian spawn --continue {name} -p "..."`.',
        )
    if spawn.auxiliary:
        raise MeridianError(
            f"{name} is only a part of {spawn.parent_id}", f"See `meridian spawn show {spawn.parent_id}`."
        )
    if later := continuation(project, spawn):
        raise MeridianError(
            f"{name} was already answered: {later.id} went on with it", f"See `meridian spawn show {later.id}`."
        )
    if spawn.dealt_with == "answered":
        raise MeridianError(f"{name} was already answered", "See `meridian spawn list`.")
    if spawn.dealt_with == "discarded":
        raise MeridianError(f"the work of {name} was discarded", "Start a new spawn, with the answer in its task.")


def answer_request(project: Project, spawn: Spawn, answer: str, may_change_tests: Sequence[str] = ()) -> SpawnRequest:
    """The request that goes on with a blocked spawn, under the limits that it had."""
    from meridian.spawn import plan

    kept = plan.kept(project, spawn)
    limits = {name: value for name, value in as_object(kept.get("for_answer")).items() if name in SpawnRequest._fields}
    request = SpawnRequest(**limits)._replace(
        prompt=answer_prompt(text_of(project, spawn), answer),
        continue_from=spawn.id,
        desc=spawn.desc,
    )
    if may_change_tests:
        return request._replace(may_change_tests=[*kept.get("may_change_tests", ()), *may_change_tests])
    return request


def answer_prompt(question: str, answer: str) -> str:
    """What the agent is told. The question is repeated, since an agent without a session has forgotten it."""
    from meridian.spawn import prompt

    return prompt.join(prompt.material("You asked", question), f"The answer:\n{answer}", "Go on with the task.")
