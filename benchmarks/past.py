"""Fill a project with finished spawns, quickly: `python benchmarks/past.py PROJECT 100000`.

Their reports are about 1.6 KB of made-up words whose frequencies follow Zipf's law, as those of real text do.
"""

import functools
import itertools
import json
import random
import sys
import time
from pathlib import Path

_MODELS = (("claude-sonnet-4-6", "claude"), ("gpt-5.3-codex", "codex"), ("google/gemini-2.5-pro", "opencode"))
_AGENTS = ("coder", "reviewer", "researcher")
_FIRST_START = 1_735_689_600
_WORDS_IN_A_REPORT = 210


@functools.cache
def vocabulary(size=50_000):
    """Commonest first. The word at rank r is in about 18/r of the reports."""
    chance = random.Random(0)
    found = {}
    while len(found) < size:
        syllables = (chance.choice("bdfgklmnprtvz") + chance.choice("aiou") for _ in range(chance.randint(2, 4)))
        found["".join(syllables) + chance.choice("kmnpt")] = None
    return list(found)


def fill(root, count, *, reports=True):
    """Write the records of spawns p1 to pCOUNT into a project that has none."""
    state = Path(root) / ".meridian"
    (state / "spawns").mkdir(parents=True, exist_ok=True)
    with open(state / "spawns.jsonl", "x") as journal:
        for number in range(1, count + 1):
            journal.writelines(json.dumps(event, separators=(",", ":")) + "\n" for event in _events(number))
    for number, report in zip(range(1, count + 1), _reports() if reports else (), strict=False):
        folder = state / "spawns" / f"p{number}"
        folder.mkdir()
        (folder / "report.md").write_text(report)


def _events(number):
    model, harness = _MODELS[number % len(_MODELS)]
    when = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(_FIRST_START + number * 300))
    common = {"v": 1, "id": f"p{number}"}
    who = {"kind": "child", "model": model, "harness": harness, "agent": _AGENTS[number // 3 % len(_AGENTS)]}
    task = {"chat_id": "c0", "desc": f"task {number}", "work_id": f"work-{number // 500}"}
    failure = {"status": "failed", "exit_code": 1, "error": "harness_error"}
    verdict = failure if number % 10 == 3 else {"status": "succeeded", "exit_code": 0}
    usage = {"duration_secs": 42.0, "input_tokens": 9000, "output_tokens": 700, "total_cost_usd": 0.04}
    yield common | {"event": "start", "status": "queued", "started_at": when} | who | task
    yield common | {"event": "update", "status": "running", "harness_session_id": f"session-{number}"}
    yield common | {"event": "finalize", "finished_at": when} | verdict | usage


def _reports():
    chance, words = random.Random(1), vocabulary()
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))
    # Shuffled once and sampled in runs, since drawing each word by weight would take most of the time.
    drawn = chance.choices(words, cum_weights=weights, k=2_000_000)
    while True:
        starts = [chance.randrange(len(drawn) - 14) for _ in range(_WORDS_IN_A_REPORT // 14)]
        sentences = [" ".join(drawn[start : start + 14]).capitalize() + "." for start in starts]
        first, second, third = chance.choices(drawn, k=3)
        yield f"# Report\n\nChanged `{first}{second.title()}` in src/{third}.py.\n\n" + "\n".join(sentences) + "\n"


if __name__ == "__main__":
    fill(sys.argv[1], int(sys.argv[2]))
