"""Run the user's hooks. The event is data on stdin, and never part of a command."""

import json
import os
import subprocess
import sys

from meridian import secrets
from meridian.process.tree import TAG, kill_group
from meridian.records.spawn import Spawn
from meridian.spawn import questions
from meridian.spawn.plan import Notices
from meridian.spawn.starting.environment import PASS
from meridian.store.project import Project

_NEED_A_PERSON = ("auth", "quota", "conflict")


def ended(project: Project, notices: Notices, spawn: Spawn) -> None:
    run(project, notices, "mission_end" if spawn.kind == "mission" else "spawn_end", spawn, spawn.detail)
    if spawn.error in _NEED_A_PERSON:
        run(project, notices, "needs_person", spawn, spawn.detail)
    for blocked in questions.for_a_person(project, spawn):
        run(project, notices, "needs_person", blocked, questions.text_of(project, blocked))


def run(project: Project, notices: Notices, event: str, spawn: Spawn, detail: str | None) -> None:
    payload = {
        "event": event,
        "spawn_id": spawn.id,
        "status": spawn.status,
        "failure_reason": spawn.error,
        "detail": detail,
        "question": detail if spawn.error == "blocked" and spawn.kind != "mission" else None,
        "desc": spawn.desc,
        "model": spawn.model,
        "cost_usd": spawn.total_cost_usd,
        "parent_id": spawn.parent_id,
        "mission_id": spawn.mission_id,
        "project": str(project.root),
    }
    env = {name: value for name, value in os.environ.items() if name != PASS} | {TAG: "hook"}
    env |= {"MERIDIAN_EVENT": event, "MERIDIAN_EVENT_SPAWN": spawn.id, "MERIDIAN_EVENT_STATUS": spawn.status}
    for command in notices.hooks.get(event, ()):
        shell = ["/bin/sh", "-c", command]
        with subprocess.Popen(shell, cwd=project.root, env=env, stdin=subprocess.PIPE, start_new_session=True) as hook:
            try:
                hook.communicate(json.dumps(secrets.mask_json(payload)).encode() + b"\n", notices.hook_limit)
            except subprocess.TimeoutExpired:
                kill_group(hook.pid)
        if hook.returncode:
            print(f"the {event} hook failed or ran out of time ({hook.returncode})", file=sys.stderr)
