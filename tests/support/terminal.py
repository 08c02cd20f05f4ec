"""A real terminal with the user's shell in it: tmux, on a socket of its own."""

import itertools
import subprocess
import time

from support import eventually, program

_numbers = itertools.count()


class Terminal:
    def __init__(self, user, width=200, height=50):
        self._tmux = [program("tmux", system=True), "-S", user.home / f"tmux-{next(_numbers)}", "-f", "/dev/null"]
        self._env = user.env | {"PS1": "ready$ "}
        size = "-x", str(width), "-y", str(height)
        self._run("new-session", "-d", *size, "-c", user.root, "bash", "--norc", "--noprofile")
        self.expect("ready$")

    def _run(self, *arguments):
        return subprocess.check_output([*self._tmux, *arguments], env=self._env, text=True)

    def screen(self):
        return self._run("capture-pane", "-p", "-J")

    def expect(self, text):
        self.until(lambda: text in self.screen())

    def until(self, condition):
        """A failure shows the screen. The pause leaves the processor to the programs that are being waited for."""
        try:
            eventually(lambda: condition() or time.sleep(0.25), 240)
        except AssertionError:
            raise AssertionError(f"still false, with this on the screen:\n{self.screen()}") from None

    def press(self, *keys):
        self._run("send-keys", *keys)

    def enter(self, line):
        """A full-screen program would take an Enter that comes with the text for part of a paste."""
        self.press("-l", line)
        self.expect(line[-30:])
        time.sleep(0.3)
        self.press("Enter")

    def close(self):
        self._run("kill-server")
