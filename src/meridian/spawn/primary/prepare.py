"""Decide what a primary session runs, before anything is recorded."""

import os
import shlex
from pathlib import Path

from meridian import notice, secrets
from meridian.catalog import profiles
from meridian.config import settings
from meridian.config.sections import defaults, harnesses, primary
from meridian.errors import MeridianError, NotFound, UsageError
from meridian.harness.base import Command
from meridian.harness.interactive import base as interactive
from meridian.harness.interactive.base import TranscriptLocator
from meridian.process.programs import which
from meridian.records import history, sessions
from meridian.records.spawn import Spawn
from meridian.spawn import prompt
from meridian.spawn.admission import admit, continuation, gather, model_choice, route
from meridian.spawn.admission.compose import Admitted
from meridian.spawn.plan import Private, SpawnPlan
from meridian.spawn.request import Role, SpawnRequest
from meridian.spawn.running import reconcile
from meridian.store.journal import now
from meridian.store.project import Project
from meridian.text import encode

_REPLACEMENT_VARIABLE = "MERIDIAN_HARNESS_COMMAND"
# Linux allows 128 KiB in one argument.
_LONGEST_ARGUMENT = 130_000


def earlier_spawn(project: Project, request: SpawnRequest) -> Spawn | None:
    """The spawn that --continue or --fork names. A session's id means its latest run."""
    if not (reference := request.continue_from or request.fork_from):
        return None
    runs = _latest_run(project, reference)
    is_unknown_session = sessions.is_chat_id(reference) and not sessions.get(project, reference)
    if not runs and (reference == "@latest" or is_unknown_session):
        raise NotFound(f"no session '{reference}' in {project.root}", "See `meridian session list`.")
    found = reconcile.current(project, runs)[0] if runs else continuation.find(project, reference)
    if found.kind == "primary" and not found.done and not request.fork_from:
        raise MeridianError(
            f"{reference} is still open",
            f"Use its terminal, copy it with --fork {reference}, or end it with `meridian spawn cancel {found.id}`.",
        )
    if found.branch:
        raise MeridianError(
            f"{found.id} worked in a worktree", f'Use `meridian spawn --continue {found.id} -p "..."` instead.'
        )
    return found


def _latest_run(project: Project, reference: str) -> list[Spawn]:
    if reference == "@latest":
        return history.select(project, 1, kind=["primary", "chat"])
    if not (session := sessions.get(project, reference)):
        return []
    return history.select(project, 1, chat_id=[reference], kind=["chat" if session.harness == "worker" else "primary"])


def complete(project: Project, request: SpawnRequest, before: Spawn | None) -> SpawnRequest:
    """Fill in what the request leaves open: from the session before it, then its profile, then `[primary]`."""
    configured = settings.read(project, primary.Settings)
    if before and before.kind == "chat" and not request.harness:
        return request._replace(harness="worker")  # The chat takes up its own settings again.
    inherited = before.agent if before and before.kind == "primary" else None
    agent = request.agent or inherited or configured.agent or settings.read(project, defaults.Settings).primary_agent
    request, profile = request._replace(agent=agent), profiles.load(project, agent)
    if before:
        request = _inherit(project, request, before)
    # A limit that is set for spawns must not end a person's session.
    request = gather.with_environment(request)._replace(timeout=request.timeout)
    request = request._replace(autocompact=request.autocompact or profile.autocompact or configured.autocompact_pct)
    if not request.model:
        runnable = model_choice.first_runnable(project, profile, request.harness, _replacement_command())
        for warning in runnable.warnings[len(profile.warnings) :]:
            notice.warn(warning)
        profile = runnable
    for model, harness in ((profile.model, profile.harness), (configured.model, configured.harness)):
        if not (request.model or request.harness):
            request = request._replace(model=model or None, harness=harness or None)
        elif model and not request.model and (harness or route.usual_harness(project, model)) == request.harness:
            request = request._replace(model=model)
    return _with_defaults(project, request)


def _inherit(project: Project, request: SpawnRequest, before: Spawn) -> SpawnRequest:
    """Point the request at the spawn that it follows, and take over that spawn's work item and model."""
    if request.fork_from and not request.continue_from:
        request = request._replace(fork_from=before.id)
    else:
        request = request._replace(continue_from=before.id)
    request = request._replace(work=request.work or _last_work(project, before))
    if not request.model and request.harness in (None, before.harness):
        model = before.model if before.model != before.harness else None
        request = request._replace(model=model, harness=before.harness)
    return request


def _last_work(project: Project, before: Spawn) -> str | None:
    session = sessions.get(project, before.chat_id or "") if before.kind == "primary" else None
    return session.active_work_id if session and session.active_work_id else None


