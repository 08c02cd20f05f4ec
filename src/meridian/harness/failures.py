"""Tell the cause of a failure from a program's own words."""

import re

from meridian.harness.events import Failed, Noted, Throttled
from meridian.records.spawn import Reason
from meridian.text import one_line

# Credit or quota is used up.
_QUOTA_SPENT = (
    r"insufficient.(quota|credit|balance|funds)|quota.{0,20}(exceeded|exhausted)|(exceeded|exhausted).{0,20}quota"
    r"|credit balance|out of (\w+ )?(credit|usage)|usage limit|hit your .{0,30}(limit|cap)|billing.error"
    r"|with your ChatGPT plan, upgrade"
)
_THROTTLED = r"(status|error|http|code)\W{0,3}429\b|^\W*429\b|rate.?limit|too many requests"
_AUTH = (
    r"(status|error|http|code)\W{0,3}401\b|unauthori[sz]ed|authentication.?(error|failed)|not logged in"
    r"|(invalid|incorrect|missing).{0,12}api.?key|api.?key.{0,20}(invalid|missing)|failed to authenticate|run /login"
    r"|missing environment variable|login expired|sign in again"
)
_OUTAGE = (
    r"\b5(00|02|03|04|29)\b|overloaded|unavailable|high demand|at capacity"
    r"|connection (error|refused|reset)|disconnected"
)


def reason(message: str, status: float = 0) -> Reason:
    if status in (402, 429) or re.search(_QUOTA_SPENT, message, re.I):
        return "quota"
    if status in (401, 403) or re.search(f"{_AUTH}|status 403", message, re.I):
        return "auth"
    return "quota" if re.search(_THROTTLED, message, re.I | re.M) else "harness_error"


def failure(message: str, status: float = 0) -> Failed:
    return Failed(reason(message, status), message)


def retried(message: str, status: float, attempt: int = 0) -> Failed | Throttled | Noted:
    """What a failed request means that the harness is going to repeat."""
    if reason(message, status) != "quota":
        return Noted(f"{message}; retrying")
    # Google words a limit per minute like a spent quota, but names a pause of some seconds.
    if re.search(_QUOTA_SPENT, message, re.I) and not re.search(r"retry in \d{1,2}(\.\d+)?s", message):
        return Failed("quota", message, hopeless=True)
    return Throttled(message, attempt)


def is_outage(message: str) -> bool:
    return re.search(_OUTAGE, message, re.I) is not None


def gist(line: str) -> str:
    """The error in a line of OpenCode's log, without the ids and the stack around it. Any other line is kept."""
    found = re.match(r'timestamp=.*? error(?:\.error)?="((?:[^"\\]|\\.)*)', line)
    return found[1].replace('\\"', '"') if found else line


def is_retry(line: str) -> bool:
    """Whether a line announces a retry. OpenCode logs only one error, and may then wait for hours."""
    return re.search(r'(?i)\b(retrying|retry in|will retry)\b|"stream error" .* mode=primary', line) is not None


def futile(line: str) -> Failed | None:
    """The failure that a line reports, if it is one that waiting will not cure."""
    # A line about an MCP server does not count, since the agent works on without that server.
    if re.search(f"{_QUOTA_SPENT}|{_AUTH}", line, re.I) and not re.search(r"(?i)(\br?|_)mcp", line):
        return Failed(reason(line), one_line(gist(line), 300), hopeless=True)
    return None
