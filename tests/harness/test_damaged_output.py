"""Recorded streams and transcripts, damaged at random from fixed seeds. None may crash a reader or pass for success."""

import json
import random
import uuid

import pytest

from meridian.harness import base
from meridian.harness.interactive import base as interactive
from meridian.harness.progress import Progress
from meridian.records.usage import Usage
from meridian.spawn.output import transcript
from meridian.spawn.output.turns import Tail
from support import DATA

# Around this depth JSON still parses, but can no longer be printed.
DEEP = [f"DEEP{depth}" for depth in (*range(900, 1000, 4), 100_000)]
ODD = [None, True, -1, 1.5, 9 * 10**17, 10**40, float("nan"), "", "-x", "a\0b", "\ud800", "x" * 70_000, [], [[]], {}]
ODD += [{"type": []}, [{"type": "text", "text": 1}], "error", "text", "user"]
NOISE = [b"", b"null", b"[1]", b"{}", b"{", b"\0" * 50, b"\xff\xfe", b"npm notice", b'{"type": "newer", "error": "x"}']
NOISE += [b'{"type": "system", "subtype": "newer"}', b'{"type": "item.completed", "item": {"type": "newer"}}']
FAILURES = ["auth_401", "quota", "rate_429", "sigterm", "resume_unknown"]


def recorded(harness, case):
    return (DATA / "streams" / harness / f"{case}.jsonl").read_bytes().splitlines()


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def dumped(event):
    line = json.dumps(event)
    for mark in DEEP if "DEEP" in line else ():
        line = line.replace(f'"{mark}"', "[" * int(mark[4:]) + "]" * int(mark[4:]))
    return line.encode()


def damaged(line, chance):
    """The line with one fault: a value of another type, a missing key, a tear or a wrong byte."""
    kind, at = chance.random(), chance.randrange(len(line))
    if kind < 0.15:
        return chance.choice([line[:at], line[at:], line[:at] + b"\xff" + line[at + 1 :]])
    event = json.loads(line)
    holder, key = chance.choice(list(places(event)))
    if kind < 0.3:
        del holder[key]
    else:
        holder[key] = chance.choice(DEEP if kind < 0.4 else ODD)
    return dumped(event)


def with_noise(lines, chance):
    return [each for line in lines for each in (chance.choice(NOISE), line)] + [chance.choice(NOISE)]


def read(harness, lines, path):
    path.write_bytes(b"\n".join(lines))
    progress, events = Progress(), list(Tail(path).events(base.load(harness), final=True))
    for event in events:
        progress.apply(event)
    assert all(isinstance(message.text, str) for message in transcript.from_events(events))
    return progress


@pytest.mark.quick
@pytest.mark.parametrize("harness", base.VENDORS)
def test_a_damaged_stream_is_read_and_a_failed_one_stays_failed(harness, tmp_path):
    chance = random.Random(1)
    cases = sorted(path.stem for path in (DATA / "streams" / harness).glob("*.jsonl") if "." not in path.stem)
    for case in cases * 40:
        lines = [damaged(line, chance) for line in recorded(harness, case)]
        progress = read(harness, lines, tmp_path / "output")
        assert all(0 <= count < 10**15 for count in progress.meter.usage(Usage(), [1, 5, 1], {})[:3])
        assert case not in FAILURES or not progress.is_success(0), lines


@pytest.mark.quick
@pytest.mark.parametrize("harness", base.VENDORS)
def test_unknown_events_and_noise_change_nothing(harness, tmp_path):
    chance = random.Random(2)
    for _ in range(30):
        progress = read(harness, with_noise(recorded(harness, "tool_call"), chance), tmp_path / "output")
        assert (progress.is_success(0), progress.said) == (True, "done")
        assert progress.meter.usage(Usage(), None, {}).input == (0 if harness == "copilot" else 200)


@pytest.mark.quick
@pytest.mark.parametrize("harness", base.VENDORS)
def test_a_stream_that_is_cut_short_is_no_success(harness, tmp_path):
    # pi's last line only says that it has nothing more to do.
    whole = b"\n".join(line for line in recorded(harness, "tool_call") if b"agent_settled" not in line)
    for end in random.Random(3).sample(range(len(whole)), 100):
        assert not read(harness, [whole[:end]], tmp_path / "output").is_success(0)


@pytest.mark.quick
@pytest.mark.parametrize("harness", interactive.HARNESSES)
def test_a_damaged_transcript_is_read(harness, tmp_path):
    path, chance = DATA / "transcripts" / f"{harness}.jsonl", random.Random(4)
    assert [each.role for each in transcript.from_file(path)] == ["user", "tool", "result", "assistant"]
    for _ in range(150):
        (tmp_path / "copy").write_bytes(b"\n".join(damaged(line, chance) for line in path.read_bytes().splitlines()))
        assert all(isinstance(each.text, str) for each in transcript.from_file(tmp_path / "copy"))


def replaced(value, keys, odd):
    for holder, key in places(value):
        if key in keys:
            holder[key] = odd
    return value


@pytest.mark.parametrize("harness", base.VENDORS)
def test_a_supervisor_survives_the_worst_of_it(meridian, harness):
    chance, lines = random.Random(5), recorded(harness, "tool_call")
    counts = ("input_tokens", "inputTokens", "input")
    storm = [damaged(line, chance) for line in lines * 30]
    storm += [dumped(replaced(json.loads(line), counts, 9 * 10**17)) for line in lines * 12]
    storm += [dumped(replaced(json.loads(line), ("command",), mark)) for line in lines for mark in DEEP]
    ids = ("session_id", "thread_id", "sessionID", "sessionId")
    ending = [dumped(replaced(json.loads(line), ids, "--a\0b\ud800" * 9000)) for line in lines]
    (meridian.home / "stream").write_bytes(b"\n".join([*storm, *lines, *ending, b""]))
    # A short pause could be taken for the end of a run, so the whole stream appears at once.
    meridian.script(base.load(harness).QUIRKS.program, 'exec dd if="$HOME/stream" bs=64M status=none')
    shown = meridian.run("--harness", harness, "-p", "x")
    assert (shown["status"], shown["report_body"]) == ("succeeded", "done")
    if harness == "copilot":  # Meridian gives it the id.
        assert uuid.UUID(shown["harness_session_id"])
    else:
        assert shown["harness_session_id"].encode() in lines[0]
    assert not (meridian.state / "spawns/p1/supervisor.log").read_text()
    for command in (["spawn", "log", "p1", "-n", "0"], ["session", "search", "done"], ["spawn", "stats"]):
        assert meridian(*command).exit_code == 0
