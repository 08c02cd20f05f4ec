"""Merge a spawn's work into a branch."""

from typing import TYPE_CHECKING, Annotated

from meridian.ops import _merges, _proof
from meridian.ops._merges import Into, MergeResult, Message, MoreChecks, Seen, SkipChecks, Squash
from meridian.ops._operation import operation
from meridian.ops._proof import ShownProof
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.schema import Arg
from meridian.spawn import plan
from meridian.spawn.running import reconcile, relay
from meridian.store.project import Project

if TYPE_CHECKING:
    from meridian.workspace.work import Work


class MergedSpawn(MergeResult):
    spawn_id: str
    not_on_branch: list[str]
    """What git cannot merge, and so stays in the worktree."""
    proof: ShownProof | None
    """Null if the work was not graded, or was edited since."""


def _text(result: MergedSpawn) -> str:
    said = _merges.text(result["spawn_id"], result)
    if result["status"] == "merged" and result["proof"]:
        said += f"\nProof: {_proof.headline(result['proof'])}."
    return said


@operation("spawn merge", text=_text, tool="spawn_merge", exit_code=_merges.exit_code, relayed=True)
def merge(
    project: Project,
    spawn_id: Annotated[str, Arg("A spawn that was started with --worktree", positional=True)],
    checks: MoreChecks = (),
    squash: Squash = False,
    into: Into = None,
    message: Message = None,
    skip_checks: SkipChecks = (),
    seen: Seen = None,
) -> MergedSpawn:
    """Merge a spawn's work into the current branch, if its checks pass on the merged result."""
    if relay.needed():
        asked = {"spawn_id": spawn_id, "checks": list(checks), "squash": squash, "into": into, "message": message}
        return relay.ask(project, "spawn merge", asked | {"skip_checks": list(skip_checks), "seen": seen})
    from meridian.spawn import gates
    from meridian.workspace import lookup, submodules, worktrees

    _merges.require_commands(checks)
    spawn = reconcile.find(project, spawn_id)
    found, gate = lookup.require(project, spawn), gates.of_spawn(project, spawn, checks)
    series, left, unreadable = found.series, list(Folder.of(project, spawn.id).facts().not_on_branch), list[str]()
    if found.is_latest:
        recorded = worktrees.record(project, series[-1].name)
        folder = worktrees.find(project, series[-1].name)
        left = sorted({*recorded.left_out, *(submodules.stranded(folder) if folder else ())})
        series, unreadable = [*series[:-1], recorded.work], list(recorded.unreadable)
    to_mend = f"`meridian spawn sync {spawn.id}` brings it up to date, and has its agent mend that."
    if later := found.continued_by:
        to_mend = f"{later.id} went on with this work: `meridian spawn merge {later.id}`."
    result = _merges.merge(
        project,
        spawn.id,
        series,
        gate,
        squash=squash,
        into=into,
        message=message,
        to_mend=to_mend,
        skip_checks=skip_checks,
        record=Folder.of(project, spawn.id),
        seen=seen,
        unreadable=unreadable,
    )
    _merges.record_outcome(project, spawn, result)
    if result["status"] == "merged" and spawn.status != "succeeded":
        result["warnings"].append(f"{spawn.id} was merged although it did not succeed ({spawn.error or spawn.status})")
    if result["status"] == "merged":
        result["warnings"] += never_judged_warnings(project, spawn)
    if left:
        result["warnings"].append(_merges.unmerged_files_warning(spawn, left))
    proof = proof_of(project, spawn, series[-1], result["warnings"])
    return {"spawn_id": spawn.id, **result, "not_on_branch": left, "proof": proof}


def never_judged_warnings(project: Project, spawn: Spawn) -> list[str]:
    """A warning if failed checks kept its examiner's tests or its review from running. A merge runs neither."""
    if spawn.error != "checks":
        return []
    facts, missing = Folder.of(project, spawn.id).facts(), list[str]()
    if facts.exam and not (facts.exam.passed or facts.exam.failed):
        missing.append("its examiner's tests")
    if plan.kept(project, spawn).get("review") and not facts.review:
        missing.append("its review")
    return [f"since its checks failed, {spawn.id} was never judged by {' or '.join(missing)}"] if missing else []


def proof_of(project: Project, spawn: Spawn, work: "Work", warnings: list[str]) -> ShownProof | None:
    """The spawn's proof, if it is that of the work as it is now. Adds to `warnings` what the user must not miss."""
    facts = Folder.of(project, spawn.id).facts()
    if facts.proof and facts.head != work.result.id:
        warnings.append(f"the work of {spawn.id} was edited after it was graded {facts.proof.grade}")
        return None
    if facts.proof and facts.proof.grade == "weakened":
        warnings.append(f"the work of {spawn.id} is weakened: {facts.proof.findings[0].detail}")
    return _proof.shown(facts.proof)
