"""Take in the issues that have a label: a spawn for each, a pull request, and following it."""

import hashlib
import os
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import NamedTuple, NoReturn

from meridian.errors import MeridianError, explained
from meridian.forge.errors import Missing, RateLimited, Unavailable
from meridian.forge.protocol import Issue, Labelling
from meridian.pulls import cases, following, opening, pushing, spawns
from meridian.pulls.cases import Begun, Case, Resumed, Round
from meridian.pulls.context import Context
from meridian.pulls.following import Standing, Terms
from meridian.pulls.posts import Discussion
from meridian.spawn import issues
from meridian.spawn.admission.admit import admit
from meridian.spawn.request import Role, SpawnRequest
from meridian.spawn.running import reconcile, waiting
from meridian.spawn.starting import launch
from meridian.store import locks
from meridian.text import some

_SHORT_PAUSE = 1.0
"""The seconds until the next look at an issue that waits for another process."""


class Orders(NamedTuple):
    label: str
    request: SpawnRequest
    """For the first spawn on each issue."""
    terms: Terms
    parallel: int
    interval: float


class Taken(NamedTuple):
    """Where an issue stands."""

    issue: int
    standing: Standing
    case: Case


class Intake:
    def __init__(self, context: Context, orders: Orders) -> None:
        self._context, self._orders = context, orders
        self._taken: dict[int, Taken] = {}
        self._attending: dict[int, int] = {}
        """The locks that tell other intakes which issues' spawns this one waits for."""
        self._had_a_round: set[int] = set()
        self._blocked: set[int] = set()
        """The issues whose lock another process had at the last look."""

    def once(self, tell: Callable[[Taken], None]) -> list[Taken]:
        """One round of each issue, to its end. Work that an intake left behind is waited for too."""
        try:
            self._look(None, tell)
            while pending := self._pending():
                self._wait(self._orders.interval)
                try:
                    self._look(pending, tell)
                except Unavailable as error:
                    if not self._is_working():
                        raise
                    following.back_off(error, self._orders.interval)
        finally:
            for descriptor in self._attending.values():
                os.close(descriptor)
        return [self._taken[number] for number in sorted(self._taken)]

    def forever(self, tell: Callable[[Taken], None]) -> NoReturn:
        """A round at each interval. In between, an issue whose spawn has ended is seen to at once."""
        due, has_worked = 0.0, False
        while True:
            is_due = time.monotonic() >= due
            due = time.monotonic() + self._orders.interval if is_due else due
            self._had_a_round.clear()
            try:
                self._look(None if is_due else self._pending(), tell)
                has_worked = True
            except (MeridianError, OSError) as caught:
                # A wrong token or label is the user's to correct. Once it has worked, the fault may pass.
                if not (has_worked or isinstance(caught, Unavailable)):
                    raise
                following.back_off(explained(caught), self._orders.interval)
            else:
                self._wait(due - time.monotonic())

    def _pending(self) -> set[int]:
        queued = {number for number, each in self._taken.items() if each.standing.stage == "queued"}
        return {*self._attending, *queued, *self._blocked}

    def _is_working(self) -> bool:
        ours = [spawn for number in self._attending if (spawn := self._taken[number].standing.spawn)]
        return not all(spawn.done for spawn in reconcile.current(self._context.project, ours))

    def _wait(self, seconds: float) -> None:
        """Wait that long, or until a spawn that matters has ended."""
        project, seconds = self._context.project, max(0, seconds)
        ours = [spawn for number in self._attending if (spawn := self._taken[number].standing.spawn)]
        if any(each.standing.stage == "queued" for each in self._taken.values()):
            ours += spawns.at_work(project)
        if self._blocked or not ours:
            time.sleep(min(seconds, _SHORT_PAUSE) if self._pending() else seconds)
            return
        with suppress(MeridianError):  # The next look reports it for the issue that it concerns.
            waiting.wait(project, ours, seconds, any_one=True)

    def _look(self, only: Collection[int] | None, tell: Callable[[Taken], None]) -> None:
        """Take a step on each issue that has the label or had it, or on `only` these."""
        context, label = self._context, self._orders.label
        context.refresh()
        spawns.finish_launches(context.project)
        try:
            labelled = {issue.number: issue for issue in context.forge.labelled_issues(label)}
        except Missing:
            # Deleting a label takes it off its issues. But a repository that is missing cancels nothing.
            context.forge.repository()
            self._step_each(self._under_way(), {}, tell)
            raise
        if only is None:
            if under_way := self._under_way():
                context.listed_pulls = {pull.number: pull for pull in context.forge.open_pull_requests()}
            only = {*labelled, *under_way, *self._pending()}
        self._step_each(only, labelled, tell)

    def _under_way(self) -> set[int]:
        """The issues that were taken in under this label, and whose cases have not ended."""
        live = [case.state.begun for case in cases.every(self._context.project) if not case.state.ended]
        return {each.issue for each in live if each.issue and each.label.casefold() == self._orders.label.casefold()}

    def _step_each(self, numbers: Collection[int], labelled: dict[int, Issue], tell: Callable[[Taken], None]) -> None:
        # Those under way come first, since they may make room.
        for number in sorted(numbers, key=lambda each: (each not in self._attending, each)):
            case = cases.named(self._context.project, f"issue-{number}")
            if (lock := locks.try_lock(case.lock)) is None:
                self._blocked.add(number)
                continue
            self._blocked.discard(number)
            try:
                case.read()
                self._note(Taken(number, self._try_step(case, number, labelled.get(number)), case), tell)
            finally:
                os.close(lock)

    def _try_step(self, case: Case, number: int, issue: Issue | None) -> Standing:
        """A step whose failure concerns this issue alone. The next round tries it again."""
        try:
            return self._step(case, number, issue)
        except RateLimited:
            raise
        except Exception as caught:
            if os.environ.get("MERIDIAN_DEBUG") and not isinstance(caught, MeridianError | OSError):
                raise
            error = explained(caught)
            detail = f"{error.cause}. {error.next_step}"
            before = self._taken[number].standing.spawn if number in self._attending else None
            if before and not reconcile.current(self._context.project, [before])[0].done:
                return Standing("working", detail, before)
            return Standing("error", detail)

    def _note(self, taken: Taken, tell: Callable[[Taken], None]) -> None:
        number, standing = taken.issue, taken.standing
        before = self._taken.get(number)
        if standing.has_started:
            self._had_a_round.add(number)
        if standing.stage != "working":
            if number in self._attending:
                os.close(self._attending.pop(number))
        elif number not in self._attending and (lock := locks.try_lock(taken.case.attendance)) is not None:
            self._attending[number] = lock
        self._taken[number] = taken
        if not before or _is_news(before.standing, standing):
            tell(taken)

    def _step(self, case: Case, number: int, issue: Issue | None) -> Standing:
        context, orders, state = self._context, self._orders, case.state
        has_begun = bool(state.begun.label and (state.pull or spawns.started_rounds(context.project, case)))
        is_live = has_begun and not state.ended
        if is_live and state.begun.label.casefold() != orders.label.casefold():
            return Standing("ignored", f"it is taken in under the label {state.begun.label}")
        if not (issue := issue or self._if_still_labelled(number)):
            return self._drop(case)
        has_room = len(spawns.at_work(context.project)) < orders.parallel
        if not is_live and (standing := self._begin(case, issue, has_room=has_room)):
            return standing
        if orders.request.dry_run:
            return Standing("ignored", "it is under way, and would be followed")
        return following.advance(
            context, case, orders.terms, may_begin=number not in self._had_a_round, has_room=has_room
        )

    def _if_still_labelled(self, number: int) -> Issue | None:
        """An issue that the list left out. A list that changes while its pages are read can skip one."""
        try:
            issue = self._context.forge.issue(number)
        except Missing:
            return None
        return issue if issue.is_open and issue.has_label(self._orders.label) else None

    def _drop(self, case: Case) -> Standing:
        """End the case of an issue that was closed or has lost its label."""
        context, why = self._context, "the issue was closed, or its label removed"
        if ended := case.state.ended:
            return Standing(ended.how, ended.detail)
        if self._orders.request.dry_run or not case.state.rounds:
            return Standing("ignored", why)
        pull = opening.find(context, case)
        if pull and pull.state != "open":
            return following.end(context, case, pull.state)
        return following.end(context, case, "cancelled", why)

    def _begin(self, case: Case, listed: Issue, *, has_room: bool) -> Standing | None:
        """Start on an issue, if a writer has labelled it as it stands. None if its pull request is to be followed."""
        context, orders, state = self._context, self._orders, case.state
        # The text is read before its history, so that no edit to this text can go unseen.
        issue = context.forge.issue(listed.number) if has_room else listed
        labelling = context.forge.labelling(issue, orders.label)
        if not labelling:
            return Standing("ignored", "the forge does not say who labelled it; give it the label again")
        if not context.can_write(labelling.by):
            return Standing("ignored", f"{labelling.by.login} labelled it, and has no write access")
        if state.pull and context.forge.pull_request(state.pull.number).state == "open":
            if not orders.request.dry_run:
                case.record(Resumed(orders.label, labelling.id))
            return None
        if state.ended and labelling.id == state.begun.labelling:
            return Standing(state.ended.how, state.ended.detail)
        if refusal := self._edited(issue, labelling) or self._has_pull(issue):
            return Standing("ignored", refusal)
        if orders.request.dry_run:
            return Standing("new", f"a spawn would start on it: {issues.quoted(issue, ()).title}")
        return self._start(case, issue, labelling) if has_room else Standing("queued")

    def _edited(self, issue: Issue, labelling: Labelling) -> str | None:
        """Why the issue needs its label again, if it does. The issue is told so too."""
        context = self._context
        if not (strangers := [each.login for each in labelling.editors if not context.can_write(each)]):
            return None
        if labelling.certain:
            why = "someone without write access has edited it since it was labelled"
        else:
            why = "it has changed since it was labelled, and the forge does not show by whom"
        if not self._orders.request.dry_run:
            body = f"No work has started on this issue: {why}. Read it again, then remove the label and add it again."
            Discussion(context, issue.number, is_pull=False).post_once(f"edited-{_short(labelling)}", body)
        return f"{why} ({some(strangers)}); give it the label again"

    def _has_pull(self, issue: Issue) -> str | None:
        """Says so if the issue has an open pull request from `pr open` or from another clone."""
        for branch in self._context.remote.heads():
            if branch.startswith(pushing.issue_prefix(issue.number)):
                pull = self._context.forge.find_pull_request(branch)
                if pull and pull.state == "open":
                    return f"it has an open pull request already: {pull.url}"
        return None

    def _start(self, case: Case, issue: Issue, labelling: Labelling) -> Standing:
        context, orders = self._context, self._orders
        base = context.remote.tip(context.writable_repository().default_branch)
        # What a stranger wrote or edited after the label was not there when a writer allowed the work.
        allowed = [
            each
            for each in context.forge.issue_comments(issue.number)
            if each.updated_at <= labelling.at or context.is_by_writer(each)
        ]
        quoted, key = issues.quoted(issue, allowed), f"{spawns.KEY_PREFIX}issue-{issue.number}-{_short(labelling)}"
        request = issues.as_task(orders.request, quoted)._replace(key=key)
        admitted = admit(context.project, request, Role(base=base, quotes_issue=True))
        case.record(Begun(issue.number, quoted.title, label=orders.label, labelling=labelling.id))
        case.record(Round(key, base))
        spawn = launch.start_admitted(context.project, admitted).spawn
        return Standing("working", f"{spawn.id} has started on it", spawn, has_started=True)


def _short(labelling: Labelling) -> str:
    return hashlib.sha256(labelling.id.encode()).hexdigest()[:12]


def _is_news(before: Standing, now: Standing) -> bool:
    if before.stage == now.stage == "working":
        return now.spawn is not None and before.spawn is not None and now.spawn.id != before.spawn.id
    return before.stage != now.stage or (bool(now.detail) and now.detail != before.detail)
