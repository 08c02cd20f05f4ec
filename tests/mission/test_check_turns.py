"""`checks.parallel`."""

from support import eventually


def test_checks_of_spawns_and_merges_take_turns_and_the_wait_can_be_cancelled(meridian):
    meridian.write(".meridian/config.toml", "[checks]\nparallel = 1\n")
    model = meridian.harness("writer", "touch $MERIDIAN_SPAWN_ID; echo Done")
    alone = "mkdir $HOME/busy && echo in >> $HOME/ran && until [ -e $HOME/go ]; do sleep 0.05; done && rmdir $HOME/busy"
    start = ("spawn", "-m", model, "-p", "x", "--worktree", "--retries", "0")

    def tickets():
        return len(list(meridian.home.glob(".meridian/check-turns/*/[0-9]*")))

    meridian.run(*start[1:])
    meridian(*start, "--check", alone)
    eventually((meridian.home / "ran").exists)
    meridian(*start, "--check", alone)
    merge = meridian.start("spawn", "merge", "p1", "--check", alone)
    eventually(lambda: tickets() == 3)
    meridian("spawn", "cancel", "p3")
    assert (meridian.show("p3")["status"], (meridian.home / "ran").read_text()) == ("cancelled", "in\n")
    (meridian.home / "go").touch()
    merge.communicate()
    assert (merge.returncode, meridian("spawn", "wait", "p2").exit_code) == (0, 0)
