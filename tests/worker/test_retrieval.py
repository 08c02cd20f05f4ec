"""The code that the worker is given before its first step."""

import json


def test_the_worker_is_told_of_every_file_that_like_commits_changed(worker, meridian, model):
    names = [f"part{n}.py" for n in range(5)]
    for name in names:
        meridian.write(name, f"def {name[:-3]}():\n" + "    print('one of many long lines in this function')\n" * 25)
    meridian.git("add", ".")
    meridian.git("commit", "-m", "Handle leap years")
    worker("Done.", task="Why is the leap year wrong?")
    sent = json.dumps(model.requests[0]["messages"])
    assert all(f"> {name}:1-26" in sent for name in names)
