"""How a forge fails. After `Unavailable`, wait and try again; after any other error, the same call would fail again."""

from meridian.errors import MeridianError, NotFound


class ForgeError(MeridianError):
    """The forge did not do what was asked."""


class Unavailable(ForgeError):
    """The forge is down, or cannot be reached. A write may or may not have arrived."""

    def __init__(self, cause: str, next_step: str, retry_after: float = 0) -> None:
        super().__init__(cause, next_step)
        self.retry_after = retry_after
        """The seconds that the forge asks us to wait; 0 if it does not say."""


class RateLimited(Unavailable):
    """The token has made too many requests."""


class BadToken(ForgeError):
    """The token is for another host, or the forge does not accept it."""


class NoToken(BadToken):
    """There is no token for this forge."""


class Forbidden(ForgeError):
    """The token has too few rights."""


class Missing(ForgeError, NotFound):
    """There is no such repository, issue, label or pull request, or the token may not see it."""


class Rejected(ForgeError):
    """The forge finds the request invalid, such as a pull request with no commits."""
