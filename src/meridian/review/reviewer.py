"""Choose a second agent, and get a valid verdict from it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from meridian.errors import MeridianError
from meridian.harness import base
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.review import verdict
from meridian.review.case import Case
from meridian.review.screenshots import Page
from meridian.review.verdict import Verdict
from meridian.spawn.admission import review_terms, route
from meridian.spawn.request import Role, SpawnRequest
from meridian.spawn.running import waiting
from meridian.spawn.starting import launch
from meridian.text import one_line

_FAMILIES = {
    "claude": r"claude|sonnet|opus|haiku|fable",
    "codex": r"gpt-|codex|\bo[134]\b",
    "gemini": r"gemini",
    "qwen": r"qwen",
}
_TRIES = 2


class Choice(NamedTuple):
    model: str | None
    harness: str | None = None


class Opinion(NamedTuple):
    verdict: Verdict | None = None
    problem: str = ""
    """Why there is no verdict."""
    spawn_id: str | None = None
    model: str | None = None


def consult(case: Case, prompt: str, asked: Sequence[str], pages: Sequence[Page]) -> Opinion:
    """The verdict of the first reviewer that gives one."""
    if review_terms.read(case.project)["reviewer"] != case.terms["reviewer"]:
        return Opinion(problem="the reviewer's profile, skills or documents changed while the agent worked")
    request = SpawnRequest(
        prompt=prompt,
        agent="reviewer",
        sandbox="read-only",
        approval="default",
        desc=f"Review of {case.spawn_id}",
        timeout=case.settings.timeout,
        files=[str(page.picture) for page in pages if page.picture],
    )
    opinions: list[Opinion] = []
    candidates = choices(case)
    for choice in candidates:
        # Another reviewer is tried before any waits for its quota.
        request = request._replace(wait_quota=case.wait_quota if choice == candidates[-1] else None)
        opinions.append(_ask(case, request._replace(model=choice.model, harness=choice.harness), asked))
        if opinions[-1].verdict:
            return opinions[-1]
    return opinions[-1]._replace(problem="; ".join(each.problem for each in opinions))


def choices(case: Case) -> list[Choice]:
    """The reviewer that the user named. Else each installed one of another family, and last the author's own model."""
    if named := case.reviewer or case.settings.model:
        return [Choice(named)]
    profile_model, profile_harness = case.terms["reviewer"][:2]  # As the reviewer's profile names them.
    if profile_model or profile_harness:
        return [Choice(profile_model, profile_harness)]
    found: list[Choice] = []
    for harness in base.VENDORS:
        with suppress(MeridianError):
            target = route.resolve(case.project, None, harness)
            if target.adapter == harness and _family(target.model) not in (None, _family(case.model)):
                found.append(Choice(None, harness))
    return [*found, Choice(case.model, case.harness)]


def _family(model: str) -> str | None:
    return next((name for name, pattern in _FAMILIES.items() if re.search(pattern, model.lower())), None)


def _ask(case: Case, request: SpawnRequest, asked: Sequence[str]) -> Opinion:
    """Ask one reviewer. If its verdict is invalid, it is told why and gets one more try."""
    material = "\n".join([case.goal, case.report, case.changes.diff, *case.guides().values()])
    opinion, correction = Opinion(), ""
    for _ in range(_TRIES):
        try:
            spawn = _run(case, request._replace(prompt=request.prompt + correction))
        except MeridianError as error:
            return Opinion(problem=f"the reviewer could not start: {error.cause}")
        opinion, name = Opinion(spawn_id=spawn.id, model=spawn.model), f"reviewer {spawn.id} ({spawn.model})"
        if spawn.status != "succeeded":
            return opinion._replace(problem=f"{name} failed: {spawn.error}: {one_line(spawn.detail or '', 200)}")
        try:
            return opinion._replace(verdict=_verdict_of(Folder.of(case.project, spawn.id), asked, material))
        except verdict.Invalid as error:
            correction = f"\n\nAn earlier reply could not be used: {error}. Keep to the form."
            opinion = opinion._replace(problem=f"the reply of {name} is no verdict: {error}")
    return opinion


def _verdict_of(folder: Folder, asked: Sequence[str], material: str) -> Verdict:
    if changed := folder.facts().changed_files:
        raise verdict.Invalid(f"the reviewer changed {one_line(', '.join(changed), 200)}, and must change no file")
    return verdict.read(folder.read_report() or "", asked, material)


def _run(case: Case, request: SpawnRequest) -> Spawn:
    """Run a reviewer in a copy of the files, since some harnesses can always write and others may be editing."""
    with case.checkout(case.head) as folder:
        started = launch.start(case.project._replace(cwd=folder), request, Role(exempt=True))
        return waiting.wait(case.project, [started.spawn])[0]
