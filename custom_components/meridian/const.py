"""Names and defaults."""

DOMAIN = "meridian"
PROFILE = "assistant"
DEFAULT_URL = "http://127.0.0.1:7676"
DEFAULT_SECONDS = 60
