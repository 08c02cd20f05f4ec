"""Start a spawn's examiner. Its supervisor runs this with the spawn's variables, which make the examiner its child."""

import json
import sys

from meridian.errors import MeridianError, explained
from meridian.spawn import prompt
from meridian.spawn.admission import lineage
from meridian.spawn.admission.admit import admit
from meridian.spawn.request import Role, SpawnRequest
from meridian.spawn.starting import launch
from meridian.store.project import Project, find_project

_BRIEF = (
    "You are an examiner. Another agent is carrying out the task below, and its work must pass the tests that you "
    "write. You do not see its work, and it does not see your tests. Do not carry out the task: change only tests."
)
_RULES = """\
- Test what the task asks for, with the edge cases that follow from it, and nothing that it leaves open.
- Use only names that the code has now, or that the task spells out.
- Each test must fail now, by an assertion or for such a name, and pass on any correct solution. Run them to see.
- Prefer a new test file, in the project's style, where these commands find it:"""


def start(project: Project, task: str, base: str) -> str:
    """Start an examiner for `task`, in a worktree of the commit `base`. Returns its id."""
    author = lineage.parent(project)
    assert author.plan
    commands = "\n".join(f"    {each}" for each in author.plan.checks.commands)
    request = SpawnRequest(
        prompt.join(_BRIEF, prompt.material("The task", task), f"{_RULES}\n{commands}"),
        model=author.plan.checks.examiner,
        desc=f"Tests for {author.id}",
        worktree=True,
        wait_quota=author.plan.options.wait_quota,
    )
    admitted = admit(project, request, Role(exempt=True, sealed=True, base=base))
    isolation = admitted.plan.isolation._replace(named=author.plan.isolation.named)
    return launch.start_admitted(project, admitted._replace(plan=admitted.plan._replace(isolation=isolation))).spawn.id


def main() -> None:
    assignment = json.load(sys.stdin)
    try:
        answer = {"spawn_id": start(find_project(), assignment["task"], assignment["base"])}
    except (MeridianError, OSError) as error:
        answer = {"cause": explained(error).cause}
    json.dump(answer, sys.stdout)


if __name__ == "__main__":
    main()
