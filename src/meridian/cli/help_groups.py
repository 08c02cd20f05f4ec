"""The headings under which help lists commands and flags, the common ones first.

An entry that is named nowhere here is listed last, so a new command or flag is never hidden.
"""

from collections.abc import Mapping

Groups = Mapping[str, str]
"""Each heading with the names under it, in order and separated by spaces."""

COMMANDS: Mapping[str, Groups] = {
    "": {
        "Run agents": "spawn mission inbox primary",
        "Set up": "init doctor config trust models completion",
        "Watch and talk": "watch web chat",
        "Issues and pull requests": "pr intake",
        "Find past work and code": "report session why code memory",
        "Profiles and skills": "agents skills mars evolve",
        "For an agent at work": "ask context work",
        "Serve other tools and machines": "serve acp node nodes",
        "Upkeep": "gc benchmark",
    },
    "spawn": {
        "Commands to get the result": "wait show diff merge",
        "Commands to go on with it, or drop it": "continue answer sync attach discard",
        "Commands for a running spawn": "send cancel approvals approve",
        "Commands to look closer": "list log checks files tree children stats",
    },
    "mission": {
        "Commands to run a mission": "run wait show merge list",
        "Commands to change its course": "edit resume sync cancel discard",
        "Commands for its tasks": "note notes propose",
    },
}
"""For the top level and for a group of commands: the last word of each command."""

FLAGS: Mapping[str, Groups] = {
    "spawn": {
        "Common flags": "-p -m -a --worktree --check --continue --foreground --dry-run",
        "Flags for the task": "--prompt-file --issue -f --from --context --prompt-var -s --fork --task-dir",
        "Flags to judge the work": (
            "--proof --may-change-tests --retries --review --reviewer --hidden-check --examiner --no-preflight"
        ),
        "Flags for limits": "--timeout --idle-timeout --max-cost --max-tokens",
        "Flags for permissions": "--sandbox --confine --approval --yolo",
        "Flags for when and where it runs": "--after --fallback --wait-quota --race --pick --on",
        "Flags to label it": "--desc --work --key",
        "Flags for the harness": "--harness --effort --autocompact --budget --vram --max-steps --",
        "Flags for output": "--background --verbose --stream --quiet",
    },
}
"""For a command with many flags: the first spelling of each."""
