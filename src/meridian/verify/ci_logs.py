"""Pick the part of a CI job's log that says why it failed: for GitHub's and Gitea's Actions, and for GitLab."""

import re

from meridian import secrets
from meridian.text import encode, printable
from meridian.verify.excerpt import Excerpt

_TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?Z"
# After the time, GitLab names the stream. A `+` there continues the line before.
_CONTINUATION = rf"\n{_TIME} [0-9a-f]{{2}}[OE]\+"
_STAMP = rf"(?m)^\ufeff?{_TIME}(?: [0-9a-f]{{2}}[OE](?: |$)| |$)"

_SECTION_MARK = r"section_(start|end):\d+:([\w.-]+)(?:\[[^\]\n]*\])?\r?"
_SCRIPT_SECTIONS = ("step_script", "build_script")
_RUNNER_SECTIONS = (
    r"resolve_secrets|prepare_\w+|get_sources|(restore|archive)_cache\w*|\w+load_artifacts\w*|cleanup_\w+"
)

_STEP_START = r"(?m)^(?=(?:##\[group\]|::group::)Run |Post job cleanup\.$)"
_STEP_HEADER = r"\A(?:##\[group\]|::group::)(Run .*\n)(?:.*\n)*?(?:##\[endgroup\]|::endgroup::)\n"


def useful_part(raw: str) -> str:
    """The failures and the end of the steps that failed, without times, colours and the runner's own chatter."""
    text = re.sub(_STAMP, "", re.sub(_CONTINUATION, "", raw.replace("\r\n", "\n"))).removeprefix("\ufeff")
    text = _failed_steps(_without_runner_sections(text))
    text = re.sub(r"(?m)^(?:##\[(?:endgroup|debug)\]|::(?:endgroup|debug)::).*\n?", "", text)
    text = re.sub(r"(?m)^(?:##\[(?:group|command)\]|\[command\]|::group::)", "", text)
    text = re.sub(r"(?m)^##\[(error|warning|notice)\]", r"\1: ", text)
    excerpt = Excerpt()
    excerpt.feed(encode(text))
    return secrets.mask(excerpt.text())


def _without_runner_sections(log: str) -> str:
    """A GitLab log without its marks. If the job's script ran, only errors are kept of the runner's own work."""
    first, *rest = re.split(_SECTION_MARK, log)
    marks = list(zip(rest[::3], rest[1::3], rest[2::3], strict=True))
    script_ran = any(name in _SCRIPT_SECTIONS for _, name, _ in marks)
    kept = [] if script_ran else [first]
    for edge, name, text in marks:
        if script_ran and edge == "start" and re.fullmatch(_RUNNER_SECTIONS, name):
            kept += re.findall(r"(?m)^(?:ERROR|FATAL)\b.*\n", printable(text))
        elif printable(text).strip():
            kept.append(text)
    return "".join(kept)


def _failed_steps(log: str) -> str:
    """The steps of an Actions log that report an error, each without its script and variables; else the whole log."""
    failed = [step for step in re.split(_STEP_START, log) if re.search(r"(?m)^##\[error\]", step)]
    return "".join(re.sub(_STEP_HEADER, r"\1", step) for step in failed) or log
