"""The methods for pull requests, which a spawn and a mission have alike."""

from meridian.api import results
from meridian.api._calls import call
from meridian.ops import pr
from meridian.schema import Duration
from meridian.store.project import Project


class PullRequestMethods:
    project: Project
    id: str

    def open_pr(self, *, base: str | None = None, title: str | None = None, draft: bool = False) -> results.OpenedPull:
        """Check and push its work, and open or update its pull request."""
        return call(results.OpenedPull, pr.open_, self.project, self.id, base, title, draft)

    def follow_pr(
        self,
        *,
        once: bool = False,
        max_rounds: int = pr.MAX_ROUNDS,
        max_cost: float | None = None,
        interval: Duration = pr.INTERVAL,
    ) -> results.FollowedPull:
        """Have its agent mend the pull request until that is merged, closed or at a limit; or for one round."""
        return call(results.FollowedPull, pr.follow, self.project, self.id, once, max_rounds, max_cost, interval)

    def merge_pr(self, *, squash: bool = False) -> results.MergedPull:
        """Merge its pull request on the forge, if no CI has failed and the checks pass on the merged result."""
        return call(results.MergedPull, pr.merge, self.project, self.id, squash)