def _with_defaults(project: Project, request: SpawnRequest) -> SpawnRequest:
    """The request with its harness named, which is `worker` if there is no other."""
    if not (request.model or request.harness):
        configured = settings.read(project, defaults.Settings)
        harness = None if configured.model else configured.harness or _first_vendor(project)
        request = request._replace(model=configured.model or None, harness=harness)
    return request._replace(harness=request.harness or route.usual_harness(project, request.model or ""))


def _first_vendor(project: Project) -> str:
    """The first interactive harness that is installed, or that the replacement command is named after."""
    if replacement := _replacement_command():
        return next(
            (name for name in interactive.HARNESSES if name in Path(replacement[0]).name), interactive.HARNESSES[0]
        )
    for name in interactive.HARNESSES:
        entry = settings.entry(project, harnesses.Entry, name)
        if which(entry.command[0] if entry and entry.command else name):
            return name
    return "worker"


def _replacement_command() -> list[str]:
    """The command that the user wants run in place of the harness's own program, if any."""
    try:
        return shlex.split(os.environ.get(_REPLACEMENT_VARIABLE, ""))
    except ValueError as error:
        raise UsageError(
            f"{_REPLACEMENT_VARIABLE} is not a command: {error}", "Correct its quotes, or unset it."
        ) from None


def admit_session(project: Project, request: SpawnRequest, before: Spawn | None) -> Admitted:
    """Admit the session as a spawn, and refuse what cannot run interactively."""
    found = admit.admit(project, request, Role(kind="primary", command=_replacement_command()))
    planned, target = found.plan, found.plan.targets[0]
    if target.adapter not in interactive.HARNESSES:
        raise MeridianError(
            f"{target.harness} has no interactive mode that Meridian knows",
            f'Use claude, codex or opencode, or give it a task with `meridian spawn -m {target.model} -p "TASK"`.',
        )
    if before and before.harness != target.harness:
        raise MeridianError(
            f"{before.id} ran on {before.harness}, and {target.harness} cannot open its session",
            "Leave out the model and the harness, or start a new session.",
        )
    if request.timeout is None:
        planned = planned._replace(limits=planned.limits._replace(timeout=None))
    # Admission puts instructions in the prompt where a harness would lose them, but here a person writes the prompt.
    opening = request.prompt if request.prompt.strip() else ""
    planned = planned._replace(launch=planned.launch._replace(first_message=secrets.mask(opening)))
    system = prompt.join(found.system, found.prompt.removesuffix(opening))
    found = found._replace(plan=planned, system=system, prompt="")
    if before and not planned.launch.session:
        return found._replace(warnings=[*found.warnings, f"nothing was said in {before.id}, so this starts empty"])
    return found


def add_context(project: Project, found: Admitted, context: str) -> Admitted:
    """Add the state of the project to the session's instructions, and the warnings of the command that will run."""
    system = prompt.join(found.system, f"# What `meridian context` said as this session began\n\n{context}")
    run = command(found.plan, system, locator(project, found.plan))
    if any(len(encode(argument)) > _LONGEST_ARGUMENT for argument in run.argv):
        raise MeridianError(
            f"the instructions are too long for {found.plan.targets[0].harness}",
            "Shorten the prompt, the profile, its skills or defaults.documents, or use another harness.",
        )
    return found._replace(system=system, warnings=list(dict.fromkeys([*found.warnings, *run.warnings])))


def locator(project: Project, planned: SpawnPlan) -> TranscriptLocator:
    """What is needed to find the session's transcripts later."""
    launch, harness = planned.launch, planned.targets[0].adapter
    resumed = "" if launch.fork else launch.session
    return TranscriptLocator(
        folder=str(project.folder(planned.spawn_id or "pN")),
        home=str(interactive.load(harness).home().absolute()),
        cwd=launch.cwd,
        since=now().removesuffix("Z"),
        session=resumed or interactive.load(harness).new_session(),
        forked_from=launch.session if launch.fork and launch.session else "",
    )


def command(planned: SpawnPlan, system: str, locator: TranscriptLocator) -> Command:
    """The command line that opens the harness."""
    target = planned.targets[0]
    if planned.launch.session and not interactive.is_session_id(planned.launch.session):
        raise MeridianError("the recorded id of that session is damaged", "Start a new session.")
    launch = planned.launch._replace(
        model=target.harness_model,
        command=target.command,
        system=system,
        system_file=str(Private.of(planned.process_tag).system),
    )
    return interactive.load(target.adapter).command(launch, locator)
