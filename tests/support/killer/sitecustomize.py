"""With this folder on PYTHONPATH, KILL=ROLE:N makes one process of Meridian's kill itself before its Nth write.

KILL=pulls:each kills a command on pull requests at each step that KILL_LOG does not list yet.
"""

import os
import signal
import sys

WRITES = ("os.rename", "os.mkdir", "os.remove", "os.rmdir", "os.fork", "os.truncate", "subprocess.Popen", "fsync")


def role():
    argv = sys.orig_argv
    if "meridian.spawn.supervisor" in argv:
        return argv[argv.index("meridian.spawn.supervisor") + 1]
    if "meridian.mission.conductor" in argv:
        return "conductor"
    return "launcher" if "-p" in argv or argv[2:4] == ["mission", "run"] else None


def arm(name, point):
    seen, harness_started, pid = 0, False, os.getpid()
    log = os.open(os.environ["KILL_LOG"], os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    with open(os.environ["KILL_LOG"]) as earlier:
        if point.isdigit() and f"{name}:{point}" in earlier.read().split():
            return

    def hook(event, arguments):
        nonlocal seen, harness_started
        is_write = event in WRITES or (event == "open" and bool(arguments[2] & (os.O_WRONLY | os.O_RDWR)))
        is_write &= not (event == "os.mkdir" and os.path.exists(arguments[0]))
        if not is_write or "bytecode" in str(arguments[:1]) or os.getpid() != pid:
            return
        seen += 1
        if str(seen) == point or (point == "after-harness" and harness_started):
            os.write(log, f"{name}:{point}\n".encode())
            os.kill(pid, signal.SIGKILL)
        harness_started |= event == "subprocess.Popen" and arguments[0] == "/bin/sh"

    # This one comes after the bytes are written, and before the writer goes on.
    fsync = os.fsync
    os.fsync = lambda descriptor: (sys.audit("fsync"), fsync(descriptor))[1]
    sys.addaudithook(hook)


def arm_steps():
    """A step is a record in a journal, the start of a supervisor, a push, or the moment after a write to the forge."""
    import traceback

    import httpx

    def hook(event, arguments):
        is_record = event == "open" and str(arguments[0]).endswith(".jsonl") and arguments[2] & os.O_APPEND
        is_push = event == "subprocess.Popen" and "push" in arguments[1]
        if not (is_record or is_push or event in ("os.fork", "posted")):
            return
        frames = [each for each in traceback.extract_stack() if "/meridian/pulls/" in each.filename]
        step = "/".join([event, *(f"{each.name}:{each.lineno}" for each in frames[-3:])])
        with open(os.environ["KILL_LOG"], "a+") as log:
            log.seek(0)
            if step not in log.read().split():
                print(step, file=log, flush=True)
                os.kill(os.getpid(), signal.SIGKILL)

    def send(client, request, **options):
        response = original(client, request, **options)
        if request.method != "GET" and not request.url.path.endswith("graphql"):
            sys.audit("posted")
        return response

    original, httpx.Client.send = httpx.Client.send, send
    sys.addaudithook(hook)


for order in os.environ.get("KILL", "").split(","):
    if order == "pulls:each" and sys.orig_argv[2:3] in (["intake"], ["pr"]):
        arm_steps()
    elif order.partition(":")[0] == role():
        arm(*order.split(":"))
