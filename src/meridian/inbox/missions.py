"""A mission in the inbox: one entry, plus its questions."""

from meridian.errors import MeridianError
from meridian.inbox import items
from meridian.inbox.branches import Branches, Unmerged
from meridian.inbox.items import InboxItem, ItemKind
from meridian.mission import report, state
from meridian.mission.record import Mission
from meridian.mission.state import State
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.store.project import Project
from meridian.text import one_line


def entries(project: Project, conductor: Spawn, branches: Branches) -> list[InboxItem]:
    """The entries of the mission whose latest conductor this is."""
    current = state.read(Mission(project, conductor.mission_id or ""))
    blocked = [task.spawn for task in current.tasks if task.spawn and task.reason == "blocked"]
    questions = [items.question(project, spawn) for spawn in blocked if not spawn.dealt_with]
    if conductor.dealt_with:
        return questions
    if current.live:
        own = _waiting_for_quota(current, conductor)
    elif (work := branches.work(conductor, current.mission.branch)).state == "merged":
        own = None
    elif current.status == "succeeded":
        own = _ready(current, conductor, work) if work.state == "open" else None
    else:
        own = _stopped(current, conductor, blocked)
    if own and current.proposals:
        own["follow_ups"] = [{"id": each["id"], "prompt": one_line(each["prompt"], 200)} for each in current.proposals]
    return [*questions, own] if own else questions


def _waiting_for_quota(current: State, conductor: Spawn) -> InboxItem | None:
    live = [task.spawn for task in current.tasks if task.spawn and not task.spawn.done]
    folders = (Folder.of(current.mission.project, spawn.id) for spawn in (conductor, *live))
    times = [time for folder in folders if (time := folder.resume_time())]
    if not times:
        return None
    item = _item(current, conductor, "waiting", "wait")
    item["resumes_at"] = min(times)
    return item


def _ready(current: State, conductor: Spawn, work: Unmerged) -> InboxItem:
    item = _item(current, conductor, "ready", items.next_verb(conductor, work))
    item["grade"] = report.grade(current)
    item["files"], item["lines"] = work.files, work.lines
    weakened = [task.id for task in current.tasks if task.spawn and task.spawn.grade == "weakened"]
    remarks = [
        _progress(current),
        f"tests weakened by {', '.join(weakened)}" if weakened else None,
        *map(report.regression, current.regressed),
        items.why_sync(conductor, work),
    ]
    item["detail"] = "; ".join(filter(None, remarks))
    return items.on_the_forge(item, conductor) if conductor.pull_url else item


def _stopped(current: State, conductor: Spawn, blocked: list[Spawn]) -> InboxItem | None:
    """The entry of a mission that has ended with tasks left to do. One that the user cancelled has none."""
    if conductor.status == "cancelled":
        return None
    failed = [task for task in current.tasks if task.status == "failed" and task.reason != "blocked"]
    if blocked and not failed and current.ran_to_its_end:
        item = _item(current, conductor, "waiting", "wait")
        item["detail"] = (
            f"{_progress(current)}; the rest waits for the answer to {', '.join(spawn.id for spawn in blocked)}"
        )
        return item
    item = _item(current, conductor, "failed", "sync" if current.sync_failed else "resume")
    item["failure_reason"] = current.failure_reason or "task_failed"
    # What stopped the whole mission is said once, and not again for each task.
    own_faults = [task for task in failed if current.ran_to_its_end or task.reason != conductor.error]
    causes = [f"{task.id} ({task.reason}): {one_line(task.detail or '', 200)}" for task in own_faults[:5]]
    if current.sync_failed or not current.ran_to_its_end:
        causes.insert(0, one_line(conductor.detail or "", 200))
    item["detail"] = "; ".join(filter(None, [_progress(current), *causes]))
    if conductor.error == "budget":
        item["command"] += _doubled_budget(current)
    return item


def _doubled_budget(current: State) -> str:
    """The flags without which `resume` refuses a mission that has spent its budget."""
    try:
        limits = current.mission.spec().document
    except MeridianError:
        return ""
    spent = state.spent(current.mission)
    used = {"max_cost": spent.cost or 0, "max_tokens": spent.tokens}
    return "".join(
        f" --{key.replace('_', '-')} {round(2 * amount, 6)}"
        for key, amount in used.items()
        if limits.get(key) and amount >= limits[key]
    )


def _item(current: State, conductor: Spawn, kind: ItemKind, verb: str) -> InboxItem:
    return {
        "kind": kind,
        "id": current.mission.id,
        "desc": one_line(current.goal, items.LONGEST_DESC),
        "command": f"meridian mission {verb} {current.mission.id}",
        "finished_at": conductor.finished_at,
        "detail": _progress(current),
    }


def _progress(current: State) -> str:
    done = sum(task.status == "succeeded" for task in current.tasks)
    return f"{done} of {len(current.tasks)} tasks done" if current.tasks else "no plan yet"
