"""The stories of a pull request, on a forge on loopback. Several users run `intake` for the same label at once."""

import re
import time
from collections import Counter
from contextlib import closing, contextmanager, suppress

from soaking.steps import MODELS, expect, expect_in_inbox, see_through, start, tries
from soaking.world import PATIENCE, Fault, Refused

from support.forges.gitea import Gitea
from support.forges.gitea_server import running
from support.forges.github import GitHub
from support.forges.gitlab import GitLab

STAND_INS = {"github": GitHub, "gitlab": GitLab}
MARK = r"<!-- meridian: (\S+) -->"


@contextmanager
def forge_of(kind, folder):
    if kind in STAND_INS:
        with closing(STAND_INS[kind](folder)) as forge:
            yield forge
    else:
        with running() as server, closing(Gitea(folder, server)) as forge:
            yield forge


def rounds(what):
    """Pause between a user's rounds, until it is a fault that there is still a need for one."""
    deadline = time.monotonic() + 2 * PATIENCE
    while time.monotonic() < deadline:
        yield
        time.sleep(2)
    raise Fault(what)


def comments_on(world, number, *, is_pull):
    with world.at_forge:
        return [each.body for each in (world.forge.pull_comments if is_pull else world.forge.comments)(number)]


def expect_no_comment_twice(world, number, *, is_pull):
    marks = Counter(re.findall(MARK, "".join(comments_on(world, number, is_pull=is_pull))))
    if twice := [mark for mark, count in marks.items() if count > 1]:
        world.fault("forge", f"#{number} has the comments {twice} twice")


def spawns_of(world, job_key):
    """The first spawn with this key or the start of it, and all that have continued it."""
    found = []
    for each in world.starts():
        if each.get("continues") in found or (each.get("key", "").startswith(job_key) and not each.get("continues")):
            found.append(each["id"])
    return found


def has_failed(world, spawn):
    """Whether Meridian says so. The audit judges whether that is true."""
    return world.ask("spawn", "show", spawn)["status"] == "failed"


def answer_question(world, job, number, *, is_pull):
    """Answer the agent, if its question is the last comment."""
    last = comments_on(world, number, is_pull=is_pull)[-1:]
    if last and "-question-" in last[0]:
        (world.forge.comment_on_pull if is_pull else world.forge.comment)(number, f"Yes{job}")


def ask_for_mend(world, job, key, pull, one_round):
    """A writer's comment gets one spawn and one reply, which says truly whether the mend was pushed."""

    def replies():
        return [text for text in comments_on(world, pull.number, is_pull=True) if "-reply -->" in text]

    message, earlier_spawns, earlier_replies = f"message{next(world.numbers)}x", spawns_of(world, key), replies()
    world.forge.comment_on_pull(pull.number, f"Please add {message}")
    for _ in rounds(f"{message} on #{pull.number} ({job}) has no reply"):
        if one_round() == "asked":
            answer_question(world, job, pull.number, is_pull=True)
        if said := replies()[len(earlier_replies) :]:
            break
    mends = spawns_of(world, key)[len(earlier_spawns) :]
    with world.at_forge:
        is_pushed = bool(world.forge.git("ls-tree", world.forge.head(pull.branch), f"work/{message}"))
    if len(said) > 1 or is_pushed != ("Pushed " in said[0]) or not (is_pushed or has_failed(world, mends[-1])):
        world.fault("forge", f"{message} to {mends} is {'' if is_pushed else 'not '}pushed, and got {said}")
    if len(firsts := [each for each in mends if "-after-" not in world.starts(id=each)[0]["key"]]) != 1:
        world.fault("forge", f"{message} on #{pull.number} started the spawns {firsts}")


def merge_by_command(world, rng, spawn):
    for _ in tries(f"the pull request of {spawn} is not merged"):
        # It is refused if another user merges while its checks run, or while the forge is busy with such a merge.
        with suppress(Refused):
            world.insist(rng, 2, "pr", "merge", spawn)
            return


def mend_and_end(world, rng, job, key, one_round):
    """A writer comments on the pull request, and at last merges or closes it."""
    forge = world.forge
    with world.at_forge:
        pulls = [each for each in forge.client.open_pull_requests() if job in f"{each.title} {each.body}"]
    if len(pulls) != 1:
        world.fault("forge", f"{job} has the pull requests {[each.number for each in pulls]}")
    number = pulls[0].number
    for _ in range(rng.randint(0, 2)):
        ask_for_mend(world, job, key, pulls[0], one_round)
    latest = spawns_of(world, key)[-1]
    if pulls[0].draft or has_failed(world, latest) or rng.random() < 0.2:
        forge.close_pull(number)
    elif rng.random() < 0.5:
        forge.squash_merge(number)
    else:
        merge_by_command(world, rng, latest)
    for _ in rounds(f"the end of #{number} ({job}) goes unnoticed"):
        if one_round() in ("merged", "closed", None):
            break
    for spawn in spawns_of(world, key):
        world.note("dropped", spawn=spawn)
    expect_no_comment_twice(world, number, is_pull=True)
    expect_in_inbox(world, spawns_of(world, key)[-1], None)


def labelled_issue(world, rng):
    job = world.job(rng, writes="right", obeys=True, asks=rng.random() < 0.3, confined=world.can_confine)
    issue = world.forge.open_issue(f"Finish {job}", f"Do {job}")
    world.forge.label(issue)
    flags = ("--label=meridian", "--once", "--check=check", "-m", rng.choice(MODELS))

    def one_round():
        """The issue's state. None once `intake` has no more to do with it."""
        rows = world.ask("intake", *flags, *([] if world.can_confine else ["--no-confine"]))["issues"]
        row = next((each for each in rows if each["issue"] == issue), None)
        expect(not row or row["state"] not in ("error", "ignored"), f"intake says of #{issue} ({job}): {row}")
        return row and row["state"]

    key = f"pull-issue-{issue}-"
    for _ in rounds(f"#{issue} ({job}) has no pull request"):
        if (state := one_round()) not in ("working", "queued", "asked"):
            break
        answer_question(world, job, issue, is_pull=False)
    spawns = spawns_of(world, key)
    firsts = [each for each in spawns if not world.starts(id=each)[0].get("continues")]
    answers = comments_on(world, issue, is_pull=False).count(f"Yes{job}")
    if len(firsts) != 1 or answers > 1 or not (state == "open" or has_failed(world, spawns[-1])):
        world.fault("forge", f"#{issue} ({job}) is {state} after {answers} answers, with the spawns {spawns}")
    if state == "open":
        mend_and_end(world, rng, job, key, one_round)
    expect_no_comment_twice(world, issue, is_pull=False)
    world.forge.close_issue(issue)


def pull_request(world, rng):
    job = world.job(rng, writes="right", obeys=True)
    spawn = see_through(world, rng, start(world, rng, job, "--worktree", "--check=check"), "succeeded")["spawn_id"]
    opened = world.insist(rng, 2, "pr", "open", spawn)
    expect(not opened["draft"], f"the pull request of {spawn} is a draft")
    expect_in_inbox(world, spawn, "pr follow")
    mend_and_end(world, rng, job, job, lambda: world.ask("pr", "follow", spawn, "--once")["state"])


WEIGHTS = {labelled_issue: 2, pull_request: 1}
