"""What needs a person."""

from collections.abc import Sequence
from typing import Annotated, TypedDict, get_args

from meridian.errors import MeridianError
from meridian.inbox import dealing, gathering
from meridian.inbox.items import InboxItem, ItemKind
from meridian.ops._operation import operation
from meridian.records import history, moments
from meridian.records.spawn import Spawn
from meridian.schema import Arg
from meridian.spawn.running import reconcile
from meridian.store.project import Project
from meridian.text import money, one_line

_DAY = 86400
_MOST = 100
_MOST_ON_A_SCREEN = 5
_HEADINGS: dict[ItemKind, str] = {
    "question": "Questions",
    "failed": "Failed",
    "ready": "Ready to merge",
    "waiting": "Waiting",
}


class Inbox(TypedDict):
    items: list[InboxItem]
    truncated: list[ItemKind]
    """The kinds of which there are more than `items` holds."""
    limit: int | None
    running: int
    since: str
    """The start of the time that `spawns` and `cost_usd` count."""
    spawns: int
    cost_usd: float
    unpriced: int
    """How many spawns ran a model with no known price. The cost leaves them out."""


class Dismissed(TypedDict):
    dismissed: list[str]


def _text(result: Inbox) -> str:
    listed = entries_text(result["items"], result["truncated"], result["limit"] or _MOST_ON_A_SCREEN)
    cost = money(result["cost_usd"], result["unpriced"])
    if result["unpriced"]:
        cost = f"cost {cost}"
    total = f"Since {_time(result['since'])}: {_count(result['spawns'], 'spawn')}, {cost}"
    if result["running"]:
        total += f"; {result['running']} still running"
    if not listed:
        return f"Nothing needs you.\n{total}."
    return f"{listed}\n{total}. `meridian inbox dismiss ID` drops an entry."


def entries_text(items: list[InboxItem], truncated: Sequence[ItemKind], most: int) -> str:
    """A heading for each kind, and under it the first `most` entries."""
    lines: list[str] = []
    for kind in get_args(ItemKind):
        if not (of_kind := [item for item in items if item["kind"] == kind]):
            continue
        lines += [_HEADINGS[kind], *(line for item in of_kind[:most] for line in _lines(item))]
        hidden = len(of_kind[most:])
        if hidden or kind in truncated:
            if not hidden:
                number = ""
            elif kind in truncated:
                number = f"over {hidden} "
            else:
                number = f"{hidden} "
            lines.append(f"  and {number}more: `meridian inbox --limit {2 * len(of_kind)}`")
    return "\n".join(lines)


def _lines(item: InboxItem) -> list[str]:
    title = f"  {item['id']} {item['desc']}".rstrip()
    if "mission_id" in item:
        title += f" (in {item['mission_id']})"
    lines = [f"{title}: {summary}" if (summary := _summary(item)) else title]
    if pull_url := item.get("pull_url"):
        lines.append(f"    {pull_url}")
    if question := item.get("question"):
        shown = one_line(question, 400)
        rest = f" (`meridian show {item['id']}` has all of it)" if shown != " ".join(question.split()) else ""
        lines.append(f"    > {shown}{rest}")
    if follow_ups := item.get("follow_ups"):
        proposed = "; ".join(f"{each['id']} ({one_line(each['prompt'], 60)})" for each in follow_ups)
        lines.append(f"    Proposed: {one_line(proposed, 300)}")
    return [*lines, f"    $ {item['command']}"]


def _summary(item: InboxItem) -> str:
    parts = [item.get("failure_reason")]
    if item["kind"] == "ready":
        parts.append(item.get("grade") or "not graded")
    if files := item.get("files"):
        parts.append(f"{_count(files, 'file')}, {_count(item.get('lines', 0), 'line')}")
    if resumes_at := item.get("resumes_at"):
        parts.append(f"for a quota until {_time(resumes_at)}")
    parts.append(one_line(item.get("detail", ""), 300 if item["id"].startswith("m") else 160))
    return "; ".join(filter(None, parts))


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def _time(moment: str) -> str:
    return f"{moment[:16].replace('T', ' ')} UTC"


@operation("inbox", text=_text, tool="inbox")
def inbox(
    project: Project,
    since: Annotated[str | None, Arg("Only what ended since an age (12h) or a date", shown="TIME")] = None,
    limit: Annotated[int | None, Arg("The most entries of each kind; 5 in text and 100 in JSON", low=1)] = None,
) -> Inbox:
    """Show what needs a person: questions, failures, work that is ready to merge, and what waits for a quota.

    Each entry has the command to run next, and leaves the list once it is dealt with. Without --since, failures older
    than a week are left out, and the cost is that of the last 24 hours.
    """
    start = None if since is None else moments.parse(since, "--since")
    found = gathering.gather(project, start, limit or _MOST)
    start = start or moments.ago(_DAY)
    total = history.total_since(project, start)
    return {
        "items": found.items,
        "truncated": found.truncated,
        "limit": limit,
        "running": found.running,
        "since": start,
        "spawns": total.spawns,
        "cost_usd": round(total.cost, 8),
        "unpriced": total.unpriced,
    }


@operation("inbox dismiss", text=lambda result: f"Dismissed {', '.join(result['dismissed'])}.", tool="inbox_dismiss")
def dismiss(
    project: Project,
    item_id: Annotated[str, Arg("A spawn or a mission", positional=True)],
    more: Annotated[Sequence[str], Arg("Further spawns or missions", positional=True, local=True)] = (),
) -> Dismissed:
    """Take an entry off the inbox. Its work is kept, and can still be answered, continued or merged."""
    named = dict(_entry(project, name) for name in (item_id, *more))
    dealing.close(project, [spawn for spawns in named.values() for spawn in spawns], "dismissed")
    return {"dismissed": list(named)}


def _entry(project: Project, name: str) -> tuple[str, list[Spawn]]:
    """The id of an entry, and the spawns that stand for it."""
    if name.startswith("m"):
        from meridian.mission import record

        mission_id = record.find(project, name).id
        # A mission that has only lost its supervisor gets its verdict first.
        reconcile.active(project, mission_id=[mission_id])
        return mission_id, dealing.of_mission(project, mission_id)
    spawn = reconcile.find(project, name)
    if spawn.mission_id and not (spawn.task_id and spawn.error == "blocked"):
        raise MeridianError(
            f"{spawn.id} is part of the mission {spawn.mission_id}, and has no entry of its own",
            f"Run `meridian inbox dismiss {spawn.mission_id}`.",
        )
    return spawn.id, [spawn]
