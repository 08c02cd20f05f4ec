"""The share of a collection's agents and skills that install, are listed and pass a dry run.

`--checkouts` names the collections' folders. What each holds is counted here by a rule that is wider than the
installer's, and files are matched by their text, so whatever the installer passes over counts as a miss.
"""

import os
import re
from pathlib import Path

from measure import ratio, report, scratch_user

from meridian.errors import MeridianError
from meridian.harness import base
from meridian.ops import agents, mars, skills, spawn, trust
from meridian.spawn.request import SpawnRequest
from meridian.store.project import find_project
from support import need


def text_of(path):
    return Path(path).read_text(encoding="utf-8-sig", errors="replace")


def held(checkout):
    """The agents and the skills in a folder: each one's path, by its text. A skill's own files are neither."""
    found = {"agents": {}, "skills": {}}
    for folder, subfolders, names in os.walk(checkout):
        subfolders[:] = [name for name in subfolders if name not in (".git", "node_modules")]
        if Path(folder, "SKILL.md").is_file():  # A link may be broken.
            found["skills"][text_of(Path(folder, "SKILL.md"))] = Path(folder).relative_to(checkout)
            subfolders.clear()
            continue
        for path in (Path(folder, name) for name in names if name.endswith(".md")):
            if path.is_file() and looks_like_agent(path.relative_to(checkout), text := text_of(path)):
                found["agents"][text] = path.relative_to(checkout)
    return found


def looks_like_agent(path, text):
    head = re.match(r"(?s)\s*---(.*?)\n---", text)
    keys = set(re.findall(r"(?m)^([\w-]+):", head[1])) if head else set()
    is_placed = path.name.endswith(".agent.md") or {"agent", "agents"} & set(path.parts)
    if is_placed:
        return bool(keys & {"name", "description"})
    return {"name", "description"} <= keys and bool(keys & {"model", "tools", "color"}) and "on" not in keys


def fault_of_agent(project, row):
    planned = spawn.create(project, SpawnRequest(prompt="Work", agent=row["name"], dry_run=True))
    if planned["agent_path"] != row["path"]:
        return "its name finds another file"
    if planned["harness_id"] == "opencode" and row["model"] and not re.search("/|gemini", planned["model"]):
        return f"the model {planned['model']} reaches OpenCode with no provider"
    if "--tools=" in planned["cli_command"] and "no tools" not in planned.get("warning", ""):
        return "it has no tools, and nothing says so"
    return None


def fault_of_skill(project, row):
    planned = spawn.create(project, SpawnRequest(prompt="Work", skills=[row["name"]], dry_run=True))
    return None if row["path"] in planned["skill_paths"] else "its name finds another file"


def misses(project, wanted, rows, fault_of):
    listed = {text_of(row["path"]): row for row in rows}
    for text, path in wanted.items():
        try:
            fault = fault_of(project, listed[text]) if text in listed else "not installed, or not listed"
        except MeridianError as error:
            fault = error.cause
        if fault:
            yield f"{path}: {fault}"


def measure(checkout, user):
    """Report one collection's shares, and return how many agents it has."""
    # A dry run starts no harness. It only needs to find each one.
    for name in base.VENDORS:
        user.script(base.load(name).QUIRKS.program, "exit 1")
    os.environ.update(user.env)
    project, wanted = find_project(user.root), held(checkout)
    try:
        mars.add(project, [str(checkout)])
    except MeridianError as error:
        print(f"  {checkout.name}: {error.cause}")
    trust.trust(project)
    kinds = {
        "agents": (agents.list_agents(project)["agents"], fault_of_agent),
        "skills": (skills.list_skills(project)["skills"], fault_of_skill),
    }
    for kind in (kind for kind in kinds if wanted[kind]):
        missed, count = list(misses(project, wanted[kind], *kinds[kind])), len(wanted[kind])
        label = f"{checkout.name}: {count - len(missed)} of {count} {kind}"
        report(label, 100 * (1 - len(missed) / count), at_least=95, unit="%")
        print("".join(f"  {line}\n" for line in missed[:8]), end="")
    return len(wanted["agents"])


def main(checkouts):
    need(checkouts, "--checkouts FOLDER...")
    for checkout in (Path(each).resolve() for each in checkouts):
        with scratch_user() as user:
            if measure(checkout, user) >= 200:
                plain = ("spawn", "--dry-run", "-p", "Work")
                installed = ratio(user, *plain, runs=7)
                mars.remove(find_project(user.root), [str(checkout)])
                slowdown = installed / ratio(user, *plain, runs=7)
                report(f"{checkout.name}: CPU of a plain spawn's dry run, over no package", slowdown, unit="x")
