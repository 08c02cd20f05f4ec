"""Filter secrets and e-mail addresses out of notes.

Notes are committed and quoted to other agents, so the filter is stricter than that for a spawn's own files.
"""

import re

from meridian import secrets
from meridian.text import encode, printable

# `git@host:path` is a remote, and `icon@2x.png` a file.
_EMAIL = r"(?<![\w.+%-])(?!git@)\w[\w.+%'-]{0,63}@(?!\dx\.)(?:[\w-]{1,63}\.){1,8}[^\W\d_]{2,24}(?![^\W_])"
_NAME = r"(?i:(?:password|passwd|passphrase|secret|token|api[ _-]?key|(?:access|secret|private)[_-]?key)[\"']?)"
# Of each match, the first group stays and the rest is masked. A plain word, a variable or a path is no secret.
_SECRETS = (
    r"(://[^/\s:@]*:)[^/\s@]+(?=@)",
    r"(\b(?:Bearer|Basic) )(?=[\w.~+/-]*\d)[\w.~+/=-]{12,}",
    r"()\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}",
    r"()\b[sr]k_(?:live|test)_\w{12,}",
    rf"({_NAME}(?:[ \t]*[:=][ \t]*| is )[\"'`]?)(?![$<{{/~])(?=[^\s\"'`]{{0,80}}\d)[^\s\"'`(]{{6,}}(?![^\s\"'`])",
    r"((?i:password|passwd|passphrase)=[\"']?)(?![$<{])[^\s\"'`]{4,}",
)


def filtered(text: str) -> str:
    """The text without control characters, e-mail addresses and anything that looks like a secret."""
    text = secrets.mask(printable(encode(text).decode()))
    for pattern in _SECRETS:
        text = re.sub(pattern, rf"\g<1>{secrets.MASK}", text)
    return re.sub(_EMAIL, "[e-mail]", text) if "@" in text else text
