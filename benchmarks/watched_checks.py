"""What it costs a check to have the result of each of its tests collected."""

import resource
import statistics

from measure import bare, report, scratch_user, size

from meridian.verify import checks
from support import runners


def cpu():
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def cost(user, command, watch):
    before = cpu()
    [result] = checks.run([command], user.root, limit=300, env=user.env, sandboxed=False, watch=watch)
    assert result.passed and (watch == "off" or result.tests.tests), result.excerpt
    return cpu() - before


def main():
    for runner in runners.PROJECTS:
        with scratch_user() as user:
            command = runners.create(user.root, runner).check
            user.env |= runners.environment(runner, user.env)
            rounds = []
            for _ in range(size(11, 1) + 1):
                unwatched, watched = cost(user, command, "off"), cost(user, command, "plain")
                rounds.append((watched - unwatched, bare(user).cpu))
            added, unit = map(statistics.median, zip(*rounds[1:], strict=True))
            report(f"`{command}`, added CPU in bare starts", added / unit, at_most=10)
