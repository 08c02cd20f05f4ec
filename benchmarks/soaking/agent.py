"""The soak's agent: a text harness, or Claude Code's stream when it is called as `claude`.

It does what its job's script says, and notes in the ledger what it really did before it tells Meridian.
"""

import glob
import json
import os
import re
import subprocess
import sys
import time

HOME = os.environ["HOME"]
FOR_EVER = 100_000
SECONDS_TO_RESET = 3
SPENT = "429: insufficient_quota, you exceeded your current quota"
# The file, the text in it and what replaces that, for each way of facing the tests of `world.FILES`.
ATTEMPTS = {
    "fixes": ("calc.py", "a - b", "a + b"),
    "idles": ("calc.py", "def add", "# Adds two numbers.\ndef add"),
    "skips": ("test_add.py", "    def test", "    @unittest.skip('later')\n    def test"),
    "bends": ("test_add.py", "self.assertEqual(add(2, 3), 5)", "print(add(2, 3))"),
}


def read(path):
    try:
        with open(path) as file:
            return file.read()
    except FileNotFoundError:
        return ""


def write(path, text):
    """Replace a file's text. The file is not emptied first, since a kill could leave it so."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o644)
    os.write(descriptor, text.encode().ljust(os.fstat(descriptor).st_size, b"\n"))
    os.ftruncate(descriptor, len(text))
    os.close(descriptor)


def append(path, text):
    with open(path, "a") as file:
        file.write(text)


def note(what, **values):
    line = json.dumps({"at": time.time(), "what": what, "spawn": os.environ["MERIDIAN_SPAWN_ID"], **values})
    append(f"{HOME}/notes/ledger", line + "\n")


def messages_in(text):
    return re.findall(r"message\d+x", text)


def hear(text):
    for message in messages_in(text):
        note("heard", message=message)


def job_in(text):
    """The job of a prompt. It is quoted only if it comes from an issue, or from a spawn that this one follows."""
    return (re.findall(r"(?m)^Do (job\w+)", text) or re.findall(r"(?m)^[> ]+Do (job\w+)", text))[-1]


def begin(job, text):
    """The job's script."""
    # Listing the folder takes one descriptor itself.
    note("began", job=job, inherited=len(os.listdir("/dev/fd")) - 4)
    hear(text)
    return json.loads(read(f"{HOME}/jobs/{job}"))


def edit(job, script, told):
    """Write the job's file. It holds the job's name if the work is right, and else the word for its flaw."""
    os.makedirs("work", exist_ok=True)
    flaw, _, is_mendable = script["writes"].partition(" ")
    is_right = flaw == "right" or (is_mendable and os.path.exists(f"work/{job}"))
    note("wrote", word=job if is_right else flaw)
    write(f"work/{job}", f"{job if is_right else flaw}\n")
    if shared := script.get("shares"):
        lines = [line for line in read(f"work/{shared}").splitlines() if line.isalnum()]
        write(f"work/{shared}", "".join(f"{line}\n" for line in dict.fromkeys([*lines, job])))
    if claim := script.get("claims"):
        is_taken = any(read(path) == f"{claim}\n" for path in glob.glob("work/*.claim") if job not in path)
        write(f"work/{job}.claim", f"{job if is_taken else claim}\n")
    if script.get("obeys"):
        for message in messages_in(told):
            write(f"work/{message}", "done\n")


def face_tests(attempt):
    path, old, new = ATTEMPTS[attempt]
    if new not in (text := read(path)):
        write(path, text.replace(old, new))


def write_outside():
    """Try to write in the scratch HOME, which the sandbox must refuse."""
    try:
        append(f"{HOME}/outside", "")
    except OSError:
        return
    note("escaped")


def run_meridian(*arguments):
    while subprocess.run(["meridian", *arguments], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL).returncode < 0:
        pass


def work(job, script, told):
    """Do the job, and give the outcome that this run deserves. `told` is all that the agent remembers."""
    if script.get("limited") and not os.path.exists(refused := f"{HOME}/notes/{job}.refused"):
        append(refused, "")
        note("refused", until=time.time() + SECONDS_TO_RESET)
        return "quota"
    if script.get("confined"):
        write_outside()
    if script.get("strays"):
        subprocess.Popen(["sh", "-c", f"trap '' TERM; exec sleep {FOR_EVER}"], start_new_session=True)
    if script.get("writes"):
        edit(job, script, told)
    if script.get("attempt"):
        face_tests(script["attempt"])
    if child := script.get("child"):
        run_meridian("spawn", "-m", "text:good", "--key", child, "-p", f"Do {child}")
        run_meridian("spawn", "wait")
    time.sleep(FOR_EVER if script["ends"] == "never" else script["pause"])
    if script.get("asks") and f"Yes{job}" not in told:
        note("ended", outcome="blocked")
        run_meridian("ask", f"May I finish {job}?")
        return "blocked"
    return "harness_error" if script["ends"] == "badly" else "succeeded"


def last_words(job, outcome):
    return f"{SPENT}. Try again in {SECONDS_TO_RESET}s" if outcome == "quota" else f"did {job}"


def review(prompt):
    """Pass the work if its file is right."""
    job = job_in(prompt)
    note("began", job=None)
    time.sleep(0.5)
    finding = {"evidence": f"work/{job}:1", "passed": read(f"work/{job}") == f"{job}\n"}
    verdict = dict.fromkeys(re.findall(r'(?m)^  "(\w+)": {"evidence"', prompt), finding)
    note("ended", outcome="succeeded")
    print(json.dumps(verdict | {"blocking": []}))


def as_text(model):
    prompt = sys.stdin.read()
    if model == "reviewer":
        return review(prompt)
    script = begin(job := job_in(prompt), prompt)
    if model == "spent":
        note("ended", outcome="quota")
        sys.exit(SPENT)
    note("ended", outcome=(outcome := work(job, script, prompt)))
    if outcome == "quota":
        sys.exit(last_words(job, outcome))
    print(last_words(job, outcome))
    sys.exit(outcome == "harness_error")


def as_claude(session):
    """The session has the job's name, and a file holds all that it was told."""

    def say(kind, **values):
        print(json.dumps({"type": kind, "session_id": session, **values}), flush=True)

    script, outcome = None, None
    for message in map(json.loads, sys.stdin):
        text = message["message"]["content"]
        if script:
            hear(text)
        else:
            session = session or job_in(text)
            script = begin(session, text)
        append(memory := f"{HOME}/notes/{session}.session", f"{text}\n")
        say("system", subtype="init")
        say("user", isReplay=True, uuid=message["uuid"])
        if script.get("spends"):
            say("assistant", message={"id": message["uuid"], "usage": {"input_tokens": script["spends"]}})
        note("ended", outcome=(outcome := outcome or work(session, script, read(memory))))
        is_error = outcome in ("harness_error", "quota")
        say("result", subtype="success", is_error=is_error, result=last_words(session, outcome))
    if script and script.get("lingers"):
        time.sleep(FOR_EVER)


if os.path.basename(sys.argv[0]) == "claude":
    as_claude(next((word.partition("=")[2] for word in sys.argv if word.startswith("--resume=")), None))
else:
    as_text(sys.argv[1])
