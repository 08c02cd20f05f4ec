"""Turn a forge's failed responses into errors that name the cause and the next step."""

import time
from email.utils import parsedate_to_datetime
from urllib.parse import unquote

import httpx

from meridian import secrets
from meridian.forge import tokens
from meridian.forge.errors import BadToken, Forbidden, ForgeError, Missing, RateLimited, Rejected, Unavailable
from meridian.forge.protocol import Place
from meridian.forge.tokens import Token
from meridian.shapes import as_list, as_object, parse_object
from meridian.text import duration, one_line, printable

_WAIT_IF_UNTOLD = 60
_TRY_LATER = "Nothing is lost: try again when it is back. If this lasts, check forge.url and the network."


def explain(response: httpx.Response, place: Place, token: Token) -> ForgeError:
    status, headers = response.status_code, response.headers
    said = cleaned(_message(response), token) or response.reason_phrase
    request = f"{response.request.method} {one_line(printable(unquote(response.request.url.path)))}"
    is_spent = headers.get("X-RateLimit-Remaining") == "0" or "Retry-After" in headers or "rate limit" in said.lower()
    if status == 429 or (status == 403 and is_spent):
        return rate_limited(place, _seconds_to_wait(response) or _WAIT_IF_UNTOLD)
    if status >= 500 or status == 408:
        wait = _seconds_to_wait(response) if "Retry-After" in headers else 0
        return Unavailable(f"{place.url} is down or failing: it answers {status} ({said})", _TRY_LATER, wait)
    if status == 401:
        return BadToken(
            f"{place.url} does not accept the token in {token.source} ({said})",
            f"It may have expired, or be for another server. Make one with {tokens.RIGHTS[place.kind]}.",
        )
    if status == 403:
        return Forbidden(
            f"the token in {token.source} has too few rights for {request} ({said})",
            f"Its user needs write access to {place.repo}, and the token needs {tokens.RIGHTS[place.kind]}.",
        )
    if status in (404, 410):
        return Missing(
            f"{place.url} has nothing at {request} ({said})",
            f"Check that {place.repo} is the repository's name, and that the token in {token.source} may see it.",
        )
    return Rejected(f"{place.url} rejects {request} with {status}: {said}", "Mend that, then try again.")


def rate_limited(place: Place, seconds: float) -> RateLimited:
    return RateLimited(
        f"the rate limit of {place.url} is reached, for {duration(round(seconds))} more",
        "Nothing is lost: try again then.",
        seconds,
    )


def unreachable(url: httpx.URL, error: httpx.HTTPError, token: Token) -> ForgeError:
    reason = cleaned(str(error), token) or type(error).__name__
    if "CERTIFICATE_VERIFY_FAILED" in reason:
        return ForgeError(
            f"the certificate of {site(url)} is not trusted: {reason}",
            "Set SSL_CERT_FILE to the certificate of the authority that signed it.",
        )
    return Unavailable(f"cannot reach {site(url)}: {reason}", _TRY_LATER)


def not_json(place: Place) -> Unavailable:
    """The error for a page, such as one of maintenance or of a proxy's login, where data was expected."""
    return Unavailable(
        f"{place.url} does not answer as {place.kind} does",
        "If it is under maintenance, try again later. Else check forge.kind and forge.url.",
    )


def site(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


def cleaned(text: str, token: Token) -> str:
    """A server's words, fit for a message."""
    return one_line(printable(secrets.mask(text, [token.value, *secrets.known()])), 300)


def _message(response: httpx.Response) -> str:
    """The reason in an error's body. GitHub adds a list of `errors`, and GitLab's `message` may be a list or table."""
    body = parse_object(response.content)
    message = body.get("message") or body.get("error_description") or body.get("error") or ""
    details = [as_object(each).get("message") or each for each in as_list(body.get("errors"))]
    return "; ".join(str(part) for part in (*(as_list(message) or [message]), *details) if part)


def _seconds_to_wait(response: httpx.Response) -> float:
    """By `Retry-After`, else by the time at which a spent quota is renewed; 0 if the response says neither."""
    headers = response.headers
    # The server's clock set those times, and ours may differ.
    now = _moment(headers.get("Date", "")) or time.time()
    after = headers.get("Retry-After", "")
    if after.isdecimal():
        return max(1, int(after))
    until = _moment(after)
    for prefix in ("X-RateLimit", "RateLimit"):
        reset = headers.get(f"{prefix}-Reset", "")
        if not until and reset.isdecimal() and headers.get(f"{prefix}-Remaining", "0") == "0":
            until = int(reset)
    return max(1, until - now) if until else 0


def _moment(http_date: str) -> float:
    try:
        return parsedate_to_datetime(http_date).timestamp()
    except ValueError:
        return 0
