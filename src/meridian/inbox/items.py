"""An entry of the inbox, and how one is made for a single spawn."""

from typing import Literal, NotRequired, TypedDict

from meridian.inbox import dealing
from meridian.inbox.branches import Unmerged
from meridian.records import history
from meridian.records.folder import Folder
from meridian.records.spawn import Grade, Spawn
from meridian.spawn import questions
from meridian.store.project import Project
from meridian.text import one_line

ItemKind = Literal["question", "failed", "ready", "waiting"]
LONGEST_DESC = 60


class FollowUp(TypedDict):
    """A task that a mission's task has proposed, and that is not in the plan."""

    id: str
    prompt: str


class InboxItem(TypedDict):
    """One thing that needs a person. The keys from `question` on are there only where they apply."""

    kind: ItemKind
    id: str
    """Of a spawn or a mission."""
    desc: str
    command: str
    """The one command to run next."""
    finished_at: str | None
    question: NotRequired[str]
    mission_id: NotRequired[str]
    task_id: NotRequired[str]
    failure_reason: NotRequired[str]
    detail: NotRequired[str]
    """The cause of a failure, or what else a person should know."""
    grade: NotRequired[Grade | None]
    files: NotRequired[int]
    lines: NotRequired[int]
    """Added and removed."""
    resumes_at: NotRequired[str]
    follow_ups: NotRequired[list[FollowUp]]
    pull_url: NotRequired[str]
    """The pull request that the work is for."""


def question(project: Project, spawn: Spawn) -> InboxItem:
    item = _item(project, spawn, "question", f'meridian spawn answer {spawn.id} "ANSWER"')
    item["question"] = questions.text_of(project, spawn)
    if spawn.mission_id and spawn.task_id:
        item["mission_id"], item["task_id"] = spawn.mission_id, spawn.task_id
    return item


def failed(project: Project, spawn: Spawn) -> InboxItem:
    can_go_on = spawn.kind in ("child", "race")
    command = f"meridian spawn --continue {spawn.id}" if can_go_on else f"meridian spawn show {spawn.id}"
    item = _item(project, spawn, "failed", command)
    item["failure_reason"], item["detail"] = spawn.error or "harness_error", spawn.detail or ""
    return item


def ready(project: Project, spawn: Spawn, work: Unmerged) -> InboxItem:
    item = _item(project, spawn, "ready", f"meridian spawn {next_verb(spawn, work)} {spawn.id}")
    item["grade"], item["files"], item["lines"] = spawn.grade, work.files, work.lines
    if spawn.pull_url:
        return on_the_forge(item, spawn)
    if pull_url := dealing.pull_of(project, spawn):
        item["pull_url"], item["command"] = pull_url, f"meridian pr open {spawn.id}"
        item["detail"] = "not in its pull request yet"
    elif obstacle := why_sync(spawn, work):
        item["detail"] = obstacle
    return item


def on_the_forge(item: InboxItem, spawn: Spawn) -> InboxItem:
    """An entry for ready work that has a pull request, and so is merged there."""
    item["command"] = f"meridian pr follow {item['id']} --once"
    item["detail"] = spawn.pull_note or "to review and merge on the forge"
    item["pull_url"] = spawn.pull_url or ""
    return item


def waiting(project: Project, spawn: Spawn, resumes_at: str) -> InboxItem:
    item = _item(project, spawn, "waiting", f"meridian spawn wait {spawn.id}")
    item["resumes_at"] = resumes_at
    return item


def next_verb(spawn: Spawn, work: Unmerged) -> Literal["merge", "sync"]:
    return "sync" if why_sync(spawn, work) else "merge"


def why_sync(spawn: Spawn, work: Unmerged) -> str | None:
    """Why work that is ready cannot be merged as it is."""
    if work.conflicts:
        return f"it conflicts with your branch in {one_line(', '.join(work.conflicts), 200)}"
    return "checks failed on the merged result" if spawn.needs_sync else None


def _item(project: Project, spawn: Spawn, kind: ItemKind, command: str) -> InboxItem:
    desc = one_line(spawn.desc or _task(project, spawn), LONGEST_DESC)
    item: InboxItem = {"kind": kind, "id": spawn.id, "desc": desc, "command": command, "finished_at": spawn.finished_at}
    if spawn.pull_url:
        item["pull_url"] = spawn.pull_url
    return item


def _task(project: Project, spawn: Spawn) -> str:
    first = history.origin(project, spawn)
    return first.desc or Folder.of(project, first.id).read_task().strip().partition("\n")[0].lstrip("# ")
