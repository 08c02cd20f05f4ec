"""The stories of a pull request, on a forge on loopback. Several users run `intake` for the same label at once."""

import re
import time
from collections import Counter
from contextlib import closing, contextmanager

from soaking.steps import MODELS, expect, expect_in_inbox, see_through, start
from soaking.world import PATIENCE, Fault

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


def ours(world, number, *, is_pull):
    """The texts of Meridian's comments. None may stand twice."""
    with world.at_forge:
        comments = world.forge.pull_comments(number) if is_pull else world.forge.comments(number)
    texts = [each.body for each in comments if re.search(MARK, each.body)]
    marks = Counter(re.search(MARK, text)[1] for text in texts)
    if twice := [mark for mark, count in marks.items() if count > 1]:
        world.fault("forge", f"#{number} has the comment {twice} twice")
    return texts


def spawns_of(world, job_key):
    """The first spawn with this key or the start of it, and all that have continued it."""
    found = []
    for each in world.starts():
        if each.get("continues") in found or (each.get("key", "").startswith(job_key) and not each.get("continues")):
            found.append(each["id"])
    return found


def mend_and_end(world, rng, job, key, one_round):
    """A writer comments on the pull request, and at last merges or closes it."""
    forge = world.forge
    with world.at_forge:
        pulls = [each for each in forge.client.open_pull_requests() if job in f"{each.title} {each.body}"]
    if len(pulls) != 1:
        world.fault("forge", f"{job} has the pull requests {[each.number for each in pulls]}")
    number, branch = pulls[0].number, pulls[0].branch
    for earlier in range(rng.randint(0, 2)):
        message, before = f"message{next(world.numbers)}x", spawns_of(world, key)
        forge.comment_on_pull(number, f"Please add {message}")
        for _ in rounds(f"{message} on #{number} ({job}) has no reply"):
            one_round()
            if len(replies := [text for text in ours(world, number, is_pull=True) if "-reply" in text]) > earlier:
                break
        mends = spawns_of(world, key)[len(before) :]
        with world.at_forge:
            is_pushed = bool(forge.git("ls-tree", forge.head(branch), f"work/{message}"))
        was_hit = any(world.killed[each] for each in mends)
        if len(replies) > earlier + 1 or is_pushed != ("Pushed " in replies[-1]) or not (is_pushed or was_hit):
            world.fault("forge", f"{message} to {mends} is {'' if is_pushed else 'not '}pushed, and got {replies}")
        if len(firsts := [each for each in mends if "-after-" not in world.starts(id=each)[0]["key"]]) != 1:
            world.fault("forge", f"{message} on #{number} started the spawns {firsts}")
    with world.at_forge:
        (forge.squash_merge if rng.random() < 0.7 else forge.close_pull)(number)
    for _ in rounds(f"the end of #{number} ({job}) goes unnoticed"):
        if one_round() in ("merged", "closed", None):
            break
    for spawn in spawns_of(world, key):
        world.note("dropped", spawn=spawn)
    ours(world, number, is_pull=True)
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

    answers, key = 0, f"pull-issue-{issue}-"
    for _ in rounds(f"#{issue} ({job}) has no pull request"):
        if (state := one_round()) not in ("working", "queued", "asked"):
            break
        if state == "asked" and len(ours(world, issue, is_pull=False)) > answers:
            world.forge.comment(issue, f"Yes{job}")
            answers += 1
    spawns = spawns_of(world, key)
    firsts = [each for each in spawns if not world.starts(id=each)[0].get("continues")]
    if len(firsts) != 1 or answers > 1 or (state != "open" and not world.killed[spawns[-1]]):
        world.fault("forge", f"#{issue} ({job}) is {state} after {answers} answers, with the spawns {spawns}")
    if state == "open":
        mend_and_end(world, rng, job, key, one_round)
    ours(world, issue, is_pull=False)
    world.forge.close_issue(issue)


def pull_request(world, rng):
    job = world.job(rng, writes="right", obeys=True)
    spawn = see_through(world, rng, start(world, rng, job, "--worktree", "--check=check"), "succeeded")["spawn_id"]
    opened = world.insist(rng, 2, "pr", "open", spawn)
    expect(not opened["draft"], f"the pull request of {spawn} is a draft")
    expect_in_inbox(world, spawn, "pr follow")
    mend_and_end(world, rng, job, job, lambda: world.ask("pr", "follow", spawn, "--once")["state"])


WEIGHTS = {labelled_issue: 2, pull_request: 1}
