"""Review one change for a supervisor: its question is a JSON object on stdin, and the answer one on stdout."""

import json
import signal
import sys

from meridian.errors import MeridianError, from_os_error
from meridian.review import case, judge
from meridian.shapes import Json, parse_object
from meridian.store.project import find_project


def answer(question: Json) -> Json:
    try:
        return judge.review(case.read(find_project(), question))
    except (MeridianError, OSError) as error:
        cause = from_os_error(error) if isinstance(error, OSError) else error
        return {"passed": False, "score": None, "criteria": [], "findings": str(cause), "verdict_missing": True}


if __name__ == "__main__":
    # So that a cancel removes the reviewer's copy.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    print(json.dumps(answer(parse_object(sys.stdin.buffer.read()))))
