import shlex
import subprocess
from contextlib import suppress

import pytest

from support.terminal import Terminal


class Scrolling(Terminal):
    """Its screen includes the scrollback, in the rows that a person sees."""

    def screen(self):
        return self._run("capture-pane", "-p", "-S", "-").rstrip()

    def title(self):
        return self._run("display-message", "-p", "#{pane_title}")

    def resize(self, width):
        self._run("resize-window", "-x", str(width))

    def enter(self, line):
        self.press("-l", "--", line)
        self.press("Enter")

    def sees(self, text, times=1):
        self.until(lambda: self.screen().count(text) >= times)
        return self.screen()


@pytest.fixture
def terminal(meridian):
    """Call it with the arguments of a `meridian` command, to run that in a terminal of its own."""
    opened = []

    def start(*arguments, width=100, height=30):
        opened.append(Scrolling(meridian, width, height))
        opened[-1].enter(f'{shlex.join(["meridian", *arguments])}; echo "[exit $?]"')
        return opened[-1]

    yield start
    for each in opened:
        with suppress(subprocess.CalledProcessError):  # The test may have closed it.
            print(each.screen())
            each.close()
