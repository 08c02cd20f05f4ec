"""Work that 0.1.0 left. It had only a branch, with the user's uncommitted files as its first commit."""

from meridian.records import history
from meridian.records.folder import Folder
from meridian.shapes import as_text
from meridian.store.journal import Journal
from meridian.store.project import Project
from meridian.workspace import git, head, recording, versions
from meridian.workspace import work as works
from meridian.workspace.git import BRANCH_PREFIX, Repository
from meridian.workspace.work import Work


def series(project: Project, name: str, base: str | None = None) -> list[Work]:
    """The works under a name. If there is only a branch, they are worked out from the records, and stored.

    `base` is where a spawn that is still running began.
    """
    main = git.require(project.root, "a worktree")
    if stored := works.series(main, name):
        return stored
    if not (tip := main.resolve(f"refs/heads/{BRANCH_PREFIX}{name}")):
        return []
    steps = _recorded_steps(project, name)
    recorded_base = _commit(main, next((began for _, began, _ in steps if began), base))
    work = works.begin(name, name, versions.named(main, recorded_base or _fork_point(main, tip)), None)
    found: list[Work] = []
    for position, (owner, _, ended) in enumerate(steps or [(name, None, None)], 1):
        work = work._replace(number=position, owner=owner, before=work.result)
        commit = tip if position >= len(steps) else _commit(main, ended)
        if commit:
            work = recording.with_result(main, work, head.read(main, work, commit), main.tree_of(commit))
        found.append(work)
    # The latest first, so that an interruption cannot make an earlier work pass for it.
    for work in reversed(found):
        works.save(main, work)
    return found


def _recorded_steps(project: Project, name: str) -> list[tuple[str, str | None, str | None]]:
    """Who worked on the branch, oldest first, with the commits at which each began and ended."""
    mission = Journal(project.state / "missions" / name / "events.jsonl")
    for event in mission.events():
        if event.get("event") == "start":
            return [(name, as_text(event.get("base")), None)]
    spawns = [each for each in history.select(project, branch=[BRANCH_PREFIX + name])[::-1] if each.kind != "race"]
    facts = [Folder.of(project, each.id).facts() for each in spawns]
    return [(spawn.id, its.base, its.head) for spawn, its in zip(spawns, facts, strict=True)]


def _commit(main: Repository, recorded: str | None) -> str | None:
    return main.resolve(f"{recorded}^{{commit}}") if recorded and recorded.isalnum() else None


def _fork_point(main: Repository, tip: str) -> str:
    """Where a branch began, if no record says."""
    if snapshots := versions.snapshots_in(main, tip):
        return snapshots[0].id
    users = main.resolve("HEAD")
    return (users and main.merge_base(tip, users)) or main.run("rev-list", "--max-parents=0", "-1", tip, "--")
