"""`meridian evolve`: an agent reads recent failures, and what it proposes for profiles and skills goes on a branch."""

import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from meridian import secrets
from meridian.catalog import profiles, skills
from meridian.errors import MeridianError
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.shapes import as_object
from meridian.spawn.admission import lineage
from meridian.spawn.prompt import join, material
from meridian.spawn.request import Role, SpawnRequest
from meridian.spawn.running import waiting
from meridian.spawn.starting import delegation, launch
from meridian.spawn.starting.delegation import emit
from meridian.store import files
from meridian.store.project import Project
from meridian.text import cut_middle
from meridian.workspace import changes, git, lookup, recording, snapshot, worktrees
from meridian.workspace import work as works
from meridian.workspace.git import Repository
from meridian.workspace.head import Head

PROGRAM = Role(kind="evolve", program="evolve")
# The agent's kind is not `child`, so the project's checks, which are meant for code, do not run on its proposal.
AGENT = Role(kind="evolve", exempt=True)
_MAX_TRIES = 2
_SUBJECT = "Propose changes to profiles and skills"
# Codex's sandbox keeps `.agents/` read-only, and many projects have git ignore it. So there is a second place.
_PROPOSED = re.compile(r"(?:\.agents|proposal)/((?:agents|skills)/.+)", re.DOTALL)
_TASK = """\
Find the causes that recur in these failures and that better instructions would have prevented. Propose the smallest \
changes to the agents' profiles and skills that would. Ignore what instructions cannot mend, such as a spent quota; \
proposing nothing is a fine answer. Never raise a permission level or weaken a check.

Write each new or changed file whole, with its front matter, as proposal/agents/NAME.md or \
proposal/skills/NAME/SKILL.md. They will take the place of the same paths under .agents/, on a branch for a person to \
read. All other changes are dropped. To change a profile or skill, start from the file named above.

`meridian spawn log ID` has a failure's transcript. In your report give each change, and the failures behind it."""


def brief(project: Project, failures: Sequence[Spawn]) -> str:
    """The agent's prompt: a description of each failure, and then the task."""
    return join(*(material(f"The failure of {each.id}", _describe_failure(project, each)) for each in failures), _TASK)


def request(prompt: str, model: str | None) -> SpawnRequest:
    return SpawnRequest(prompt, model=model, worktree=True, desc=_SUBJECT)


def evolve(project: Project) -> None:
    """Run the agent on the prompt from stdin. If its files do not load, it gets another try."""
    own_plan = lineage.parent(project).plan
    model = own_plan.targets[0].model if own_plan else None
    asked = request(sys.stdin.buffer.read().decode(), model or None)
    problems: list[str] = []
    for _ in range(_MAX_TRIES):
        (agent,) = waiting.wait(project, [launch.start(project, asked, AGENT).spawn])
        folder = Folder.of(project, agent.id)
        if agent.status != "succeeded" or not agent.worktree:
            delegation.report_as_own(project, agent)
            emit("error", reason=agent.error, text=f"{agent.id} ended without a proposal: {agent.detail}")
            return
        cwd = Path(agent.execution_cwd or agent.worktree)
        _keep_only_proposal(project, agent, cwd)
        if not (problems := _problems(project, cwd)):
            emit("result", text=folder.read_report() or "")
            return
        again = join(material("These files do not load", "\n".join(problems)), "Write them again under proposal/.")
        asked = request(again, None)._replace(continue_from=agent.id)
    raise MeridianError(f"the proposed files do not load: {' '.join(problems)}", "Mend them on the branch, or drop it.")


def _describe_failure(project: Project, spawn: Spawn) -> str:
    folder = Folder.of(project, spawn.id)
    params, facts = files.read_json(folder.params), folder.facts()
    lines = {
        "Model": spawn.model,
        "Profile": spawn.agent and f"{spawn.agent} ({params.get('agent_path')})",
        "Skills": ", ".join(map(str, as_object(params.get("skill_paths")).values())),
        "Denied": "; ".join(facts.denials),
        "Failure": f"{spawn.error}: {spawn.detail}",
        "Task": folder.read_task()[-1000:].strip(),
        "Report": (folder.read_report() or "").strip(),
    }
    return "\n".join(f"{label}: {cut_middle(text, 1000)}" for label, text in lines.items() if text)


def _keep_only_proposal(project: Project, agent: Spawn, cwd: Path) -> None:
    """Make the agent's branch one commit that touches profiles and skills alone, and report that as the change."""
    repository = git.require(cwd, "evolve")
    work = works.series(repository, lookup.name_of(agent))[-1]
    with snapshot.scratch_index(repository, empty=True) as index:
        repository.run("read-tree", work.base.tree, env=index)
        entries = git.join(_proposed(repository, cwd, work.base.tree, work.result.tree))
        repository.run("update-index", "-z", "--index-info", stdin=entries, env=index)
        tree = repository.run("write-tree", env=index)
    afresh = work._replace(before=work.base, result=work.base)
    proposal = recording.with_result(repository, afresh, Head(work.base.id, [], work.base.id), tree, _SUBJECT)
    worktrees.reopen(project, proposal)
    base, head = work.base.id, worktrees.record(project, work.name).work.result.id
    found = changes.between(cwd, base, head)
    delegation.report_as_own(project, agent, base=base, head=head, changed_files=found.files, tests_touched=[])
    files.replace(Folder.of(project, waiting.caller() or "").diff, secrets.mask(found.diff))


def _proposed(repository: Repository, cwd: Path, base: str, result: str) -> Iterator[str]:
    """The proposed files, as entries for git's index. `proposal/` wins over `.agents/`, and links are left out."""
    inner = "".join(f"{part}/" for part in cwd.resolve().relative_to(repository.top).parts)
    listed = git.split(repository.run("diff-tree", "-r", "-z", "--no-renames", base, result))
    for change, path in zip(listed[::2], listed[1::2], strict=True):
        _, mode, _, blob, _ = change.split()
        is_file_or_deletion = mode.startswith(("10", "00"))  # Git's modes 100644, 100755 and 000000.
        if is_file_or_deletion and path.startswith(inner) and (found := _PROPOSED.fullmatch(path[len(inner) :])):
            yield f"{mode} {blob}\t{inner}.agents/{found[1]}"


def _problems(project: Project, cwd: Path) -> list[str]:
    """Why the proposed profiles and skills do not load, less the problems that the project has already."""

    def problems_in(root: Path) -> list[str]:
        seen = project._replace(root=root)
        return [
            each.replace(f"{root}/", "") for each in profiles.listing(seen).problems + skills.listing(seen).problems
        ]

    known = problems_in(project.root)
    return [each for each in problems_in(cwd) if each not in known]


if __name__ == "__main__":
    delegation.serve(evolve)
