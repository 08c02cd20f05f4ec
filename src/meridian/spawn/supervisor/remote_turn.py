"""The one turn of a spawn on another machine.

Its harness is our follower, which relays the node's events. The work goes on if the follower dies, so it is restarted.
"""

import time

from meridian.spawn.supervisor import memo, outcome
from meridian.spawn.supervisor.live_turn import LiveTurn, NextTurn
from meridian.spawn.supervisor.verdict import Verdict

_SIGNALLED = 128
_RESTART_PAUSE = 0.5


class RemoteTurn(LiveTurn):
    def follow(self) -> Verdict:
        job = self.job
        while self._is_running() or self._restart():
            self._read()
            job.share_wait(self.progress.waits_until)
            # The follower finds this in the memo, stops the node, and brings home what was done.
            if (stop := job.interruption() or job.over_budget()) and not job.state.stop:
                job.record(memo.StopOrdered(stop))
            job.publish_usage()
            self._pause()
        job.end_processes()
        self._read(final=True)
        verdict = self._verdict(None)
        return Verdict() if self.progress.finished else verdict

    def _restart(self) -> bool:
        """Start the follower again if it was killed before it gave a result. Returns whether it did."""
        self._read()
        code = outcome.exit_code(self.job, self.turn)
        if self._is_over() or (code is not None and code <= _SIGNALLED):
            return False
        self.job.end_processes()
        if self._wrapper:
            time.sleep(_RESTART_PAUSE)
        self._launch(NextTurn(""))
        return True
