"""The soak's agent: a text harness, or Claude Code's stream when it is called as `claude`.

It does what its job's script says, and notes in the ledger what it really did before it tells Meridian.
"""

import json
import os
import re
import subprocess
import sys
import time

HOME = os.environ["HOME"]
FOR_EVER = 100_000


def note(what, **values):
    line = json.dumps({"what": what, "spawn": os.environ["MERIDIAN_SPAWN_ID"], **values})
    with open(f"{HOME}/ledger", "a") as ledger:
        ledger.write(line + "\n")


def hear(text):
    for message in re.findall(r"message\d+x", text):
        note("heard", message=message)


def begin(text, session=None):
    """The job's name and script. Other jobs appear in a prompt only as quoted material."""
    job = session or re.search(r"^Do (job\w+)", text, re.MULTILINE)[1]
    # Listing the folder takes one descriptor itself.
    note("began", job=job, inherited=len(os.listdir("/dev/fd")) - 4)
    hear(text)
    with open(f"{HOME}/jobs/{job}") as file:
        return job, json.load(file)


def edit(job, script):
    os.makedirs("work", exist_ok=True)
    is_wrong = script["writes"] == "wrong" or (
        script["writes"] == "wrong at first" and not os.path.exists(f"work/{job}")
    )
    with open(f"work/{job}", "w") as file:
        file.write("wrong\n" if is_wrong else f"{job}\n")
    if script.get("shares"):
        with open(f"work/{script['shares']}", "a+") as file:
            file.seek(0)
            file.write(f"{job}\n" * (job not in file.read().split()))


def delegate(child):
    start = ["meridian", "spawn", "-m", "text:good", "--key", child, "-p", f"Do {child}"]
    for command in (start, ["meridian", "spawn", "wait"]):
        while subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL).returncode < 0:
            pass


def work(job, script):
    if script.get("strays"):
        subprocess.Popen(["sh", "-c", f"trap '' TERM; exec sleep {FOR_EVER}"], start_new_session=True)
    if script.get("writes"):
        edit(job, script)
    if script.get("child"):
        delegate(script["child"])
    time.sleep(FOR_EVER if script["ends"] == "never" else script["pause"])


def as_text(model):
    job, script = begin(sys.stdin.read())
    if model == "spent":
        note("ended", outcome="quota")
        sys.exit("429: insufficient_quota, you exceeded your current quota")
    work(job, script)
    note("ended", outcome="harness_error" if script["ends"] == "badly" else "succeeded")
    print(f"did {job}")
    sys.exit(script["ends"] == "badly")


def as_claude(session):
    def say(kind, **values):
        print(json.dumps({"type": kind, "session_id": session, **values}), flush=True)

    script = None
    for message in map(json.loads, sys.stdin):
        is_first = script is None
        if is_first:
            session, script = begin(message["message"]["content"], session)
        else:
            hear(message["message"]["content"])
        say("system", subtype="init")
        say("user", isReplay=True, uuid=message["uuid"])
        if is_first:
            work(session, script)
        note("ended", outcome="harness_error" if script["ends"] == "badly" else "succeeded")
        say("result", subtype="success", is_error=script["ends"] == "badly", result=f"did {session}")
    if script and script.get("lingers"):
        time.sleep(FOR_EVER)


if os.path.basename(sys.argv[0]) == "claude":
    as_claude(next((word.partition("=")[2] for word in sys.argv if word.startswith("--resume=")), None))
else:
    as_text(sys.argv[1])
