# Claude Code runs this before each command when it is confined. It cannot store its snapshot of the shell then, since
# the user's other sessions run those too. So it starts a login shell, which would lose the spawn's PATH.
export PATH="$MERIDIAN_PATH"
[ -z "$MERIDIAN_USERS_ENV_FILE" ] || . "$MERIDIAN_USERS_ENV_FILE"
