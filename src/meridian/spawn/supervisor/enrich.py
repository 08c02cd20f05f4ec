"""Find the notes and the code that belong in a prompt. The supervisor runs this, after `spawn` has returned."""

import json
import sys

from meridian.search.memory import recall
from meridian.spawn.prompt import join
from meridian.store.project import find_project


def main() -> None:
    question, project = json.load(sys.stdin), find_project()
    found = [recall.for_prompt(project, question["task"])]
    if question["code"]:
        from meridian.search.code import context

        found.append(context.for_prompt(project, question["own_words"]))
    json.dump({"text": join(*found)}, sys.stdout)


if __name__ == "__main__":
    main()
